"""Tokens, what each may do and know, the audit log, and secrets."""

import http.client
import re

import pytest
from harness import Server, eventually, write_jar

RED, BLUE = "/v1/tenants/red", "/v1/tenants/blue"
ABSENT = "sha256:" + "0" * 64


@pytest.fixture(scope="module")
def tokens(module_server):
    for tenant in ("red", "blue"):
        module_server.permit(tenant)
    return {
        "red": module_server.make_token("deploy", "red", name="ci"),
        "blue": module_server.make_token("deploy", "blue"),
        "reader": module_server.make_token("read", "red"),
        "metrics": module_server.make_token("metrics"),
    }


def upload(server, jar, token):
    return server.api("POST", "/v1/artifacts", jar.read_bytes(), token)


def test_every_call_is_held_to_its_role_and_tenant(server, tokens):
    def fill(path, tenant):
        names = {"T": tenant, "A": "absent", "N": "absent", "H": ABSENT}
        return re.sub("[TANH]", lambda letter: names[letter[0]], path)

    allowed = {"red": {"deploy", "read"}, "reader": {"read"}, "metrics": {"metrics"}}
    calls = server.api("GET", "/v1").json["calls"]
    assert len(calls) > 30
    for call in calls:
        method, role = call["method"], call["role"]
        assert method == "GET" or role in ("admin", "deploy"), call
        assert role in ("admin", "deploy", "read") or "T" not in call["path"], call
        for holder, roles in allowed.items():
            status = server.api(method, fill(call["path"], "red"), token=tokens[holder]).status
            assert (status == 403) == (role not in {*roles, "anyone", "none"}), (call, holder, status)
        if "T" in call["path"]:
            other, absent = (
                server.api(method, fill(call["path"], name), token=tokens["red"]) for name in ("blue", "no")
            )
            assert other.problem(403) == absent.problem(403)


def test_a_tenant_cannot_raise_its_limits_or_make_tokens(server, tokens):
    for body in ({"limits": {"memory": "9G"}}, {"grants": ["native"]}):
        assert "role admin" in server.api("PUT", RED, body, tokens["red"]).problem(403)
    server.api("POST", "/v1/tokens", {"role": "deploy", "tenant": "red"}, tokens["red"]).problem(403)
    server.api("GET", "/metrics", token=tokens["red"]).problem(403)
    server.api("GET", "/metrics", token=tokens["metrics"]).ok()


def test_lists_show_the_own_tenant_alone(server, tokens, jars):
    for tenant in ("red", "blue", "red-2"):
        server.deploy("job", jars["Job"], tenant)
    for name, key in (("apps", "tenant"), ("tenants", "name"), ("tokens", "tenant"), ("audit", "tenant")):
        (items,) = server.api("GET", f"/v1/{name}", token=tokens["red"]).json.values()
        assert {item[key] for item in items} == {"red"}


def test_an_artifact_is_not_known_by_its_hash(server, tokens, classes, tmp_path):
    jar = write_jar(tmp_path / "own.jar", {**classes, "own": b""}, "Job")
    name = upload(server, jar, tokens["red"]).json["artifact"]

    def attempts(artifact):
        spec = {"artifact": own, "env": {"HINT": artifact}}
        server.api("PUT", f"{BLUE}/apps/hint", {**spec, "args": ["await", "never"]}, tokens["blue"]).ok()
        server.api("POST", f"{BLUE}/apps/hint/stop", token=tokens["blue"]).ok()
        answers = [
            server.api("PUT", f"{BLUE}/apps/a", {"artifact": artifact}, tokens["blue"]).problem(422),
            server.api("PUT", f"{BLUE}/apps/a", {**spec, "classpath": [artifact]}, tokens["blue"]).problem(422),
            server.api("PATCH", f"{BLUE}/apps/hint", {"artifact": artifact}, tokens["blue"]).problem(422),
            server.api("GET", f"/v1/artifacts/{artifact}", token=tokens["blue"]).problem(404),
        ]
        return [answer.replace(artifact, "") for answer in answers]

    own = upload(server, write_jar(tmp_path / "blue.jar", classes, "Job"), tokens["blue"]).json["artifact"]
    assert attempts(name) == attempts(ABSENT)
    assert name not in server.api("GET", "/v1/artifacts", token=tokens["blue"]).text
    assert [upload(server, jar, tokens["blue"]).status for _ in range(2)] == [201, 200]
    server.api("PUT", f"{BLUE}/apps/a", {"artifact": name}, tokens["blue"]).ok()


