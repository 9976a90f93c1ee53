"""The server as a process: its settings, its state directory, and how it stops."""

import contextlib
import signal
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import PATIENCE, Server, eventually, sunda_program

DEFAULT_CONFIG = Path(__file__).parents[2] / "conf/sunda.conf"
FREE_PORTS = ("--admin", "127.0.0.1:0", "--https", "off")


def serve(*arguments):
    line = [sunda_program(), "serve", *arguments]
    return subprocess.run(line, capture_output=True, text=True, timeout=PATIENCE, check=False)


@pytest.mark.parametrize("end", [Server.stop, Server.kill])
def test_what_was_acknowledged_is_there_after_a_restart(tmp_path, jars, end):
    server = Server(tmp_path / "state").start()
    try:
        server.api("PUT", "/v1/tenants/team", {"limits": {"cpu": 2}}).ok()
        web = server.deploy("web", jars["Web"], "team", port=8080, hosts=["moved.localhost"])
        web.patch(env={"VERSION": "two"}, hosts=None).ok()
        web.get("/write?kept")
        stopped = server.deploy("stopped", jars["Web"], port=8080, hosts=["moved.localhost"])
        stopped.post("stop").ok()
        job = server.deploy("job", jars["Job"], args=["out", "once", "exit", "4"], restart="never")
        job.wait_for_exit()
        server.deploy("removed", jars["Job"]).delete().ok()
        unused = server.upload(jars["Raw"])
        web.patch(env={"CRASH": ""}).problem(422)
        spec = web.patch(limits={"memory": "200M"}).ok().json["spec"]
        credentials = (server.token, (server.state / "tls/cert.pem").read_bytes())
    finally:
        end(server)

    with server:
        assert (server.token, (server.state / "tls/cert.pem").read_bytes()) == credentials
        assert (web.get(), web.get("/read"), web.status()["spec"]) == ("two", "kept", spec)
        apps = server.api("GET", "/v1/apps").json["apps"]
        assert [(app["name"], app["state"], app["version"]) for app in apps] == [
            ("job", "failed", 1),
            ("stopped", "stopped", 1),
            ("web", "running", 2),
        ]
        assert (job.status()["exit_code"], job.logs()) == (4, "once\n")
        assert server.api("GET", "/v1/tenants/team").json["limits"] == {"cpu": 2}
        assert server.api("GET", f"/v1/artifacts/{unused}").body == jars["Raw"].read_bytes()
        web.post("rollback").problem(409)
        stopped.delete().ok()
        web.post("rollback").ok()
        assert server.front("moved.localhost").text == "one"


def test_sigterm_lets_requests_finish_and_hooks_run(tmp_path, jars):
    with Server(tmp_path / "state") as server, ThreadPoolExecutor() as executor:
        app = server.deploy("web", jars["Web"], port=8080, stop_timeout=120)
        held = executor.submit(app.get, "/hold")
        deploy = executor.submit(app.patch, env={"VERSION": "two", "AWAIT": "never"})
        eventually(lambda: "holding" in app.logs() and "starting two" in app.logs())
        with server.socket("http") as idle:
            eventually(lambda: 'listener="http"} 1' in server.api("GET", "/metrics").text)
            server.process.send_signal(signal.SIGTERM)
            assert idle.recv(1) == b""
        assert "stopping" in deploy.result().problem(503)
        (app.data / "release").touch()
        assert held.result() == "one"
        assert server.process.wait(PATIENCE) == 0
    lines = (app.data.parent / "logs/output.log").read_text().splitlines()
    assert [line.partition(" ")[2] for line in lines[-2:]] == ["released", "hook one"]


def test_a_second_signal_does_not_wait(tmp_path, jars):
    server = Server(tmp_path / "state").start()
    try:
        server.deploy("web", jars["Web"], port=8080, env={"HANG_IN_HOOK": ""}, stop_timeout=3600)
        server.process.send_signal(signal.SIGINT)
        eventually(lambda: "stopping" in server.log)
    finally:
        assert server.stop() == 1


def test_a_state_directory_and_a_port_serve_one_server(server, tmp_path):
    second = serve("--state", server.state, *FREE_PORTS)
    assert (second.returncode, "another server" in second.stderr) == (1, True)
    second = serve("--state", tmp_path, *FREE_PORTS, "--http", f"127.0.0.1:{server.ports['http']}")
    assert (second.returncode, "Address already in use" in second.stderr) == (1, True)
    server.api("GET", "/v1/apps").ok()


def test_state_of_another_format_is_left_alone(tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / "state.db")) as database:
        database.execute("PRAGMA user_version = 99")
    before = (tmp_path / "state.db").read_bytes()
    assert "has format 99" in serve("--state", tmp_path, *FREE_PORTS).stderr
    assert (tmp_path / "state.db").read_bytes() == before


def test_the_annotated_file_holds_the_defaults():
    defaults = serve("--check").stdout
    assert serve("--check", "--config", DEFAULT_CONFIG).stdout == defaults
    names = [line.split()[0] for line in DEFAULT_CONFIG.read_text().splitlines() if line and line[0] != "#"]
    assert names == [line.split()[0] for line in defaults.splitlines()]


@pytest.mark.parametrize(
    "text",
    [
        "[limits]\nversions = 3\nlog_size = 1M\n",
        "\ufeff[limits]\r\nversions=3\r\nlog_size: '1024 KiB'",
        "[LIMITS] ; why\n\tVersions = 3 # why\n    log_size = 1mb\n#" + "long " * 100,
    ],
)
def test_a_file_is_read_as_people_write_it(tmp_path, text):
    (tmp_path / "conf").write_bytes(text.encode())
    printed = serve("--check", "--config", tmp_path / "conf").stdout
    assert "versions = 3\n" in printed
    assert "log_size = 1048576\n" in printed


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[limits]\n\nlog_szie = 1M", 'conf:3: there is no setting "log_szie" in [limits]'),
        ("# comment\r[limits]\rversions = 3", "conf:1: a line ends with CR alone"),
        ("versions = 3", "conf:1: there is no setting"),
        ("[limits]\nlog_size = lots", 'conf:2: log_size is "lots"; it must be a size'),
        ("[limits]\nversions = 3\nversions = 4", "conf:3: versions is already set on line 2"),
        ("[listen]\nadmin = off", "conf:2: admin"),
        ("[listen]\nnonsense\nadmin = off", "conf:2: expected"),
    ],
)
def test_a_bad_file_is_refused_with_its_line(tmp_path, text, words):
    (tmp_path / "conf").write_text(text)
    result = serve("--check", "--config", tmp_path / "conf")
    assert result.returncode == 2
    assert words in result.stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [((), "--state DIR"), (("--sate", "x"), "--sate"), (("--check", "--admin", "9443"), "IP:PORT")],
)
def test_bad_arguments(arguments, words):
    result = serve(*arguments)
    assert result.returncode == 2
    assert words in result.stderr
