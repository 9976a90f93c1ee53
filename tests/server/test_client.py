"""The client's commands."""

import json
import os
import re
import socket
import subprocess

import pytest
from harness import PATIENCE, Server, sunda_program, write_jar


def sunda(*arguments, **environment):
    line = [sunda_program(), *arguments]
    return subprocess.run(line, capture_output=True, text=True, env=environment, timeout=PATIENCE, check=False)


def succeed(server, *arguments):
    result = server.client(*arguments)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_every_command_has_help():
    commands = re.findall(r"^  ([a-z]+(?: [a-z]+)?)  ", sunda("--help").stdout, re.MULTILINE)
    assert {"serve", "deploy", "ps", "logs", "limit", "stop", "start", "restart", "rollback", "rm"} < set(commands)
    for command in set(commands) - {"run"}:
        assert f"Usage: sunda {command} " in sunda(*command.split(), "--help").stdout
    assert sunda("help", "deploy").stdout == sunda("deploy", "-h").stdout
    assert re.fullmatch(r"sunda [\d.]+\n", sunda("--version").stdout)


def test_a_repeated_deploy_keeps_what_it_does_not_name(server, jars, tmp_path):
    library = write_jar(tmp_path / "library.jar", {"extra.txt": b""})
    options = "--port 8080 --memory 128M --cpu 1.5 --env A=1=2 -e B=2 --java-option -Da=b --health /health"
    printed = succeed(server, "deploy", "web", jars["Web"], *options.split(), "--classpath", library, "--", "-x", "--")
    assert f"https://web.localhost:{server.ports['https']}/" in printed
    app = server.app("web")
    assert (app.get("/arguments"), app.get("/class?extra.txt")) == ("-x|--", "true")
    spec = app.status()["spec"]
    assert (spec["env"], spec["limits"]) == ({"A": "1=2", "B": "2"}, {"memory": "128M", "cpu": "1.5"})

    succeed(server, "deploy", "web", jars["Web"], "--env", "VERSION=two", "--unset-env", "B")
    assert app.status()["spec"] == {**spec, "env": {"A": "1=2", "VERSION": "two"}}
    succeed(server, "deploy", "web", "--cpu", "none", "--classpath", "none", "--")
    assert (app.get("/arguments"), app.get("/class?extra.txt"), app.get()) == ("", "false", "two")
    assert app.status()["spec"]["limits"] == {"memory": "128M"}


def test_the_life_of_an_app(server, jars):
    def run(command, *arguments):
        return succeed(server, command, "web", "--tenant", "team", *arguments)

    app = server.app("web", "team")
    run("deploy", jars["Web"], "--port", "8080")
    run("deploy", "--env", "VERSION=two")
    assert re.search(r"^team +web +running +2 +\S+/256M ", succeed(server, "ps"), re.MULTILINE)
    assert "web" not in succeed(server, "ps", "--tenant", "default")
    assert "2 (current)" in run("history")
    assert "version 3" in run("rollback")
    assert (app.get(), "version 4" in run("rollback", "2"), app.get()) == ("one", True, "two")
    assert run("limit", "--memory", "200M", "--threads", "99").split()[5:] == ["200M", "-", "99", "-", "-"]
    assert json.loads(run("status", "--json"))["spec"]["limits"] == {"memory": "200M", "threads": 99}
    assert "web.team.localhost" in run("status")
    assert "stopped" in run("stop")
    assert run("logs") == app.logs()
    assert run("logs", "-n", "1") == "hook two\n"
    assert "running" in run("start")
    assert "running" in run("restart")
    app.get("/write?note")
    assert "removed" in run("rm", "--purge")
    assert not app.data.exists()


def test_logs_follow_and_wait(server, jars):
    steps = ["out", "first", "await", "go", "out", "last", "exit", "7"]
    succeed(server, "deploy", "job", jars["Job"], "--restart", "never", "--", *steps)
    with subprocess.Popen(server.client_command("logs", "-f", "job"), stdout=subprocess.PIPE, text=True) as follower:
        assert follower.stdout.readline() == "first\n"
        (server.app("job").data / "go").touch()
        assert (follower.stdout.read(), follower.wait()) == ("last\n", 0)
    assert server.client("wait", "job").returncode == 7


def test_the_environment_names_the_server(server, tmp_path):
    named = {"SUNDA_URL": server.url, "SUNDA_TOKEN": server.token, "SUNDA_CACERT": str(server.state / "tls/cert.pem")}
    assert sunda("ps", "--json", **named).stdout == server.api("GET", "/v1/apps").text
    assert sunda("--state", server.state, "ps").returncode == 0
    assert sunda("ps", **{**named, "SUNDA_URL": f"https://localhost:{server.ports['admin']}/"}).returncode == 0
    with Server(tmp_path / "other") as other, socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        for change, code, words in [
            ({"SUNDA_TOKEN": "wrong"}, 1, "token"),
            ({"SUNDA_TOKEN": ""}, 2, "--state DIR"),
            ({"SUNDA_URL": server.url.replace("https", "http")}, 2, "https://HOST:PORT"),
            ({"SUNDA_URL": other.url}, 3, "not trusted"),
            ({"SUNDA_URL": f"https://127.0.0.1:{unused.getsockname()[1]}"}, 3, "is the server running?"),
        ]:
            result = sunda("ps", **{**named, **change})
            assert (result.returncode, words in result.stderr) == (code, True), result.stderr