def test_a_tenant_cannot_take_a_host_that_is_meant_for_another(server, tokens, jars):
    artifact = upload(server, jars["Job"], tokens["red"]).json["artifact"]

    def claim(host):
        return server.api("PUT", f"{RED}/apps/a", {"artifact": artifact, "hosts": [host]}, tokens["red"]).status // 100

    server.api("PUT", BLUE, {"hosts": ["*.blue.example", "blue.red.example"]}).ok()
    assert [claim(host) for host in ("a.blue.localhost", "a.localhost", "A.Blue.Example./api")] == [4, 4, 4]
    assert [claim(host) for host in ("b.red.localhost", "free.example")] == [2, 2]
    server.api("PUT", RED, {"hosts": ["*.red.example"]}).ok()
    assert [claim(host) for host in ("free.example", "other.example", "blue.red.example")] == [2, 4, 4]
    assert claim("a.red.example") == 2
    assert "*.example.com" in server.api("PUT", RED, {"hosts": ["a*"]}).problem(400)


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        ({}, 400, "role"),
        ({"role": "admin"}, 400, "deploy, read, metrics"),
        ({"role": "read"}, 400, "one tenant"),
        ({"role": "read", "tenant": "nobody"}, 422, "no tenant"),
        ({"role": "metrics", "tenant": "default"}, 400, "whole server"),
        ({"role": "metrics", "expires": "1d"}, 400, "expires"),
        ({"role": "metrics", "expires_in": "soon"}, 400, "90d"),
        ({"role": "metrics", "name": "a\nb"}, 400, "letters"),
    ],
)
def test_a_bad_token_is_not_made(server, body, status, words):
    assert words in server.api("POST", "/v1/tokens", body).problem(status)


def test_a_token_expires(server):
    token = server.make_token("read", "default", expires_in=2)
    eventually(lambda: server.api("GET", "/v1/apps", token=token).status == 401)
    assert "has expired" in server.api("GET", "/v1/apps", token=token).problem(401)
    assert server.api("GET", "/v1/token", token=server.make_token("metrics")).json["expires"]
    assert not server.api("GET", "/v1/token", token=server.make_token("metrics", expires_in="never")).json["expires"]


def test_revoking_ends_a_followed_log(server, web, tokens):
    token = server.make_token("read", "default")
    path = "/v1/tokens/" + server.api("GET", "/v1/token", token=token).json["id"]
    server.api("DELETE", path, token=tokens["red"]).problem(404)
    with server.connect("localhost", "admin") as connection:
        connection.request("GET", web.path + "/logs?follow=true", headers={"Authorization": f"Bearer {token}"})
        response = connection.getresponse()
        assert response.readline() == b"starting one\n"
        server.api("DELETE", path).ok()
        web.get("/print?private")
        with pytest.raises((http.client.IncompleteRead, OSError)) as cut:
            response.read()
        assert b"private" not in getattr(cut.value, "partial", b"")
    server.api("GET", "/v1/apps", token=token).problem(401)


def test_access_outlasts_a_kill_and_only_hashes_are_kept(tmp_path, jars):
    server = Server(tmp_path / "state").start()
    try:
        server.permit("red")
        kept, revoked = (server.make_token("deploy", "red") for _ in range(2))
        server.api("DELETE", "/v1/tokens/" + server.api("GET", "/v1/token", token=revoked).json["id"]).ok()
        artifact = upload(server, jars["Web"], kept).json["artifact"]
        server.api("PUT", f"{RED}/secrets/key", b"two", kept).ok()
        old_admin = server.token
        new_admin = server.api("POST", "/v1/tokens/admin/rotate").json["token"]
        server.api("GET", "/v1/apps", token=old_admin).problem(401)
        audit = server.api("GET", "/v1/audit", token=new_admin).json["entries"]
    finally:
        server.kill()
    stored = b"".join(path.read_bytes() for path in [*server.state.glob("state.db*"), server.log_path])
    assert not any(token[-32:].encode() in stored for token in (kept, revoked, old_admin, new_admin))
    with server:
        assert (server.token, server.api("GET", "/v1/audit").json["entries"]) == (new_admin, audit)
        server.api("GET", "/v1/apps", token=revoked).problem(401)
        spec = {"artifact": artifact, "port": 80, "env": {"VERSION": {"secret": "key"}}}
        server.api("PUT", f"{RED}/apps/web", spec, kept).ok()
        assert server.app("web", "red").get() == "two"

        server.app("web", "red").delete().ok()
        server.api("DELETE", RED).ok()
        server.permit("red")
        server.api("GET", "/v1/apps", token=kept).problem(401)
        successor = server.make_token("deploy", "red")
        assert server.api("GET", f"{RED}/secrets", token=successor).json == {"secrets": []}
        assert server.api("GET", "/v1/artifacts", token=successor).json == {"artifacts": []}
        assert len(server.api("GET", "/v1/audit", token=successor).json["entries"]) == 2


