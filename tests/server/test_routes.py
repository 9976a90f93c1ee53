"""Which app a request reaches, and what is said about it: prefixes, proxies, calls between apps, WebSockets, logs."""

import random
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import Server, eventually

UPGRADE = (
    b"Connection: keep-alive, Upgrade\r\nUpgrade: WebSocket\r\nSec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n\r\n"
)


def deploy_named(server, jars, name, tenant="default", **spec):
    return server.deploy(name, jars["Web"], tenant, port=8080, env={"VERSION": name}, **spec)


def test_the_longest_prefix_of_whole_segments_wins(server, jars):
    root = deploy_named(server, jars, "root", hosts=["shop.test"])
    deploy_named(server, jars, "api", hosts=["Shop.Test/api/"])
    second = deploy_named(server, jars, "second", hosts=["shop.test/api/v2"])
    assert f"https://shop.test:{server.ports['https']}/api/v2/" in second.status()["urls"]
    paths = {"/": "root", "/apis": "root", "/API": "root", "/api": "api", "/api?v2": "api", "/api/v22": "api"}
    for path, name in {**paths, "/api/v2": "second", "/api/v2/a/b..c": "second", "/api/" + "x" * 900: "api"}.items():
        assert server.front("shop.test", path).text == name
    for path in ("/api/..", "/api/../admin", "/api/%2e%2E/admin", "/api/..;x/admin", "/api/a%2f..%2fb"):
        assert '".."' in server.front("shop.test", path).problem(400)
    second.delete().ok()
    root.delete().ok()
    assert server.front("shop.test", "/api/v2").text == "api"
    assert "prefix" in server.front("shop.test", "/").problem(404)


def test_a_route_has_one_app_and_a_host_one_tenant(server, jars):
    first = deploy_named(server, jars, "first", hosts=["taken.test/a"])
    stranger = deploy_named(server, jars, "stranger", "other")
    assert "default/first" in server.app("b").put(**first.status()["spec"]).problem(409)
    for route in ("taken.test", "taken.test/login"):
        assert "first" not in stranger.patch(hosts=[route]).problem(409)
    for route in ("/a", "a.test//", "a.test/a b", "a.test/..", "a.test/a?b", "a.test:80/a", "a.b.sunda.internal"):
        assert "hosts" in first.patch(hosts=[route]).problem(400)
    first.delete().ok()
    stranger.patch(hosts=["taken.test"]).ok()
    assert server.front("taken.test").text == "stranger"


def request_from(server, address, target, headers=b""):
    with server.socket("http", source=address) as connection, connection.makefile("rb") as answer:
        connection.sendall(b"GET %s HTTP/1.0\r\nHost: web.localhost\r\n%s\r\n" % (target.encode(), headers))
        return answer.read().partition(b"\r\n\r\n")[2].decode()


def test_only_a_trusted_proxy_speaks_for_its_client(tmp_path, jars):
    with Server(tmp_path / "state", "[front_door]\nthreads = 1\ntrusted_proxies = 127.0.0.2, 10.0.0.0/8") as server:
        app = server.deploy("web", jars["Web"], port=8080)
        told = b"X-Forwarded-For: 6.6.6.6, 203.0.113.7\r\nx-forwarded-for: 10.1.1.1\r\nX-Forwarded-Proto: https\r\n"
        told += b"X-Forwarded-Port: 443\r\nX_Forwarded_Host: forged\r\nX-Sunda-Caller: forged\r\n"
        for name, trusted, untrusted in [
            ("X-Forwarded-For", "[6.6.6.6, 203.0.113.7, 10.1.1.1, 127.0.0.2]", "[127.0.0.3]"),
            ("X-Forwarded-Proto", "[https]", "[http]"),
            ("X-Forwarded-Port", "[443]", "null"),
            ("X-Forwarded-Host", "[web.localhost]", "[web.localhost]"),
            ("X_Forwarded_Host", "null", "null"),
            ("X-Sunda-Caller", "null", "null"),
        ]:
            assert request_from(server, "127.0.0.2", f"/header?{name}", told) == trusted
            assert request_from(server, "127.0.0.3", f"/header?{name}", told) == untrusted
        assert {line.split()[1] for line in app.logs("?access=true").splitlines()} == {"203.0.113.7", "127.0.0.3"}
        for address in ("127.0.0.4", "127.0.0.5", "127.0.0.4"):
            assert request_from(server, address, "/peer") == address


