"""A kill ends an app whatever it is doing, and takes its child processes along. tests/bench/kill.py times it."""

import contextlib
from pathlib import Path

import pytest
from harness import Server, eventually
from stubborn import WAYS, resisting, server_with_silent_resolver


@pytest.fixture(scope="module")
def module_server(tmp_path_factory):
    with server_with_silent_resolver(tmp_path_factory.mktemp("kill")) as running:
        yield running


@pytest.mark.parametrize("way", WAYS)
def test_a_kill_ends_it_and_runs_none_of_its_code(server, limits_jar, way):
    with resisting(server, limits_jar, way, stop_timeout=0.05) as app:
        status = app.post("stop").ok().json
        assert (status["state"], status["exit_code"]) == ("stopped", 137)
        assert "escaped" not in app.logs()
    tenant = server.api("GET", "/v1/tenants/default").json
    assert tenant["zombies"] == 0
    assert [tenant["usage"][name] for name in ("memory_bytes", "threads", "open_files", "disk_bytes")] == [0] * 4


def is_running(pid):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    return False


def start_family(server, jar, mechanism):
    """A child, a grandchild, and one that has tried to leave for a session of its own."""
    script = "echo $$; sleep 999 & echo $!; setsid sh -c 'trap \"\" TERM HUP; echo $$; exec sleep 999' & wait"
    server.permit("parents", ["exec"])
    options = [f"-Djdk.lang.Process.launchMechanism={mechanism}"]
    app = server.deploy("parent", jar, "parents", args=["shell", script, "await", "end"], java_options=options)
    eventually(lambda: len(app.logs().split()) == 3)
    family = app.logs().split()
    assert all(map(is_running, family))
    return app, family


@pytest.mark.parametrize("mechanism", ["POSIX_SPAWN", "FORK"])
def test_child_processes_end_with_their_app(server, jars, mechanism):
    app, family = start_family(server, jars["Job"], mechanism)
    (app.data / "end").touch()
    assert app.wait_for_exit()["state"] == "exited"
    eventually(lambda: not any(map(is_running, family)))


def test_a_program_is_looked_for_on_the_apps_own_path(server, jars):
    server.permit("parents", ["exec"])
    steps = ["shell", "echo first", "await", "go", "shell", "echo second", "await", "end"]
    app = server.deploy("finder", jars["Job"], "parents", args=steps)
    eventually(lambda: "first" in app.logs())
    for tenant in ("default", "parents"):
        spec = {"args": ["shell", "true"], "env": {"PATH": "/nowhere"}, "restart": "never"}
        assert server.deploy("lost", jars["Job"], tenant, **spec).wait_for_exit()["exit_code"] == 1
    (app.data / "go").touch()
    eventually(lambda: "second" in app.logs())


def test_child_processes_end_with_the_server(tmp_path, jars):
    server = Server(tmp_path / "state").start()
    try:
        _, family = start_family(server, jars["Job"], "POSIX_SPAWN")
    finally:
        server.kill()
    eventually(lambda: not any(map(is_running, family)))
