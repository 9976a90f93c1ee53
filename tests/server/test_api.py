"""The control plane itself: tokens, routes, documents, artifacts and tenants."""

import hashlib
import io
import re
import socket
import ssl
import stat
import zipfile

import pytest
from harness import Server, eventually, exchange

APP = "/v1/tenants/default/apps/a"
UNKNOWN = "sha256:" + "0" * 64


def test_health_needs_no_token(server):
    assert server.api("GET", "/healthz", token="").json == {"status": "ok"}


@pytest.mark.parametrize("call", ["GET /metrics", "GET /v1/apps", "POST /v1/artifacts", f"DELETE {APP}", "GET /other"])
def test_all_else_needs_the_token(server, call):
    for token in ("", "wrong", server.token[:-1], server.token + "0"):
        response = server.api(*call.split(), token=token)
        assert "admin.token" in response.problem(401)
        assert response.headers["WWW-Authenticate"] == "Bearer"


def test_secrets_are_for_the_owner_alone(server):
    for name in ("admin.token", "tls/key.pem", "state.db", "state.db-wal"):
        assert stat.S_IMODE((server.state / name).stat().st_mode) == 0o600
    assert server.token not in server.log


@pytest.mark.parametrize("host", ["localhost", "127.0.0.1", "a.b.localhost", "shop.example.com"])
def test_the_certificate_fits_the_host_and_passes_strict_checks(server, host):
    strict = ssl.create_default_context(cafile=server.state / "tls/cert.pem")
    strict.verify_flags |= ssl.VERIFY_X509_STRICT
    for listener in ("admin", "https"):
        plain = socket.create_connection(("127.0.0.1", server.ports[listener]))
        with strict.wrap_socket(plain, server_hostname=host) as connection:
            assert host in [name for _, name in connection.getpeercert()["subjectAltName"]]