def test_each_app_has_an_access_log_in_which_a_clients_text_stays_text(server, web, jars):
    other = deploy_named(server, jars, "other")
    web.request('/target?"a"', headers={"User-Agent": 'x" 200 \\\t\xe9', "Referer": "r" * 3000})
    other.get("/elsewhere")
    web.post("stop").ok()
    web.request().problem(503)
    first, second = web.logs("?access=true").splitlines()
    line = r'\S+Z 127\.0\.0\.1 web\.localhost "GET (\S+) HTTP/1\.1" (\d+) \d+ \d+\.\d{6} "([^"]*)" "([^"]*)"'
    target, _, referer, agent = re.fullmatch(line, first).groups()
    assert (target, agent) == (r"/target?\x22a\x22", r"x\x22 200 \x5c\x09\xe9")
    assert 500 < len(referer) <= 512
    assert re.fullmatch(line, second).groups() == ("/", "503", "-", "-")
    assert "GET" not in web.logs()
    web.delete().ok()
    assert server.deploy("web", jars["Web"], port=8080).logs("?access=true") == ""


def test_apps_call_each_other_by_name_where_a_rule_allows(server, jars):
    orders = deploy_named(server, jars, "orders", "shop", hosts=[])
    near = server.deploy("near", jars["Sockets"], "shop", port=8080, callers=["crm/far"])
    far = server.deploy("far", jars["Sockets"], "crm", port=8080)
    assert orders.status()["urls"] == []
    server.front(orders.host).problem(404)
    server.front("orders.shop.sunda.internal").problem(404)

    url = "http://orders.shop.sunda.internal"
    refusal = near.get(f"/client?{url}/")
    assert refusal.startswith("403")
    assert r"add \"shop/near\" to that app's callers" in refusal
    assert near.get("/client?http://nobody.shop.sunda.internal/") == refusal.replace("orders", "nobody")
    for callers, allowed in [(["near"], [near]), (["*"], [near]), (["far"], []), (["crm/*", "shop/near"], [near, far])]:
        orders.patch(callers=callers).ok()
        assert [app for app in (near, far) if app.get(f"/client?{url}/") == "200 orders"] == allowed
    assert near.get("/url?http://Orders.sunda.internal:8080/") == "orders"
    assert far.get("/client?http://orders.sunda.internal/").startswith("403")
    assert far.get(f"/client?{url}/header?X-Sunda-Caller") == "200 [crm/far]"
    assert far.get(f"/url?{url}/peer") == "240.0.0.1"
    assert " crm/far orders.shop.sunda.internal " in orders.logs("?access=true")
    orders.patch(env={"VERSION": "reloaded"}).ok()
    assert near.get(f"/url?{url}/") == "reloaded"
    assert far.get("/socket?ws://near.shop.sunda.internal/") == "there and back"
    assert "callers" in orders.patch(callers=["*/*"]).problem(400)


def open_websocket(app, listener, path):
    connection = app.server.socket(listener, app.host)
    connection.sendall(b"GET %s HTTP/1.1\r\nHost: %s\r\n%s" % (path, app.host.encode(), UPGRADE))
    head = b""
    while not head.endswith(b"\r\n\r\n"):
        head += connection.recv(1)
    assert head.startswith(b"HTTP/1.1 101 ")
    assert b"Sec-WebSocket-Accept: s3pPLMBiTxaQ9kYGzzhZRbK+xOo=\r\n" in head
    return connection


@pytest.mark.parametrize("listener", ["https", "http"])
def test_a_websocket_passes_bytes_both_ways_until_either_side_closes(server, jars, listener):
    app = server.deploy("chat", jars["Sockets"], port=8080, stop_timeout=1000)
    with open_websocket(app, listener, b"/greet") as connection, connection.makefile("rb") as answer:
        assert answer.read(4) == b"\1\2hi"
        connection.sendall(b"\x81\x83\0\0\0\0abc")
        assert answer.read(5) == b"\x81\3abc"
    eventually(lambda: "closed" in app.logs())
    with open_websocket(app, listener, b"/") as connection:
        app.post("restart").ok()
        assert connection.recv(1) == b""
    assert "hook" in app.logs()
    assert app.request(headers={"Connection": "Upgrade", "Upgrade": "h2c"}).text == "upgrade null"


def test_a_websocket_carries_more_than_any_buffer_holds(server, jars):
    app = server.deploy("chat", jars["Sockets"], port=8080)
    data = random.Random(1).randbytes(20 << 20)
    with (
        open_websocket(app, "http", b"/bytes") as connection,
        connection.makefile("rb") as answer,
        ThreadPoolExecutor() as executor,
    ):
        executor.submit(connection.sendall, data)
        assert answer.read(len(data)) == data
