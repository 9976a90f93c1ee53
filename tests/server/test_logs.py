"""An app's output: whole, bounded, and followed."""

import contextlib

from harness import Server


def lines(first, last):
    return "".join(f"line {number}\n" for number in range(first, last + 1))


@contextlib.contextmanager
def follow(app, query=""):
    with app.server.connect("localhost", "admin") as connection:
        headers = {"Authorization": f"Bearer {app.server.token}"}
        connection.request("GET", f"{app.path}/logs?follow=true{query}", headers=headers)
        with connection.getresponse() as response:
            yield response


def test_all_output_is_there_when_the_app_has_ended(server, jars):
    app = server.deploy("job", jars["Job"], args=["lines", "30000"])
    app.wait_for_exit()
    assert app.logs() == lines(1, 30000)
    for count in (0, 1, 20000, 40000):
        assert app.logs(f"?tail={count}") == lines(max(1, 30001 - count), 30000)


def test_the_log_is_bounded_and_outlives_the_server(tmp_path, jars):
    server = Server(tmp_path / "state", "[limits]\nlog_size = 32K")
    with server:
        app = server.deploy("job", jars["Job"], args=["lines", "20000"])
        app.wait_for_exit()
        kept = app.logs()
        stamped = app.logs("?timestamps=true")
    assert (16 << 10) - 40 <= len(stamped) <= 32 << 10
    assert lines(1, 20000).endswith(kept)
    assert sum(path.stat().st_size for path in (app.data.parent / "logs").iterdir()) <= 32 << 10
    with server:
        assert app.logs() == kept
        assert app.logs("?tail=400") == lines(19601, 20000)


def test_follow_goes_across_a_reload_and_ends_with_the_app(web):
    with follow(web) as output:
        assert output.readline() == b"starting one\n"
        web.get("/print?live")
        assert output.readline() == b"live\n"
        web.patch(env={"VERSION": "two"}).ok()
        assert [output.readline(), output.readline()] == [b"starting two\n", b"hook one\n"]
        web.post("stop").ok()
        assert output.read() == b"hook two\n"


def test_followers_may_leave_and_the_app_may_be_removed_under_them(web):
    with follow(web, "&tail=1") as output:
        assert output.readline() == b"starting one\n"
    with follow(web) as output:
        web.delete().ok()
        assert output.read().startswith(b"starting one\n")
