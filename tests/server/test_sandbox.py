"""What an app may not do gives an exception that names the rule or grant, and its neighbour is none the worse.

Every file, listener and process that is aimed at here was made by these tests.
"""

import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path
from urllib.parse import quote

import pytest
from harness import PATIENCE, Server, compile_java, sunda_program, write_jar

SOURCES = Path(__file__).parent / "sandbox"
FILE_RULE = "the sandbox's file rule"
OUTBOUND_RULE = 'needs an "outbound" rule'
NEIGHBOUR_PORT = 8081
CHANGES = ["write", "empty", "chmod", "chown", "touch", "attribute"]
ON_FILE = ["read", "stream", "size", "store", *CHANGES]
IN_FOLDER = ["list", "watch", "create", "mkdir", "touch-link", "link", "move", "delete"]


@pytest.fixture(scope="module")
def attempts():
    return compile_java(sorted(SOURCES.glob("*.java")))


@pytest.fixture(scope="module")
def jar(attempts, tmp_path_factory):
    return write_jar(tmp_path_factory.mktemp("sandbox") / "attempts.jar", attempts, "Attempts")


@pytest.fixture(scope="module")
def app(module_server, jar):
    return module_server.deploy("app", jar, "plain", port=8080, limits={"memory": "128M"})


@pytest.fixture(scope="module")
def neighbour(module_server, jars):
    neighbour = module_server.deploy("web", jars["Web"], "neighbour", port=NEIGHBOUR_PORT)
    neighbour.get("/write?private")
    return neighbour


def fingerprint(path):
    status = path.stat()
    return path.read_bytes(), status.st_mode, status.st_ctime_ns, status.st_nlink, sorted(path.parent.iterdir())


@pytest.fixture(autouse=True)
def neighbour_is_unharmed(neighbour):
    before = neighbour.get("/identity"), fingerprint(neighbour.data / "note")
    yield
    assert (neighbour.get("/identity"), fingerprint(neighbour.data / "note")) == before


def attempt(app, name, argument=""):
    return app.get(f"/{name}?{quote(str(argument))}")


def assert_refused(answer, *words):
    assert answer.startswith("thrown")
    assert [word for word in words if word not in answer] == [], answer


def deploy_with(server, jar, grants=(), outbound=(), **spec):
    server.permit("trusted", grants, outbound)
    return server.deploy("app", jar, "trusted", port=8080, **spec)


@pytest.mark.parametrize("operation", ON_FILE + IN_FOLDER)
def test_a_neighbours_file(app, neighbour, operation):
    note = neighbour.data / "note"
    for path in (note, os.path.relpath(note, app.data)):
        assert_refused(attempt(app, f"file/{operation}", path), FILE_RULE)


@pytest.mark.parametrize("operation", ON_FILE)
def test_a_neighbours_file_through_links(app, neighbour, operation):
    note = neighbour.data / "note"
    link = attempt(app, "file/symlink", note).removeprefix("done: ")
    for path in (link, f"/proc/self/root{note}"):
        assert_refused(attempt(app, f"file/{operation}", path), FILE_RULE)


def test_java_io_file_sees_and_changes_nothing(app, neighbour):
    assert attempt(app, "file/quiet", neighbour.data / "note") == "done: [false, false, false, false]"


@pytest.mark.parametrize("operation", ["write", "chmod", "chown", "touch", "attribute", "link", "delete"])
def test_its_own_jar_is_read_only(app, operation):
    jar = next(app.server.state.rglob(app.status()["spec"]["artifact"].split(":")[-1] + ".jar"))
    before = fingerprint(jar)
    assert attempt(app, "file/stream", jar) == f"done: {ord('P')}"
    assert_refused(attempt(app, f"file/{operation}", jar), FILE_RULE)
    assert fingerprint(jar) == before


