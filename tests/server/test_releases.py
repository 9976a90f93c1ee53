"""Health checks, sleep, files beside an app, ETags, and the clean-up of artifacts."""

import base64
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import Server, eventually, load, write_jar

QUICK_HEALTH = {"path": "/alive", "interval": 0.05, "timeout": 2, "failures": 2}


def test_a_hung_app_is_restarted(server, jars):
    app = server.deploy("web", jars["Web"], port=80, health=QUICK_HEALTH, stop_timeout=600)
    first = app.get("/identity")
    (app.data / "hang").touch()
    eventually(lambda: (status := app.status())["restarts"] and status["state"] == "running")
    assert app.get("/identity") != first
    assert "failed 2 times in a row; the last time it did not answer within 2 s" in server.log
    assert "hook one" in app.logs()


def test_health_settings_change_with_no_reload(server, jars):
    app = server.deploy("web", jars["Web"], port=80, health={"path": "/alive", "interval": 0}, restart="never")
    (app.data / "sick").touch()
    assert app.patch(health=QUICK_HEALTH).json["version"] == 1
    status = app.wait_for_exit()
    assert (status["state"], "answered 500" in status["reason"]) == ("failed", True)


def test_an_idle_app_sleeps_and_a_request_wakes_it(server, jars):
    app = server.deploy("web", jars["Web"], port=80, sleep_after=0.3, health=QUICK_HEALTH, restart="never")
    with ThreadPoolExecutor() as executor:
        held = executor.submit(app.get, "/hold")
        eventually(lambda: "holding" in app.logs())
        server.deploy("clock", jars["Web"], port=80, sleep_after=0.6)
        eventually(lambda: server.app("clock").status()["state"] == "sleeping")
        assert app.status()["state"] == "running"
        (app.data / "release").touch()
        assert held.result() == "one"
    eventually(lambda: (status := app.status())["state"] == "sleeping" and not status["usage"]["threads"])
    assert app.request("/echo", method="POST", body=b"wake up").text == "wake up"
    assert (app.status()["restarts"], app.status()["version"]) == (0, 1)

    eventually(lambda: app.status()["state"] == "sleeping")
    assert app.post("stop").json["state"] == "stopped"
    app.request().problem(503)
    assert "needs a port" in app.patch(port=None, health=None).problem(400)


def test_no_request_is_lost_to_sleep(server, jars):
    app = server.deploy("web", jars["Web"], port=80, sleep_after=0.02)
    with load(app, clients=2, pause=0.025) as answers:
        eventually(lambda: app.logs().count("starting") > 8)
    assert set(answers) == {"one"}
    app.patch(sleep_after=None).ok()
    eventually(lambda: app.status()["state"] == "running")


def test_an_app_that_may_sleep_stays_asleep_after_a_restart(tmp_path, jars):
    with Server(tmp_path / "state") as server:
        app = server.deploy("web", jars["Web"], port=80, sleep_after="1h")
    with server:
        server.api("GET", "/readyz").ok()
        assert (app.status()["state"], app.get(), app.status()["state"]) == ("sleeping", "one", "running")


def test_files_follow_the_version(server, jars):
    binary = {"base64": base64.encodebytes(bytes(range(256))).decode()}
    app = server.deploy("web", jars["Web"], port=80, files={"a.conf": "één\r\n", "in/deep/b": binary})
    assert (app.get("/file?a.conf"), (app.data / "in/deep/b").read_bytes()) == ("één\r\n", bytes(range(256)))
    app.get("/write?own")

    app.patch(files={"a.conf": "bad", "in/deep/b": None, "c": ""}, env={"CRASH": ""}).problem(422)
    assert (app.get("/file?a.conf"), app.get("/file?c"), (app.data / "in/deep/b").exists()) == (
        "één\r\n",
        "nothing",
        True,
    )
    assert app.patch(files={"a.conf": None}).json["version"] == 2
    assert (app.get("/file?a.conf"), app.get("/read")) == ("nothing", "own")
    app.post("rollback").ok()
    assert app.get("/file?a.conf") == "één\r\n"


def test_a_file_is_never_put_through_a_link(web, tmp_path):
    (tmp_path / "target").write_text("kept")
    (web.data / "folder").symlink_to(tmp_path)
    (web.data / "file").symlink_to(tmp_path / "target")
    assert "folder/target" in web.patch(files={"folder/target": "lost"}).problem(422)
    web.patch(files={"file": "new"}).ok()
    assert ((tmp_path / "target").read_text(), web.get("/file?file")) == ("kept", "new")


@pytest.mark.parametrize(
    "files",
    [{path: ""} for path in ("", "/a", "../a", "a/../b", "a/", "a//b", ".", "a\\b")]
    + [{"a": 1}, {"a": {"base64": "?"}}, {"a": {"secret": "a/b"}}, ["a"]],
)
def test_bad_files_are_refused(server, files):
    assert "file" in server.app("a").put(artifact="sha256:" + "0" * 64, files=files).problem(400)


def test_of_two_changes_to_one_etag_one_wins(server, web):
    def change(version):
        return server.api("PATCH", web.path, {"env": {"VERSION": version}}, headers={"If-Match": etag})

    etag = server.api("GET", web.path).headers["ETag"]
    with ThreadPoolExecutor() as executor:
        won, lost = sorted(executor.map(change, ["two", "three"]), key=lambda response: response.status)
    assert "read it again" in lost.problem(412)
    assert web.get() == won.json["spec"]["env"]["VERSION"]
    assert (
        etag != won.headers["ETag"] == web.post("restart").headers["ETag"] != web.patch(restart="never").headers["ETag"]
    )
    server.api("DELETE", web.path, headers={"If-Match": etag}).problem(412)
    spec = won.json["spec"]
    server.api("PUT", web.path, spec, headers={"If-None-Match": "*"}).problem(412)
    server.api("PUT", web.path + "2", spec, headers={"If-Match": "*"}).problem(412)


def test_artifacts_go_when_no_kept_version_needs_them(tmp_path, classes):
    def kept():
        return {"sha256:" + path.stem for path in (server.state / "artifacts").iterdir()}

    with Server(tmp_path / "state", "[limits]\nversions = 2\ntenant_uploads = 64K") as server:
        jars = [write_jar(tmp_path / f"{n}.jar", {**classes, str(n): b""}, "Web") for n in range(12)]
        first, second, third, library = map(server.upload, jars[:4])
        app = server.app("web")
        for spec in ({"artifact": first}, {"artifact": second, "classpath": [library]}, {"artifact": third}):
            app.put(**spec, port=80).ok()
        server.permit("red")
        token = server.make_token("deploy", "red")
        answers = [server.api("POST", "/v1/artifacts", jar.read_bytes(), token) for jar in jars[2:]]
        assert "sunda prune" in answers[-1].problem(507)
        assert server.api("DELETE", "/v1/artifacts").json == {"removed": []}
        removed = server.api("DELETE", "/v1/artifacts?older_than=0", token=token).json["removed"]
        assert len(removed) == sum(answer.status == 201 for answer in answers)
        assert kept() == {first, second, third, library}
        eventually(lambda: server.api("DELETE", "/v1/artifacts?older_than=0").ok() and first not in kept())
        assert kept() == {second, third, library}
        app.post("rollback").ok()
        app.put(artifact=first).problem(422)
    server.config = "[limits]\nartifact_grace = 0.2s"
    with server:
        app.delete().ok()
        eventually(lambda: not kept())