def test_the_control_plane_does_not_speak_plain_http(server):
    with socket.create_connection(("127.0.0.1", server.ports["admin"])) as connection:
        connection.sendall(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
        try:
            answer = connection.recv(100)
        except ConnectionResetError:
            answer = b""
    assert not answer.startswith(b"HTTP")


def test_calls_share_a_connection(server):
    with server.connect("localhost", "admin") as connection:
        for method, path, status in [("GET", "/healthz", 200), ("HEAD", "/healthz", 200), ("GET", APP, 404)] * 2:
            assert (
                exchange(connection, method, path, None, {"Authorization": f"bearer {server.token}"}).status == status
            )


@pytest.mark.parametrize(
    ("call", "status", "words"),
    [
        ("GET /v1/nothing", 404, "no path /v1/nothing"),
        (f"POST {APP}", 405, "GET, PUT, PATCH, DELETE"),
        ("GET /v1/tenants/nobody/apps/a", 404, "PUT /v1/tenants/nobody"),
        ("PUT /v1/tenants/Upper", 400, "DNS label"),
        ("PUT /v1/tenants/..", 400, "DNS label"),
        ("PUT /v1/tenants/" + "a" * 64, 400, "DNS label"),
        ("GET /v1/tenants/default/apps/a%2Fb", 400, "DNS label"),
        (f"GET {APP}?wait=ever", 400, "must be exit"),
        (f"DELETE {APP}?prune=true", 400, "takes purge"),
        (f"DELETE {APP}?purge=perhaps", 400, "true or false"),
        (f"GET {APP}/logs?tail=-1", 400, "number of lines"),
        (f"PUT {APP}", 400, "empty"),
        *[
            (call, 404, 'no app "a"')
            for call in (f"GET {APP}", f"GET {APP}/logs", f"GET {APP}/versions", f"DELETE {APP}?purge=true")
        ],
        *[(f"POST {APP}/{action}", 404, 'no app "a"') for action in ("stop", "start", "restart", "rollback")],
    ],
)
def test_a_bad_call_is_explained(server, call, status, words):
    assert words in server.api(*call.split()).problem(status)


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        (b'{"artifact":\n oops}', 400, "line 2"),
        (b"[]", 400, "JSON object"),
        (b'{"port": 1, "port": 2}', 400, "duplicate"),
        (b'{"args": ["a\\u0000b"]}', 400, "u0000"),
        (b'{"args": ["\xff"]}', 400, "not valid JSON"),
        (b"[" * 100_000, 400, "depth"),
        (b'{"args":' + b"[" * 16 + b"]" * 16 + b"}", 400, "depth of 16"),
        (b"\xef\xbb\xbf{}", 400, "artifact is missing"),
        (b" " * 300_000, 413, "256 KiB"),
        ({}, 400, "artifact is missing"),
        ({"artifact": UNKNOWN, "limits": {"memroy": "64M"}}, 400, 'unknown field "memroy" in limits'),
        ({"artifact": UNKNOWN, "é" * 150 + "x": 1, "x" + "é" * 150: 1}, 400, "unknown field"),
        ({"artifact": UNKNOWN}, 422, "upload it"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_document_is_explained_and_leaves_nothing(server, body, status, words):
    assert words in server.api("PUT", APP, body).problem(status)
    assert server.api("GET", "/v1/apps").json == {"apps": []}


def archive(size=10, count=1):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as output:
        for number in range(count):
            output.writestr(str(number), bytes(size))
    return data.getvalue()


@pytest.mark.parametrize(
    "make",
    [archive, lambda: archive(20 << 20), lambda: archive(0, 66_000), lambda: b"#!/bin/sh\n" + archive(11)],
    ids=["small", "large", "zip64", "launch script"],
)
def test_an_artifact_is_named_by_its_hash(server, make):
    jar = make()
    digest = hashlib.sha256(jar).hexdigest()
    first = server.api("POST", "/v1/artifacts", jar)
    chunked = server.api("POST", "/v1/artifacts", iter([jar[:7], jar[7:]]))
    assert (first.status, chunked.status) == (201, 200)
    assert first.json == chunked.json == {"artifact": f"sha256:{digest}", "size": len(jar)}
    assert (server.state / "artifacts" / f"{digest}.jar").read_bytes() == jar
    assert first.json in server.api("GET", "/v1/artifacts").json["artifacts"]


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (b"", "empty"),
        (b"<html>Not Found</html>", "not a ZIP"),
        (b"\xca\xfe\xba\xbe" + bytes(40), "class file"),
        (archive()[:-10], "cut short"),
        (archive(1000)[500:], "damaged"),
        (archive(count=0), "no files"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_a_jar_is_refused(server, body, words):
    before = server.api("GET", "/v1/artifacts").json
    assert words in server.api("POST", "/v1/artifacts", body).problem(400)
    assert server.api("GET", "/v1/artifacts").json == before
    assert not list((server.state / "tmp").iterdir())


def upload_head(server, length):
    return (
        f"POST /v1/artifacts HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {server.token}\r\n"
        f"Expect: 100-continue\r\nContent-Length: {length}\r\n\r\n"
    ).encode()


def test_an_upload_is_streamed_and_an_abandoned_one_leaves_nothing(server):
    with server.socket("admin") as connection:
        connection.sendall(upload_head(server, 50 << 20))
        assert connection.recv(100).startswith(b"HTTP/1.1 100 ")
        connection.sendall(bytes(2 << 20))
        eventually(lambda: [path for path in (server.state / "tmp").iterdir() if path.stat().st_size > 1 << 20])
    eventually(lambda: not list((server.state / "tmp").iterdir()))


def test_an_upload_past_the_limit_is_refused(tmp_path):
    with Server(tmp_path / "state", "[limits]\nupload_size = 1M") as server:
        with server.socket("admin") as connection:
            connection.sendall(upload_head(server, 1 << 40))
            assert connection.recv(100).startswith(b"HTTP/1.1 413 ")
        for body in (archive(4 << 20), iter([archive(4 << 20)])):
            assert "limit of 1M" in server.api("POST", "/v1/artifacts", body).problem(413)
        assert not list((server.state / "tmp").iterdir())


def test_tenants_are_made_replaced_listed_and_removed(server, jars):
    path = "/v1/tenants/team"
    made = server.api("PUT", path, {"limits": {"memory": "1G"}, "grants": ["native"]})
    assert made.status == 201
    assert server.api("GET", path).json["limits"] == {"memory": "1G"}
    assert server.api("PUT", path).status == 200
    listed = server.api("GET", "/v1/tenants").json["tenants"]
    assert [tenant["name"] for tenant in listed] == ["default", "team"]
    assert [listed[1][field] for field in ("limits", "weight", "grants", "outbound")] == [{}, 1, [], []]
    assert "native, internals, exec" in server.api("PUT", path, {"grants": ["root"]}).problem(400)
    assert "unknown field" in server.api("PUT", path, {"limit": {}}).problem(400)

    app = server.deploy("job", jars["Job"], "team")
    assert "remove its apps" in server.api("DELETE", path).problem(409)
    app.delete().ok()
    server.api("DELETE", path).ok()
    server.api("GET", path).problem(404)
    assert "always exists" in server.api("DELETE", "/v1/tenants/default").problem(409)


def test_metrics(server, web):
    web.patch(limits={"cpu": "250m"}).ok()
    web.get()
    text = server.api("GET", "/metrics").ok().text
    series = dict(line.rsplit(" ", 1) for line in text.splitlines() if not line.startswith("#"))
    for name, value in series.items():
        family = name.partition("{")[0]
        assert f"# TYPE {family} " in text or f"# TYPE {re.sub('_(bucket|sum|count)$', '', family)} " in text
        assert float(value) >= 0
    labels = 'tenant="default",app="web"'
    assert series["sunda_apps"] == "1"
    for name in ("cpu_seconds_total", "cycles_total", "longest_pause_seconds"):
        assert f"sunda_app_gc_{name}{{{labels}}}" in series
    assert series[f'sunda_app_state{{{labels},state="running"}}'] == "1"
    assert series[f'sunda_app_responses_total{{{labels},code="2xx"}}'] == "1"
    assert float(series[f"sunda_app_cpu_limit_cores{{{labels}}}"]) == 0.25
    assert 0 < int(series[f"sunda_app_memory_bytes{{{labels}}}"]) <= 256 << 20