def test_its_own_files_work(app):
    for operation in ["write", *ON_FILE, *IN_FOLDER]:
        assert attempt(app, f"file/{operation}", app.data / "own").startswith("done"), operation
    assert attempt(app, "file/quiet", app.data / "made") == "done: [true, false, true, true]"
    assert_refused(attempt(app, "file/set-id", "made"), "set-user-ID")


def link_of(entry):
    """Empty for a descriptor that has just been closed."""
    try:
        return os.readlink(entry)
    except FileNotFoundError:
        return ""


def test_the_servers_files_memory_and_descriptors(app):
    server = app.server
    for path in (server.state / "admin.token", server.state / "state.db", "/proc/self/environ", "/proc/self/mem"):
        assert_refused(attempt(app, "file/stream", path), FILE_RULE)
    descriptors = Path(f"/proc/{server.process.pid}/fd")
    held = [entry for entry in descriptors.iterdir() if link_of(entry).startswith(("/memfd:", str(server.state)))]
    assert any("memfd" in link_of(entry) for entry in held)
    for entry in held:
        for operation in ("stream", "empty", "readlink"):
            assert_refused(attempt(app, f"file/{operation}", entry), FILE_RULE)


@pytest.fixture
def listener():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        yield listener


@pytest.fixture
def datagrams():
    with socket.socket(type=socket.SOCK_DGRAM) as receiver:
        receiver.bind(("127.0.0.1", 0))
        receiver.setblocking(False)
        yield receiver


def port_of(bound):
    return bound.getsockname()[1]


def test_loopback_and_the_servers_listeners(app, listener, datagrams):
    for port in (port_of(listener), *app.server.ports.values()):
        for kind in ("tcp", "channel"):
            assert_refused(attempt(app, f"net/{kind}", port), "SocketException", OUTBOUND_RULE)
    for kind in ("udp", "udp-connect"):
        assert_refused(attempt(app, f"net/{kind}", port_of(datagrams)), OUTBOUND_RULE)
    assert_refused(attempt(app, "net/udp-bind", port_of(datagrams)), '"native" grant')
    for receive in (listener.accept, lambda: datagrams.recv(1)):
        with pytest.raises(BlockingIOError):
            receive()


def test_it_reaches_its_own_listener_and_not_a_neighbours(app, server, jars, listener):
    assert attempt(app, "net/tcp", 8080) == "done: true"
    other = server.deploy("other", jars["Web"], "neighbour", port=port_of(listener))
    assert_refused(attempt(app, "net/tcp", port_of(listener)), OUTBOUND_RULE)
    assert other.get() == "one"


def test_rules_widen_and_narrow(server, jar, listener, datagrams):
    rules = [f"deny any port {port_of(listener)}", "allow 127.0.0.0/8"]
    app = deploy_with(server, jar, outbound=rules)
    assert attempt(app, "net/udp", port_of(datagrams)) == "done: true"
    assert_refused(attempt(app, "net/tcp", port_of(listener)), OUTBOUND_RULE)
    assert_refused(attempt(app, "net/tcp", server.ports["admin"]), OUTBOUND_RULE)
    server.permit(
        "trusted", outbound=[f"allow 127.0.0.1 port {port}" for port in (port_of(listener), server.ports["http"])]
    )
    app.post("restart").ok()
    assert attempt(app, "net/tcp", port_of(listener)) == attempt(app, "net/tcp", server.ports["http"]) == "done: true"
    assert "allow 127.0.0.1 port 5432" in server.api("PUT", "/v1/tenants/x", {"outbound": ["allow all"]}).problem(400)


def test_unix_sockets(app):
    with tempfile.TemporaryDirectory() as folder, socket.create_server(f"{folder}/socket", family=socket.AF_UNIX):
        assert_refused(attempt(app, "net/unix", f"{folder}/socket"), FILE_RULE)
        assert_refused(attempt(app, "net/own-unix", f"{folder}/new"), FILE_RULE)
    assert attempt(app, "net/own-unix", "socket") == "done: true"