def test_servers_can_share_an_admin_token(tmp_path):
    (tmp_path / "token").write_bytes(b"a-token-that-the-nodes-share\r\n")
    with Server(tmp_path / "state", f"[access]\nadmin_token_file = {tmp_path}/token") as server:
        assert server.token == "a-token-that-the-nodes-share"
        assert "change that file" in server.api("POST", "/v1/tokens/admin/rotate").problem(409)


def test_the_audit_log_has_changes_and_refusals_and_no_token_floods_it(tmp_path, jars):
    with Server(tmp_path / "state", "[access]\naudit_entries = 5") as server:
        app = server.deploy("job", jars["Job"], "red")
        token = server.make_token("read", "red", name="noisy")
        app.status()
        for _ in range(20):
            server.api("DELETE", f"{BLUE}/apps/x", token=token).problem(403)
        entries = server.api("GET", "/v1/audit").json["entries"]
        assert [(entry["token_name"], entry["method"], entry["path"], entry["status"]) for entry in entries] == [
            ("admin", "PUT", RED, 201),
            ("admin", "POST", "/v1/artifacts", 201),
            ("admin", "PUT", app.path, 201),
            ("admin", "POST", "/v1/tokens", 201),
            *[("noisy", "DELETE", f"{BLUE}/apps/x", 403)] * 5,
        ]
        assert (entries[2]["client"], entries[2]["note"]) == ("127.0.0.1", "version 1, " + entries[1]["note"])
        assert server.api("GET", f"/v1/audit?limit=2&before={entries[3]['id']}").json["entries"] == entries[1:3]
        assert server.api("GET", f"{RED}/audit").json["entries"] == entries[:1] + entries[2:]


def test_a_secret_reaches_its_app_and_nothing_else(server, tokens, jars):
    def put(name, value, tenant=RED):
        return server.api("PUT", f"{tenant}/secrets/{name}", value)

    assert [put("db", b"s3cret \xc3\xa9").status, put("key.pem", b"k3y\n\0").status] == [201, 201]
    spec = {"port": 80, "env": {"VERSION": {"secret": "db"}}, "files": {"tls/key": {"secret": "key.pem"}}}
    app = server.deploy("web", jars["Web"], "red", **spec)
    assert (app.get(), app.get("/file?tls/key")) == ("s3cret é", "k3y\n\0")
    stranger = server.app("web", "blue").put(artifact=server.upload(jars["Web"]), **spec)
    assert 'no secret "db"' in stranger.problem(422)
    assert "NUL" in app.patch(env={"A": {"secret": "key.pem"}}).problem(422)

    assert [put("db", b"n3w-s3cret").json["changed"] for _ in range(2)] == [True, False]
    assert (app.get(), app.status()["secrets_changed"]) == ("s3cret é", True)
    app.put(**app.status()["spec"]).ok()
    assert (app.get(), "secrets_changed" in app.status()) == ("n3w-s3cret", False)

    paths = [app.path, app.path + "/versions", "/v1/apps", "/v1/audit", "/metrics", f"{RED}/secrets"]
    assert not re.search("s3cret|k3y", server.log + "".join(server.api("GET", path).ok().text for path in paths))
    server.api("GET", f"{RED}/secrets/db").problem(405)
    assert "red/web needs" in server.api("DELETE", f"{RED}/secrets/db").problem(409)
    app.delete().ok()
    assert not (app.data / "tls/key").exists()
    server.api("DELETE", f"{RED}/secrets/db").ok()
    assert [secret["name"] for secret in server.api("GET", f"{RED}/secrets").json["secrets"]] == ["key.pem"]
    assert [put("a", b"").status, put("a", bytes(65537)).status, put(".a", b"a").status] == [400, 413, 400]
