"""What the server does to make threads wake less often, and more cheaply."""

import contextlib
import http.client
import os
from pathlib import Path

import pytest
from harness import Server, eventually, exchange


def test_an_idle_http_server_sleeps_while_other_selectors_keep_their_timeouts(server, limits_jar):
    app = server.deploy("idler", limits_jar, main_class="Idler", restart="never")
    eventually(lambda: "stopped" in app.logs())
    assert app.logs() == "dispatcher ran: false\nHTTP/1.1 204 No Content\nstopped\n"


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two processors")
def test_an_app_that_answers_quickly_shares_a_processor_with_the_door_until_it_computes(tmp_path, jars):
    def gathered():
        names = set()
        for task in Path(f"/proc/{server.process.pid}/task").iterdir():
            with contextlib.suppress(OSError):  # it has ended
                if len(os.sched_getaffinity(int(task.name))) == 1:
                    names.add((task / "comm").read_text().strip())
        return names

    def ask_and_look():
        for _ in range(300):
            exchange(connection, "GET", "/", None, {"Host": app.host}).ok()
        return gathered() == {"sunda-door", "sunda-isolates"}

    with Server(tmp_path / "state") as server:
        app = server.deploy("web", jars["Web"], port=8080, stop_timeout=0)
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", server.ports["http"])) as connection:
            eventually(ask_and_look)
            eventually(lambda: not gathered())
            eventually(ask_and_look)
            app.get("/spin?2")
            eventually(lambda: not gathered())