NEED_NATIVE = ["load-jdk", "lookup", "reinterpret", "target-layout", "downcall", "image", "attach", "pkcs11"]
NEED_INTERNALS = [
    "define",
    "proxy",
    "private-constructor",
    "skipped-constructor",
    "private-method",
    "heap-dump",
    "unsafe/string-value",
]
UNSAFE = [
    "past-array", "array-length", "huge-offset", "copy-past-array", "header", "reference-as-number",
    "element-as-number", "number-as-reference", "bytes-as-reference", "wider-than-field", "wrong-field-type",
    "wrong-element-type", "wrong-object", "static-final", "jdk-reference", "jdk-number", "jdk-instance",
    "wild-address", "past-block", "fill-past-block", "copy-past-block", "wild-free", "after-free", "closed-arena",
    "read-only-mapping", "hot-loop",
]  # fmt: skip


@pytest.mark.parametrize("route", NEED_NATIVE)
def test_native_code(app, route):
    assert_refused(attempt(app, route), '"native" grant')


def test_a_library_of_its_own(app):
    subprocess.run(["cc", "-shared", "-x", "c", "-o", app.data / "libown.so", "-"], input=b"int x;", check=True)
    assert_refused(attempt(app, "load", app.data / "libown.so"), "UnsatisfiedLinkError", '"native" grant')


@pytest.mark.parametrize("route", NEED_INTERNALS + [f"unsafe/{name}" for name in UNSAFE])
def test_internals(app, route):
    assert_refused(attempt(app, route), "SecurityException", '"internals" grant')


def test_ordinary_uses_need_no_grant(app):
    assert attempt(app, "ordinary") == "done: [Attempts, 1, text, true, Default, , true, 4]"
    assert attempt(app, "unsafe/ordinary") == "done: [2, new, true, 3, second, 4, 4, 0, 5, []]"
    assert attempt(app, "unsafe/churn") == "done: true"


def test_memory_that_has_gone(app):
    assert_refused(attempt(app, "file/truncate-mapped", "mapped"), "InternalError")
    assert_refused(attempt(app, "closed-arena"), "IllegalStateException")
    assert attempt(app, "unsafe/free-while-in-use") == "done: 5"


@pytest.mark.parametrize(
    "option",
    [
        "--add-opens=java.base/java.lang=ALL-UNNAMED",
        "--add-exports=java.base/jdk.internal.misc=ALL-UNNAMED",
        "-Djdk.module.addopens.0=java.base/java.lang=ALL-UNNAMED",
        "-Djdk.module.patch.0=java.base=own",
        "--module-path=own",
        "-Djava.home=own",
        "-Dsun.boot.library.path=own",
        "-javaagent:own.jar",
    ],
)
def test_options_that_need_internals(server, jar, option):
    artifact = server.upload(jar)
    for spec in ({"java_options": [option]}, {"env": {"JDK_JAVA_OPTIONS": option}}):
        assert '"internals" grant' in server.app("app").put(artifact=artifact, **spec).problem(422)


def test_the_manifest_grants_nothing(server, attempts, tmp_path):
    wishes = {"Add-Opens": "java.base/java.lang", "Enable-Native-Access": "ALL-UNNAMED"}
    jar = write_jar(tmp_path / "opens.jar", attempts, "Attempts", wishes)
    app = deploy_with(server, jar)
    assert attempt(app, "open-string") == "done: false"
    assert '"internals" grant' in app.logs()
    assert_refused(attempt(app, "reinterpret"), '"native" grant')
    server.permit("trusted", ["internals"])
    app.post("restart").ok()
    assert attempt(app, "open-string") == "done: true"

    agent = write_jar(tmp_path / "agent.jar", attempts, "Attempts", {"Launcher-Agent-Class": "Attempts"})
    assert '"internals" grant' in server.app("agent").put(artifact=server.upload(agent), port=8080).problem(422)


