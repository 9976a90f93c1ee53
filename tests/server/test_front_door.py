"""HTTP between clients and apps, good and bad."""

import http.client
import random
import re
import select
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest
from harness import Server, exchange

HOST = b"Host: web.localhost\r\n"
POST = b"POST /echo HTTP/1.1\r\n" + HOST


@pytest.fixture(scope="module")
def site(module_server, jars):
    return module_server.deploy("web", jars["Web"], port=8080)


@pytest.fixture(scope="module")
def raw(module_server, jars):
    return module_server.deploy("raw", jars["Raw"], port=8080)


def send(server, *pieces):
    """All that the server answers until it closes."""
    with server.socket("http") as connection, connection.makefile("rb") as answer:
        for piece in pieces:
            connection.sendall(piece)
        return answer.read()


@pytest.mark.parametrize("listener", ["https", "http"])
def test_bodies_pass_whole_in_every_framing_on_one_connection(site, listener):
    with site.server.connect(site.host, listener) as connection:
        for size in (1, 600, 70_000, 3_000_000):
            body = random.Random(size).randbytes(size)
            for path in ("/echo", "/echo?chunked"):
                assert exchange(connection, "POST", path, body).body == body
                assert exchange(connection, "PUT", path, iter([body[:1], body[1:]])).body == body


def test_routing_is_by_host(site):
    for host in ("web.localhost", "WEB.LocalHost:8443", "web.localhost."):
        assert site.request(headers={"Host": host}).text == "one"
    assert "nobody.localhost" in site.server.front("nobody.localhost").problem(404)
    site.request(headers={"Host": "web.localhost:80@x"}).problem(400)
    assert site.request("http://web.localhost/target?a=%20", headers={"Host": "other"}).text == "/target?a=%20"


@pytest.mark.parametrize("listener", ["https", "http"])
def test_the_app_hears_our_account_of_the_client(site, listener):
    forged = dict.fromkeys(["X-Forwarded-For", "x-forwarded-proto", "X-Forwarded-Host", "Forwarded", "X-Hop"], "forged")
    headers = {**forged, "Connection": "keep-alive, x-hop", "X-Empty": "", "X-Kept": "a, b"}
    authority = f"[web.localhost:{site.server.ports[listener]}]"
    expected = {
        "X-Forwarded-For": "[127.0.0.1]",
        "X-Forwarded-Proto": f"[{listener}]",
        "X-Forwarded-Host": authority,
        "Host": authority,
        "Forwarded": "null",
        "X-Hop": "null",
        "X-Empty": "[]",
        "X-Kept": "[a, b]",
    }
    for name, value in expected.items():
        assert site.request(f"/header?{name}", headers=headers, listener=listener).text == value


def test_pipelined_requests_are_answered_in_order(site):
    requests = [b"GET /target?%d HTTP/1.1\r\n%s\r\n" % (number, HOST) for number in range(20)]
    last = POST + b"Connection: close\r\nContent-Length: 10\r\n\r\n/target?20"
    assert re.findall(rb"/target\?(\d+)", send(site.server, b"".join(requests) + last)) == [
        b"%d" % number for number in range(21)
    ]


def test_http_1_0_gets_no_chunks(site):
    answer = send(site.server, b"POST /echo?chunked HTTP/1.0\r\n" + HOST + b"Content-Length: 2\r\n\r\nhi")
    assert answer.endswith(b"Connection: close\r\n\r\nhi")


def test_expect_continue(site):
    with site.server.socket("http") as connection, connection.makefile("rb") as answer:
        connection.sendall(POST + b"Connection: close\r\nExpect: 100-continue\r\nContent-Length: 2\r\n\r\n")
        assert answer.readline() == b"HTTP/1.1 100 Continue\r\n"
        connection.sendall(b"hi")
        assert answer.read().endswith(b"\r\n\r\nhi")


@pytest.mark.parametrize(
    ("request_bytes", "status"),
    [
        (POST + b"Content-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n", 400),
        (POST + b"Content-Length: 1\r\nContent-Length: 2\r\n\r\nab", 400),
        (POST + b"Transfer-Encoding : chunked\r\n\r\n0\r\n\r\n", 400),
        (POST + b"Transfer-Encoding: chunked\r\n\r\n1\r\nabc0\r\n\r\n", 400),
        (b"GET / HTTP/1.1\r\n\r\n", 400),
        (b"GET / HTTP/1.0\r\n\r\n", 400),
        (b"\x16\x03\x01\x02\x00\x01", 400),
        (b"CONNECT web.localhost:80 HTTP/1.1\r\n" + HOST + b"Connection: close\r\n\r\n", 501),
        (b"GET /" + b"a" * 70_000, 414),
        (POST + b"X: " + b"a" * 70_000, 431),
    ],
    ids=lambda value: repr(value)[-40:],
)
def test_a_bad_request_is_refused_and_its_connection_closed(site, request_bytes, status):
    answer = send(site.server, request_bytes, b"GET / HTTP/1.1\r\n" + HOST + b"\r\n")
    assert answer.startswith(b"HTTP/1.1 %d " % status)
    assert b"application/problem+json" in answer
    assert answer.count(b"HTTP/1.1 200") == 0


