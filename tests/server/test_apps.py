"""An app's life: deploy, reload, stop, restart, roll back and remove."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import Server, eventually, load, write_jar


@pytest.fixture
def background():
    with ThreadPoolExecutor() as executor:
        yield executor.submit


def test_a_deploy_answers_with_the_status_and_the_defaults(server, jars):
    app = server.app("web")
    artifact = server.upload(jars["Web"])
    response = app.put(artifact=artifact, port=8080, limits={"disk": "1G"})
    status = response.json
    assert response.status == 201
    assert (status["state"], status["version"], status["exit_code"], status["reason"]) == ("running", 1, None, None)
    assert status["urls"][0] == f"https://web.localhost:{server.ports['https']}/"
    assert all(status["usage"][name] > 0 for name in ("memory_bytes", "cpu_seconds", "threads", "open_files"))
    assert status["spec"] == {
        "artifact": artifact,
        "classpath": [],
        "args": [],
        "java_options": [],
        "env": {},
        "port": 8080,
        "hosts": ["web.localhost"],
        "strategy": "overlap",
        "restart": "on-failure",
        "start_timeout": 60,
        "stop_timeout": 10,
        "limits": {"memory": "256M", "disk": "1G"},
    }
    assert app.get() == "one"


def test_the_isolate_sees_its_spec_and_nothing_of_the_server(server, jars, tmp_path):
    library = server.upload(write_jar(tmp_path / "library.jar", {"extra.txt": b""}))
    app = server.deploy(
        "web",
        jars["Job"],
        main_class="Web",
        classpath=[library],
        args=["a b", "", "-é"],
        java_options=["-Dcolour=blue"],
        env={"NAME": "x=y"},
        port=8080,
    )
    assert app.get("/arguments") == "a b||-é"
    assert app.get("/property?colour") == "blue"
    assert app.get("/class?extra.txt") == "true"
    assert "NAME=x=y" in app.get("/environment")
    assert "SERVER_SECRET" not in app.get("/environment")
    assert app.get("/property?user.dir") == str(app.data)
    assert app.get("/property?java.io.tmpdir").startswith(str(server.state / "tmp"))


def test_only_what_the_isolate_sees_causes_a_reload(web):
    identity = web.get("/identity")
    spec = web.status()["spec"]
    assert web.put(**spec).status == 200
    assert web.put(**{**spec, "limits": {"memory": "128M"}, "restart": "never"}).json["version"] == 1
    assert web.patch(limits={"cpu": 1.5}).json["spec"]["limits"] == {"memory": "128M", "cpu": 1.5}
    assert web.patch(limits={"memory": None, "cpu": None}).json["spec"]["limits"] == {"memory": "256M"}
    assert web.get("/identity") == identity
    assert web.patch(env={"VERSION": "two"}).json["version"] == 2
    assert web.get() == "two"
    assert "memroy" in web.patch(limits={"memroy": None}).problem(400)


@pytest.mark.parametrize("strategy", ["overlap", "recreate"])
def test_a_reload_loses_no_request(web, strategy):
    with load(web) as answers:
        for version in ("two", "three"):
            web.patch(env={"VERSION": version}, strategy=strategy).ok()
            assert web.get() == version
    assert {"one", "two"} <= set(answers) <= {"one", "two", "three"}


def test_a_running_request_finishes_on_the_old_version_before_its_hooks(web, background):
    web.patch(stop_timeout=120).ok()
    held = background(web.get, "/hold")
    eventually(lambda: "holding" in web.logs())
    web.patch(env={"VERSION": "two"}).ok()
    assert web.get() == "two"
    (web.data / "release").touch()
    assert held.result() == "one"
    eventually(lambda: "hook one" in web.logs())
    assert web.logs().index("released") < web.logs().index("hook one")


def test_recreate_suits_an_app_that_locks_its_files(server, jars):
    app = server.deploy("web", jars["Web"], port=8080, env={"LOCK": ""})
    assert "the data is locked" in app.patch(env={"VERSION": "two"}).problem(422)
    app.patch(env={"VERSION": "two"}, strategy="recreate").ok()
    with load(app) as answers:
        assert "told to crash" in app.patch(env={"VERSION": "three", "CRASH": ""}).problem(422)
        assert (app.status()["state"], app.status()["version"]) == ("running", 2)
    assert set(answers) == {"two"}


def test_a_version_that_never_gets_ready_leaves_the_old_one_serving(server, web, classes, tmp_path):
    def jar(entries, main_class="Web"):
        return {"artifact": server.upload(write_jar(tmp_path / "bad.jar", entries, main_class))}

    good = classes["Web.class"]
    cases = [
        ({"env": {"CRASH": ""}}, "IllegalStateException: told to crash"),
        ({"main_class": "Missing"}, "Missing"),
        ({"java_options": ["--bogus"]}, "--bogus"),
        (jar(classes, None), "no main manifest attribute"),
        (jar({"Web.class": good[:200]}), "ClassFormatError"),
        (jar({"Web.class": b"not a class"}), "ClassFormatError"),
        (jar({"Web.class": good[:7] + b"\x63" + good[8:]}), "UnsupportedClassVersionError"),
        ({"main_class": "Job", "args": ["byte", "255"]}, "ended before it listened on port 8080"),
        ({"env": {"AWAIT": "never"}, "start_timeout": 1}, "nothing listened on port 8080"),
    ]
    before = (web.get("/identity"), web.status()["spec"])
    with load(web, pause=0.01) as answers:
        for change, words in cases:
            assert words in web.patch(**change).problem(422)
    assert set(answers) == {"one"}
    assert (web.get("/identity"), web.status()["spec"]) == before
    assert web.status()["version"] == 1


def test_a_failed_first_deploy_leaves_nothing(server, jars):
    app = server.app("web")
    app.put(artifact=server.upload(jars["Web"]), port=8080, env={"CRASH": ""}).problem(422)
    server.api("GET", app.path).problem(404)
    app.request().problem(404)
    assert not app.data.parent.exists()
    assert [path.name for path in (server.state / "tmp").iterdir()] == ["failed"]
    assert "starting" in app.logs()


def test_the_health_path_gates_a_deploy(server, jars):
    app = server.deploy("web", jars["Web"], port=8080, health={"path": "/health"})
    assert app.get("/health") == "4"
    assert "/health answered 503" in app.patch(env={"SICK": ""}, start_timeout=8).problem(422)


def test_a_host_belongs_to_one_app(server, web, jars):
    web.patch(hosts=["Shop.Example.com"]).ok()
    assert server.front("shop.example.com").text == "one"
    web.request().problem(404)
    other = server.app("other")
    spec = {"artifact": server.upload(jars["Job"]), "hosts": ["free.example.com", "shop.example.com"]}
    assert "belongs to default/web" in other.put(**spec).problem(409)
    web.patch(hosts=["free.example.com"]).ok()
    web.delete().ok()
    other.put(**spec).ok()


def test_stop_start_and_restart(web):
    identity = web.get("/identity")
    stopped = web.post("stop").ok().json
    assert (stopped["state"], stopped["usage"]["threads"]) == ("stopped", 0)
    assert "operator" in stopped["reason"]
    assert "hook one" in web.logs()
    assert "stopped" in web.request().problem(503)
    assert web.post("stop").ok().json["state"] == web.wait_for_exit()["state"] == "stopped"
    assert web.patch(env={"VERSION": "two"}).ok().json["state"] == "stopped"

    assert web.post("start").ok().json["state"] == "running"
    started = web.get("/identity")
    web.post("start").ok()
    assert (web.get(), web.get("/identity")) == ("two", started)
    assert web.post("restart").ok().json["version"] == 2
    assert web.get("/identity") not in (identity, started)


def test_what_outlasts_the_stop_timeout_is_killed(server, jars, background):
    app = server.deploy("web", jars["Web"], port=8080, env={"HANG_IN_HOOK": ""}, stop_timeout=1)
    status = app.post("stop").ok().json
    assert status["exit_code"] == 137
    assert "stop_timeout" in status["reason"]
    app.post("start").ok()
    held = background(app.request, "/hold")
    eventually(lambda: "holding" in app.logs())
    app.delete().ok()
    held.result().problem(502)


def test_a_starting_app_holds_requests_and_can_be_removed(server, jars, background):
    app = server.app("web")
    deploy = background(app.put, artifact=server.upload(jars["Web"]), port=8080, env={"AWAIT": "go"})
    eventually(lambda: "starting one" in server.api("GET", app.path + "/logs").text)
    assert app.status()["state"] == "starting"
    held = background(app.get)
    (app.data / "go").touch()
    assert (held.result(), deploy.result().status) == ("one", 201)

    deploy = background(app.patch, env={"VERSION": "two", "AWAIT": "never"})
    eventually(lambda: "starting two" in app.logs())
    app.delete().ok()
    assert "given up" in deploy.result().problem(409)


def test_changes_at_once_take_turns(web, background):
    patches = [background(web.patch, env={name: "set"}) for name in "ABC"]
    assert sorted(patch.result().ok().json["version"] for patch in patches) == [2, 3, 4]
    assert "A=set, B=set, C=set" in web.get("/environment")


def test_history_and_rollback(tmp_path, jars):
    with Server(tmp_path / "state", "[limits]\nversions = 3") as server:
        app = server.deploy("web", jars["Web"], port=8080)
        assert "no earlier version" in app.post("rollback").problem(409)
        app.patch(env={"VERSION": "two"}).ok()
        app.patch(env={"VERSION": "three"}).ok()
        assert (app.post("rollback").ok().json["version"], app.get()) == (4, "two")
        assert (app.post("rollback", version=3).ok().json["version"], app.get()) == (5, "three")
        assert "3 to 5" in app.post("rollback", version=1).problem(404)
        app.post("rollback", versoin=3).problem(400)
        versions = server.api("GET", app.path + "/versions").json["versions"]
        assert [(each["version"], each["current"]) for each in versions] == [(3, False), (4, False), (5, True)]


def test_data_outlives_reloads_and_removal_unless_purged(server, web, jars):
    web.get("/write?kept")
    web.post("restart").ok()
    assert web.get("/read") == "kept"
    web.delete().ok()
    server.api("GET", web.path).problem(404)
    server.deploy("web", jars["Web"], port=8080)
    assert (web.get("/read"), web.status()["version"], web.logs()) == ("kept", 1, "starting one\n")
    (web.data / "link").symlink_to(server.state / "tls")
    web.delete().ok()
    web.delete(purge=True).ok()
    assert not web.data.parent.exists()
    assert (server.state / "tls/cert.pem").exists()


def test_a_job_runs_to_its_end_and_again_when_deployed_again(server, jars):
    for runs in (1, 2):
        app = server.deploy("job", jars["Job"], args=["out", "hello", "err", "wörld", "input", "read "])
        status = app.wait_for_exit()
        assert (status["state"], status["exit_code"], status["will_restart"]) == ("exited", 0, False)
        assert app.logs() == "hello\nwörld\nread -1\n" * runs
    assert "no port" in app.request().problem(503)


@pytest.mark.parametrize(
    ("policy", "code", "restarts"), [("on-failure", 3, True), ("always", 0, True), ("never", 3, False)]
)
def test_restart_policies(server, jars, policy, code, restarts):
    app = server.deploy("job", jars["Job"], args=["out", "run", "exit", str(code)], restart=policy)
    status = app.wait_for_exit()
    assert (status["state"], status["exit_code"]) == ("failed" if code else "exited", code)
    assert status["reason"]
    assert status["will_restart"] == restarts
    if restarts:
        eventually(lambda: app.logs().count("run") >= 3)
        assert app.status()["restarts"] >= 2
        assert not app.post("stop").ok().json["will_restart"]


def test_a_crashed_service_comes_back(web):
    identity = web.get("/identity")
    assert web.request("/exit?9", method="POST").status == 502
    eventually(lambda: web.request().status == 200)
    assert web.get("/identity") != identity
    assert web.status()["restarts"] == 1


def test_a_replacement_with_no_port_must_last_a_second(server, jars):
    app = server.deploy("job", jars["Job"], args=["await", "never"])
    assert "must last" in app.patch(args=["exit", "0"]).problem(422)
    assert app.patch(args=["await", "other"]).ok().json["version"] == 2


def test_lists(server, jars):
    for name, tenant in [("b", "default"), ("a", "team"), ("a", "default")]:
        server.deploy(name, jars["Job"], tenant)
    for path, names in [("/v1/apps", ["default/a", "default/b", "team/a"]), ("/v1/tenants/team/apps", ["team/a"])]:
        assert [f"{app['tenant']}/{app['name']}" for app in server.api("GET", path).json["apps"]] == names