@pytest.mark.parametrize(
    ("line", "code", "words"),
    [
        ("fly", 2, "not a command"),
        ("stop", 2, "name the app"),
        ("stop a b", 2, 'unexpected "b"'),
        ("stop a/../b", 2, "not a name"),
        ("stop a --purge", 2, "--purge is not an option"),
        ("stop a", 1, 'no app "a"'),
        ("logs a", 1, 'no app "a"'),
        ("logs a --tail x", 1, "a number of lines"),
        ("deploy a", 2, "name its JAR"),
        ("deploy a missing.jar", 2, "missing.jar: No such file"),
        ("deploy a SOURCE", 1, "test_client.py: the upload is not a JAR"),
        ("deploy a JAR --port", 2, "--port needs a value"),
        ("deploy a JAR --port http", 2, "--port takes N"),
        ("deploy a JAR --env A", 2, "NAME=VALUE"),
        ("deploy a JAR --memory 64", 1, 'such as "64M"'),
        ("deploy a JAR --port 8080 --env CRASH=", 1, "told to crash"),
    ],
)
def test_a_failure_is_explained(server, jars, line, code, words):
    result = server.client(*[{"JAR": jars["Web"], "SOURCE": __file__}.get(word, word) for word in line.split()])
    assert (result.returncode, result.stdout) == (code, "")
    assert words in result.stderr


def test_exec_streams_a_jobs_output_and_gives_its_code(server, jars):
    result = server.client("exec", jars["Job"], "--", "out", "first", "err", "second", "exit", "7")
    assert (result.returncode, result.stdout) == (7, "first\nsecond\n")
    assert server.api("GET", "/v1/apps").json["apps"] == []


def test_exec_borrows_an_apps_code_and_an_interrupt_stops_it(server, web):
    command = server.client_command("exec", "web", "--main-class", "Job", "--", "out", "begun", "await", "never")
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as job:
        assert job.stdout.readline() == "begun\n"
        job.terminate()
        assert job.wait(PATIENCE) == 130
    assert [app["name"] for app in server.api("GET", "/v1/apps").json["apps"]] == ["web"]


def test_a_team_gets_a_tenant_a_token_and_secrets(server, jars, tmp_path):
    succeed(server, "tenant", "set", "team", "--memory", "1G", "--outbound", "deny 10.0.0.0/8")
    assert re.search(r"team +0B/1G +2 .* deny 10.0.0.0/8", succeed(server, "tenant", "set", "team", "--cpu", "2"))
    token = succeed(server, "token", "create", "ci", "-t", "team").strip()
    team = {"SUNDA_URL": server.url, "SUNDA_TOKEN": token, "SUNDA_CACERT": server.state / "tls/cert.pem"}
    (tmp_path / "value").write_text("hidden")
    assert sunda("secret", "set", "key", tmp_path / "value", **team).returncode == 0
    options = ["--port", "80", "--secret-env", "KEY=key", "--file", f"plain={tmp_path}/value"]
    assert "team/web: version 1" in sunda("deploy", "web", jars["Web"], *options, **team).stdout
    app = server.app("web", "team")
    assert ("KEY=hidden" in app.get("/environment"), app.get("/file?plain")) == (True, "hidden")
    assert re.search(r"ci +127.0.0.1 +201 +PUT +/v1/tenants/team/apps/web", sunda("audit", **team).stdout)
    succeed(server, "token", "revoke", re.search(r"^(\w+) +ci ", succeed(server, "token", "ls"), re.M)[1])
    assert sunda("ps", **team).returncode == 1


def test_two_deploys_at_once_keep_both_changes(server, web):
    clients = [subprocess.Popen(server.client_command("deploy", "web", "-e", f"{name}=1")) for name in "ABC"]
    assert [client.wait(PATIENCE) for client in clients] == [0, 0, 0]
    assert web.status()["spec"]["env"] == {"A": "1", "B": "1", "C": "1"}


def test_an_upload_shows_progress_on_a_terminal(server, jars):
    reader, terminal = os.openpty()
    subprocess.run(server.client_command("exec", jars["Job"]), stderr=terminal, check=True)
    assert b"Job.jar [########################] 100%" in os.read(reader, 4096)


def test_completion_offers_commands_options_and_apps(server, web):
    def offers(*words):
        script = (
            'source <("$0" completion bash); COMP_WORDS=(sunda "$@") COMP_CWORD=$#; _sunda "$0"; echo ${COMPREPLY[@]}'
        )
        return subprocess.check_output(["bash", "-c", script, sunda_program(), *words], text=True).split()

    assert offers("to") == ["top", "token"]
    assert offers("token", "r") == ["revoke", "rotate"]
    assert offers("logs", "web", "--t") == ["--tail", "--timestamps", "--tenant"]
    assert offers("logs", "--state", server.state, "w") == ["web"]