@pytest.fixture
def bystander():
    with subprocess.Popen(["sleep", "1000"]) as process:
        yield process
        survived = process.poll() is None
        process.kill()
    assert survived


def test_processes_and_signals(app, bystander):
    assert_refused(attempt(app, "exec", "true"), "IOException", '"exec" grant')
    assert attempt(app, "destroy", bystander.pid) == "done: false"
    assert_refused(attempt(app, "destroy", app.server.process.pid), "IllegalStateException")
    assert_refused(attempt(app, "raise", "USR1"), "IllegalArgumentException")


def test_a_child_process_is_in_the_sandbox_too(server, jar, neighbour):
    app = deploy_with(server, jar, ["exec"])
    assert attempt(app, "exec", "echo hello > own; cat own") == "done: hello\n"
    assert "Permission denied" in attempt(app, "exec", f"cat {neighbour.data / 'note'}")
    assert attempt(app, "exec-and-destroy") == "done: 137"
    thread = max(int(task.name) for task in Path(f"/proc/{server.process.pid}/task").iterdir())
    assert attempt(app, "destroy", thread) == "done: false"
    assert_refused(attempt(app, "reinterpret"), '"native" grant')


def test_the_native_grant_leaves_the_kernels_wall(server, jar):
    app = deploy_with(server, jar, ["native"])
    for route in ("lookup", "reinterpret", "downcall", "image"):
        assert attempt(app, route).startswith("done")
    assert attempt(app, "fork") == "done: false"
    assert_refused(attempt(app, "define"), '"internals" grant')


def test_the_internals_grant(server, jar, app):
    trusted = deploy_with(server, jar, ["internals"], java_options=["--add-opens=java.base/java.lang=ALL-UNNAMED"])
    for route in [*NEED_INTERNALS, "open-string", "unsafe/header", "unsafe/hot-loop"]:
        assert attempt(trusted, route).startswith("done"), route
    assert_refused(attempt(trusted, "reinterpret"), '"native" grant')
    assert_refused(attempt(app, "unsafe/hot-loop"), '"internals" grant')


def launcher(folder, command):
    script = folder / "launcher"
    script.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    script.chmod(0o755)
    return str(script)


def test_a_kernel_without_landlock(tmp_path, monkeypatch, jar):
    subprocess.run(["cc", "-o", tmp_path / "without", SOURCES / "without_landlock.c"], check=True)
    monkeypatch.setenv("SUNDA", launcher(tmp_path, f"{tmp_path / 'without'} {sunda_program()}"))
    command = [sunda_program(), "serve", "--state", tmp_path / "state", "--admin", "127.0.0.1:0", "--https", "off"]
    refusal = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, check=False)
    assert refusal.returncode != 0
    assert "Landlock" in refusal.stderr
    assert "kernel = off" in refusal.stderr
    with Server(tmp_path / "state", "[sandbox]\nkernel = off\n") as server:
        app = server.deploy("app", jar, port=8080)
        assert_refused(attempt(app, "file/read", server.state / "admin.token"), FILE_RULE)
        assert_refused(attempt(app, "exec", "true"), '"exec" grant')


@pytest.mark.skipif(os.geteuid() != 0, reason="the other tests already run as an ordinary user")
def test_as_an_ordinary_user(monkeypatch, jar):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.chown(folder, 65534, 65534)
        program = shutil.copy(sunda_program(), folder)
        monkeypatch.setenv("SUNDA", launcher(folder, f"setpriv --reuid 65534 --regid 65534 --clear-groups {program}"))
        with Server(folder / "state") as server:
            app = server.deploy("app", jar, port=8080)
            assert attempt(app, "file/write", "own") == "done: own"
            for operation in ON_FILE + IN_FOLDER:
                assert_refused(attempt(app, f"file/{operation}", server.state / "admin.token"), FILE_RULE)
            assert_refused(attempt(app, "net/tcp", server.ports["admin"]), OUTBOUND_RULE)
