"""Too many clients, and slow or endless ones: they are turned away quickly, in bounded memory, and harm nobody else."""

import contextlib
import re
import resource
import select
import socket
from pathlib import Path

import http2
import pytest
from harness import Server, eventually, exchange


def metric(server, series):
    return float(re.search(rf"^{re.escape(series)} (\S+)$", server.api("GET", "/metrics").text, re.MULTILINE)[1])


def hold(stack, app, count):
    """Requests that the app does not answer until it is released."""
    connections = [stack.enter_context(app.server.socket("http")) for _ in range(count)]
    for connection in connections:
        connection.sendall(b"GET /hold HTTP/1.1\r\nHost: %s\r\n\r\n" % app.host.encode())
    eventually(lambda: app.logs().count("holding") >= count)
    return connections


def release(*apps):
    for app in apps:
        (app.data / "release").touch()


@pytest.mark.parametrize("listener", ["http", "https", "admin"])
def test_clients_that_never_finish_a_head_give_way_and_take_bounded_memory(tmp_path, jars, listener):
    config = "[limits]\nconnections = 40\nadmin_connections = 40\n[timeouts]\nheader = 1000"
    with Server(tmp_path / "state", config) as server, contextlib.ExitStack() as stack:
        app = server.deploy("web", jars["Web"], port=8080)
        assert app.get() == "one"
        before = server.footprint()
        for _ in range(400):
            stack.enter_context(server.socket(listener)).sendall(b"GET / HTTP/1.1\r\nX: " + b"x" * 60_000)
        assert app.get() == "one"
        after = server.footprint()
        assert after.descriptors - before.descriptors <= 41
        assert after.own_bytes - before.own_bytes < 40 * (256 << 10)
        door = "admin" if listener == "admin" else "front"
        assert metric(server, f'sunda_connections_evicted_total{{door="{door}"}}') >= 360


def test_a_client_is_refused_at_once_when_every_connection_is_busy(tmp_path, jars):
    config = "[limits]\nconnections = 4\n[front_door]\napp_share = 100\ntenant_share = 100"
    with Server(tmp_path / "state", config) as server, contextlib.ExitStack() as stack:
        app = server.deploy("web", jars["Web"], port=8080)
        held = hold(stack, app, 4)
        assert stack.enter_context(server.socket("http")).recv(100).startswith(b"HTTP/1.1 503 ")
        with pytest.raises(OSError):
            app.get()
        assert metric(server, 'sunda_connections_refused_total{door="front"}') == 2
        release(app)
        assert all(connection.recv(100).startswith(b"HTTP/1.1 200 ") for connection in held)
        assert app.get() == "one"


def test_neither_an_app_nor_a_tenant_can_take_more_than_its_share(tmp_path, jars):
    with Server(tmp_path / "state", "[limits]\nconnections = 16") as server, contextlib.ExitStack() as stack:
        first, second, third = (server.deploy(name, jars["Web"], "busy", port=8080) for name in ("a", "b", "c"))
        neighbour = server.deploy("web", jars["Web"], port=8080)
        hold(stack, first, 4)
        refusal = first.request()
        assert "it has as many under way" in refusal.problem(503)
        assert refusal.headers["Retry-After"] == "1"
        with http2.Client(server.socket("http"), second.host) as client:
            streams = [client.open("/hold") for _ in range(50)]
            client.read_until(lambda: len(client.ended) == 46)
            assert "its tenant has" in third.request().problem(503)
            assert neighbour.get() == "one"
            release(first, second)
            assert [client.body(stream) for stream in streams].count(b"one") == 4
        eventually(lambda: first.request().status == 200)


def test_a_flood_leaves_the_control_plane_its_descriptors(tmp_path, jars):
    server = Server(tmp_path / "state", prepare=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256)))
    with server, contextlib.ExitStack() as stack:
        assert "connections is lowered from 4096 to 40" in server.log
        for listener in ("http", "admin") * 300:
            stack.enter_context(socket.create_connection(("127.0.0.1", server.ports[listener])))
        assert server.deploy("web", jars["Web"], port=8080).get() == "one"
        assert "cannot accept" not in server.log


@pytest.mark.parametrize("listener", ["http", "admin"])
def test_a_head_that_trickles_or_never_ends_is_cut_off(tmp_path, listener):
    with Server(tmp_path / "state", "[timeouts]\nheader = 1\nidle = 1000") as server:
        with server.socket(listener) as connection:
            connection.sendall(b"GET / HTTP/1.1\r\n" + b"X: y\r\n" * 1_000_000)
            assert connection.recv(12) == b"HTTP/1.1 431"
        with socket.create_connection(("127.0.0.1", server.ports[listener])) as connection:
            connection.sendall(b"GET /" if listener == "http" else b"\x16\x03\x01\x3f\xff")
            with contextlib.suppress(ConnectionError):
                while not select.select([connection], [], [], 0.1)[0]:
                    connection.sendall(b"a")
                assert connection.recv(12) in (b"HTTP/1.1 408", b"")


def test_two_gigabytes_each_way_take_constant_memory(server, web):
    size, block = 2 << 30, bytes(1 << 20)
    web.patch(limits={"memory": "32M"}).ok()
    web.get("/open-gate")
    before, most = server.footprint().own_bytes, 0

    def blocks():
        nonlocal most
        for number in range(size // len(block)):
            most = most if number % 256 else max(most, server.footprint().own_bytes)
            yield block

    with server.connect(web.host, "http") as connection:
        assert exchange(connection, "PUT", "/count-later", blocks(), {"Content-Length": str(size)}).text == str(size)
        connection.request("GET", f"/bytes?{size}")
        response = connection.getresponse()
        assert sum(len(response.read(len(block))) for _ in blocks()) == size
    assert most - before < 48 << 20


def test_clients_are_spread_over_the_doors_threads(tmp_path):
    def wake_ups():
        tasks = list(Path(f"/proc/{server.process.pid}/task").iterdir())
        statuses = [(task / "status").read_text() for task in tasks if (task / "comm").read_text() == "sunda-door\n"]
        return [int(re.search(r"^voluntary_ctxt_switches:\s*(\d+)", status, re.MULTILINE)[1]) for status in statuses]

    with Server(tmp_path / "state", "[front_door]\nthreads = 3") as server, contextlib.ExitStack() as stack:
        connections = [stack.enter_context(server.connect("nobody.localhost")) for _ in range(3)]
        before = wake_ups()
        for connection in connections * 50:
            exchange(connection, "GET", "/").problem(404)
        assert [after > first for first, after in zip(before, wake_ups(), strict=True)] == [True] * 3
