"""Faults in apps, kills of the server at any moment, a full disk, and backups."""

import contextlib
import itertools
import random
import resource
import subprocess
import threading
from http.client import HTTPException
from pathlib import Path

import pytest
from harness import PATIENCE, Server, build_jar, write_jar

SOURCES = Path(__file__).parent / "faults"


@pytest.fixture(scope="module")
def faulty_jar(tmp_path_factory):
    return build_jar(tmp_path_factory.mktemp("faulty") / "faulty.jar", [SOURCES / "Faulty.java"], "Faulty")


def deploy_faulty(server, jar, kind, **spec):
    server.permit("trusted", ["native", "internals"])
    data = server.app("faulty", "trusted").data
    data.mkdir(parents=True)
    subprocess.run(["cc", "-shared", "-fPIC", "-o", data / "libfaulty.so", SOURCES / "faulty.c"], check=True)
    app = server.deploy("faulty", jar, "trusted", args=[kind], **spec)
    (data / "go").touch()
    return app


@pytest.mark.parametrize("kind", ["null", "divide", "recursion", "downcall", "unsafe", "compiled-unsafe"])
def test_a_fault_ends_only_its_app(server, web, faulty_jar, kind):
    identity = web.get("/identity")
    app = deploy_faulty(server, faulty_jar, kind, restart="never")
    status = app.wait_for_exit()
    code, name = (136, "SIGFPE") if kind == "divide" else (139, "SIGSEGV")
    assert (status["state"], status["exit_code"]) == ("failed", code)
    assert f"crashed with {name}" in status["reason"]
    assert "went on" not in app.logs()
    assert web.get("/identity") == identity


def test_an_app_that_keeps_crashing_the_server_is_named_and_held_back(tmp_path, jars, faulty_jar):
    server = Server(tmp_path / "state", prepare=lambda: resource.setrlimit(resource.RLIMIT_CORE, (0, 0))).start()
    web = server.deploy("web", jars["Web"], port=80)
    app = deploy_faulty(server, faulty_jar, "abort")
    server.process.wait(PATIENCE)
    [report] = (server.state / "crashes").glob("*.trusted.faulty.txt")
    assert all(words in report.read_text() for words in ("the app trusted/faulty", "SIGABRT", "at Faulty.main"))
    with contextlib.suppress(AssertionError, HTTPException):
        server.start()
    server.process.wait(PATIENCE)
    for _ in range(2):
        with server:
            assert web.get() == "one"
            status = app.wait_for_exit()
            assert (status["state"], status["will_restart"]) == ("failed", False)
            assert "is held back" in status["reason"]
    (app.data / "go").unlink()
    with server:
        assert app.post("start").json["state"] == "running"


def test_what_was_acknowledged_outlasts_a_kill_at_any_moment(tmp_path, classes):
    server, chance, numbers = Server(tmp_path / "state"), random.Random(4), itertools.count()
    acknowledged = {}  # from an app to its number and whether it runs; it has none while a change is under way

    def change_until_killed():
        with contextlib.suppress(OSError, HTTPException):
            for number in numbers:
                name = f"app-{number % 3}"
                acknowledged.pop(name, None)
                jar = write_jar(tmp_path / "app.jar", {**classes, str(number): b""}, "Web")
                app = server.deploy(name, jar, port=80)
                if number % 4 == 0:
                    app.post("stop").ok()
                acknowledged[name] = (number, number % 4 != 0)

    for _ in range(8):
        server.start()
        for name, (number, runs) in acknowledged.items():
            app = server.app(name)
            assert app.get(f"/class?{number}") == "true" if runs else app.status()["state"] == "stopped"
        killer = threading.Timer(chance.uniform(0.05, 0.4), server.kill)
        killer.start()
        change_until_killed()
        killer.join()
    assert acknowledged


def test_a_change_that_cannot_be_written_is_refused_and_the_rest_goes_on(tmp_path, jars, classes):
    with Server(tmp_path / "state") as server:
        web = server.deploy("web", jars["Web"], port=80)
        unlimited = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (1, unlimited[1]))
        assert server.api("POST", "/v1/artifacts", jars["Job"].read_bytes()).status >= 500
        assert web.patch(env={"A": "b"}).status >= 500
        assert (web.get("/print?lost"), web.status()["version"]) == ("one", 1)
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, unlimited)
        assert web.patch(env={"A": "c"}).json["version"] == 2
        server.kill()
        server.start()
        assert "A=c" in web.get("/environment")


def test_a_server_starts_from_a_backup_of_a_running_one(server, jars, tmp_path):
    server.api("PUT", "/v1/tenants/default/secrets/key", b"hidden").ok()
    server.deploy("web", jars["Web"], port=80, env={"KEY": {"secret": "key"}})
    assert server.client("backup", tmp_path / "copy").returncode == 0
    assert "exists" in server.client("backup", tmp_path / "copy").stderr
    with Server(tmp_path / "copy") as copy:
        assert copy.token == server.token
        assert "KEY=hidden" in copy.app("web").get("/environment")