def test_connections_to_the_app_are_kept_alive(raw):
    assert len({raw.request().headers["X-Connection"] for _ in range(5)}) == 1


def test_no_request_is_lost_when_the_app_closes_a_kept_connection(raw):
    for method in ("GET", "POST", "HEAD", "DELETE") * 5:
        assert raw.request("/only-first", method=method).status == 200
        assert raw.request("/close", method=method).status == 200


@pytest.mark.parametrize(
    ("method", "response", "status", "body"),
    [
        ("GET", "HTTP/1.0 200 OK\r\n\r\nto the end", 200, b"to the end"),
        ("GET", "HTTP/1.1 103 Hint\r\n\r\nHTTP/1.1 418 \r\nContent-Length: 1\r\n\r\nx", 418, b"x"),
        ("GET", "HTTP/1.1 204\r\n\r\n", 204, b""),
        ("GET", "HTTP/1.1 304 Same\r\nContent-Length: 9\r\n\r\n", 304, b""),
        ("HEAD", "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n", 200, b""),
        ("HEAD", "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n", 200, b""),
        ("GET", "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1;e\r\nx\r\n0\r\nT: v\r\n\r\n", 200, b"x"),
        ("GET", "HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\nxHTTP/1.1 500 Extra\r\n\r\n", 200, b"x"),
    ],
)
def test_an_unusual_response_keeps_the_clients_connection_sound(raw, method, response, status, body):
    with raw.server.connect(raw.host) as connection:
        answer = exchange(connection, method, "/close?" + quote(response))
        assert (answer.status, answer.body) == (status, body)
        assert exchange(connection, "GET", "/").status == 200


@pytest.mark.parametrize(
    "response",
    [
        "",
        "nonsense\r\n\r\n",
        "HTTP/1.1 200 OK\r\nX",
        "HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\n",
    ],
)
def test_a_broken_response_is_a_502(raw, response):
    assert "raw.localhost" in raw.request("/close?" + quote(response)).problem(502)


@pytest.mark.parametrize("framing", ["Content-Length: 9\r\n\r\nx", "Transfer-Encoding: chunked\r\n\r\n1\r\nx\r\n"])
def test_a_response_that_is_cut_short_looks_it(raw, framing):
    with pytest.raises(http.client.IncompleteRead):
        raw.request("/close?" + quote("HTTP/1.1 200 OK\r\n" + framing))


def test_an_app_may_answer_before_the_body_has_come(raw):
    response = quote("HTTP/1.1 413 Too Large\r\nContent-Length: 2\r\n\r\nno")
    assert raw.request("/close?" + response, method="POST", body=bytes(5 << 20)).text == "no"


def test_a_response_streams(server, jars):
    app = server.deploy("stream", jars["Web"], port=8080)
    with server.connect(app.host) as connection:
        connection.request("GET", "/stream")
        response = connection.getresponse()
        assert response.readline() == b"first\n"
        app.get("/open-gate")
        assert response.read() == b"second\n"


def test_a_client_that_does_not_read_holds_the_app_back(site):
    size = 128 << 20
    with site.server.connect(site.host) as connection:
        connection.request("GET", f"/bytes?{size}")
        response = connection.getresponse()
        sent = None
        while sent != (sent := int(site.get("/sent"))):
            time.sleep(0.3)
        assert sent < size / 4
        assert sum(map(len, iter(lambda: response.read(1 << 20), b""))) == size


def test_an_app_that_does_not_read_holds_the_client_back(site):
    size = 128 << 20
    block = bytes(1 << 14)
    with site.server.socket("http") as connection, connection.makefile("rb") as answer:
        connection.sendall(b"PUT /count-later HTTP/1.0\r\n%sContent-Length: %d\r\n\r\n" % (HOST, size))
        sent = 0
        while sent < size and select.select([], [connection], [], 1)[1]:
            sent += connection.send(block)
        assert sent < size / 4
        site.get("/open-gate")
        connection.sendall(bytes(size - sent))
        assert answer.read().endswith(b"\r\n\r\n%d" % size)


def test_timeouts(tmp_path, jars):
    with Server(tmp_path / "state", "[timeouts]\nheader = 2\nidle = 2\napp = 2") as server:
        app = server.deploy("web", jars["Web"], port=8080, stop_timeout=1)
        with ThreadPoolExecutor() as executor:
            silent, slow_head, slow_body = (
                executor.submit(send, server, data) for data in (b"", POST, POST + b"Content-Length: 9\r\n\r\nx")
            )
            assert "did not respond within 2 s" in app.request("/hold").problem(504)
        assert silent.result() == b""
        assert slow_head.result().startswith(b"HTTP/1.1 408 ")
        assert slow_body.result().startswith(b"HTTP/1.1 408 ")
