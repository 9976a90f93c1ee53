"""HTTP/2 at the front door, with curl and with frames sent one by one."""

import json
import random
import signal
import subprocess
from urllib.parse import quote

import http2
import pytest
from harness import PATIENCE, Server, eventually


@pytest.fixture(scope="module")
def site(module_server, jars):
    return module_server.deploy("site", jars["Web"], port=8080)


def curl(app, path, *options, data=None):
    url = f"https://{app.host}:{app.server.ports['https']}{path}"
    command = ["curl", "-sS", "--noproxy", "*", "--http2", "--cacert", app.server.state / "tls/cert.pem", *options, url]
    return subprocess.run(command, input=data, capture_output=True, timeout=PATIENCE, check=False)


def connect(app, **options):
    return http2.Client(app.server.socket("http"), app.host, **options)


def test_curl_agrees_on_http2_and_bodies_pass_whole(site):
    assert curl(site, "/", "-w", " %{http_version} %{http_code}").stdout == b"one 2 200"
    assert b"HTTP/2 200" in curl(site, "/", "--head").stdout
    for size in (1, 70_000, 5_000_000):
        body = random.Random(size).randbytes(size)
        assert curl(site, "/echo", "--data-binary", "@-", data=body).stdout == body
        assert curl(site, "/echo?chunked", "--upload-file", "-", data=body).stdout == body
    assert '"PUT /echo?chunked HTTP/2.0" 200 5000000 ' in site.logs("?access=true")


def test_the_app_gets_an_ordinary_http_1_head(site):
    with connect(site) as client:
        headers = [("cookie", "a=1"), ("x-forwarded-for", "forged"), ("cookie", "b=2")]
        for name, value in {
            "Cookie": b"[a=1; b=2]",
            "Host": b"[site.localhost]",
            "X-Forwarded-For": b"[127.0.0.1]",
        }.items():
            assert client.body(client.open(f"/header?{name}", headers=headers)) == value


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ({"host": "nobody.localhost"}, 404),
        ({"headers": [(f"x-{number}", "y") for number in range(201)]}, 431),
        ({"headers": [(f"x-{number}", "y" * 10_000) for number in range(7)]}, 431),
        ({"method": "BREW"}, 400),
    ],
)
def test_a_refusal_ends_only_its_stream(site, options, status):
    with connect(site) as client:
        assert json.loads(client.body(client.open("/", **options)))["status"] == status
        assert client.body(client.open("/")) == b"one"


def test_ambiguous_framing_never_reaches_the_app(site):
    with connect(site) as client:
        chunked = client.open("/echo", "POST", [("transfer-encoding", "chunked")])
        split = client.open("/", headers=[("x", "a\r\nContent-Length: 5")])
        short = client.open("/echo", "POST", [("content-length", "1")])
        client.send(http2.DATA, http2.END_STREAM, short, b"xGET / HTTP/1.1\r\n\r\n")
        client.read_until(lambda: len(client.resets) == 3 or client.told_to_go)
        assert not client.answered & {chunked, split, short}


def test_a_stalled_stream_holds_back_its_app_and_no_other_stream(server, jars):
    app = server.deploy("stalled", jars["Web"], port=8080)
    with connect(app) as client:
        download = client.open(f"/bytes?{64 << 20}")
        upload = client.open("/count-later", "PUT")
        client.read_until(lambda: len(client.bodies[download]) == 65535)
        sent, stalled_rounds = 0, 0
        while stalled_rounds < 10:
            room = 65535 + client.granted[upload] - sent
            stalled_rounds = 0 if room else stalled_rounds + 1
            for start in range(0, room, http2.LARGEST_FRAME):
                client.send(http2.DATA, 0, upload, bytes(min(http2.LARGEST_FRAME, room - start)))
            sent += room
            assert int(client.body(client.open("/sent"))) < 4 << 20
            assert sent < 4 << 20
        client.send(http2.DATA, http2.END_STREAM, upload)
        app.get("/open-gate")
        assert client.body(upload) == b"%d" % sent
        client.send(http2.RESET, 0, download, bytes(4))
        eventually(lambda: '"GET /bytes' in app.logs("?access=true"))


def test_a_response_that_is_cut_short_looks_it(server, jars):
    app = server.deploy("raw", jars["Raw"], port=8080)
    with connect(app) as client:
        stream = client.open("/close?" + quote("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nx\r\n"))
        assert client.body(stream) == b"x"
        assert stream not in client.ended
        assert client.resets[stream] != 0


def test_timeouts_and_an_orderly_stop(tmp_path, jars):
    with Server(tmp_path / "state", "[timeouts]\nheader = 1\nidle = 1") as server:
        app = server.deploy("web", jars["Web"], port=8080)
        with connect(app) as silent, connect(app, window=0) as client:
            unread, unsent, held = client.open("/"), client.open("/echo", "POST"), client.open("/hold")
            client.grant(unsent, 1000)
            client.grant(held, 1000)
            assert json.loads(client.body(unsent))["status"] == 408
            client.read_until(lambda: unread in client.resets)
            silent.read_until(lambda: silent.closed)
            server.process.send_signal(signal.SIGTERM)
            client.read_until(lambda: client.told_to_go)
            (app.data / "release").touch()
            assert client.body(held) == b"one"
        assert server.process.wait(PATIENCE) == 0
