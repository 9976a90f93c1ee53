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
NOBODY = 65534
CHANGES = ["write", "empty", "chmod", "chown", "touch", "attribute"]
ON_FILE = ["read", "stream", "size", "store", "real-path", *CHANGES]
IN_FOLDER = ["list", "watch", "create", "mkdir", "touch-link", "link", "move", "delete"]


@pytest.fixture(scope="module")
def attempts():
    return compile_java(sorted(SOURCES.glob("*.java")))


@pytest.fixture(scope="module")
def jar(attempts, tmp_path_factory):
    return write_jar(tmp_path_factory.mktemp("sandbox") / "attempts.jar", attempts, "Attempts")


def launcher(folder, command):
    script = folder / "launcher"
    script.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    script.chmod(0o755)
    return str(script)


@pytest.fixture(scope="module", params=["root", "ordinary-user"])
def module_server(request):
    """Every test runs on both."""
    if request.param == "root" and os.geteuid() != 0:
        pytest.skip("the tests are not run by root")
    with tempfile.TemporaryDirectory() as name, pytest.MonkeyPatch.context() as patch:
        folder = Path(name)
        if request.param != "root" and os.geteuid() == 0:
            os.chown(folder, NOBODY, NOBODY)
            program = shutil.copy(sunda_program(), folder)
            patch.setenv(
                "SUNDA", launcher(folder, f"setpriv --reuid {NOBODY} --regid {NOBODY} --clear-groups {program}")
            )
        with Server(folder / "state", environment={"SERVER_SECRET": "hidden"}) as running:
            patch.undo()
            yield running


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


@pytest.mark.parametrize("operation", ON_FILE + IN_FOLDER)
def test_a_refusal_does_not_tell_what_exists(app, neighbour, operation):
    back = os.path.relpath(app.data, neighbour.data)
    for path in ("missing", "missing/below", "note/below", f"{back}/own", f"../missing/{back}/own"):
        assert_refused(attempt(app, f"file/{operation}", f"{neighbour.data}/{path}"), FILE_RULE)


def test_links_and_dots_within_its_own_places(app, neighbour):
    attempt(app, "file/write", "target")
    (app.data / "inner").mkdir()
    for name, target in {"inner/up": "../target", "here": ".", "loop": "loop", "astray": "nowhere"}.items():
        (app.data / name).symlink_to(target)
    for path in ("inner/up", "./here/here/inner/../target", f"{app.data}/../data/here/inner/up"):
        assert attempt(app, "file/read", path) == "done: changed"
        assert attempt(app, "file/real-path", path) == f"done: {app.data / 'target'}"
    assert_refused(attempt(app, "file/read", "loop"), "symbolic links")
    assert_refused(attempt(app, "file/read", "target/../target"), "Not a directory")
    assert_refused(attempt(app, "file/read", "astray"), "NoSuchFileException")
    assert attempt(app, "file/write", "astray") == "done: astray"
    assert (app.data / "nowhere").read_text() == "changed"
    assert attempt(app, "file/folders", app.data) == f"done: {app.data}"
    assert attempt(app, "file/canonical", neighbour.data / "a/../b") == f"done: {neighbour.data / 'b'}"
    assert_refused(attempt(app, "file/delete", app.data), FILE_RULE)
    assert_refused(attempt(app, "file/copy-device", neighbour.data / "device"), FILE_RULE)


def test_the_servers_environment(app):
    assert attempt(app, "environment") == "done: [PORT] Optional.empty"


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


NEED_NATIVE = [
    "load-jdk", "lookup", "reinterpret", "target-layout", "downcall", "upcall", "enable-native",
    "jpeg", "drawing", "attach", "pkcs11", "smart-card",
]  # fmt: skip
CLOSED_MODULES = ["deep-reflection", "private-lookup", "internal-method", "through-jmx", "through-javac"]
NEED_INTERNALS = [
    "define",
    "proxy",
    "private-constructor",
    "skipped-constructor",
    "private-method",
    "heap-dump",
    "detour/lent-identity",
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
    assert_refused(attempt(app, "native-method"), "UnsatisfiedLinkError")


@pytest.mark.parametrize("route", NEED_INTERNALS + [f"unsafe/{name}" for name in UNSAFE])
def test_internals(app, route):
    assert_refused(attempt(app, route), "SecurityException", '"internals" grant')


@pytest.mark.parametrize("route", CLOSED_MODULES)
def test_the_jdks_modules_are_closed(app, route):
    assert_refused(attempt(app, route), *([] if route == "through-jmx" else ['"internals" grant']))


@pytest.mark.parametrize(
    ("route", "error"),
    [
        ("namesake", "UnsatisfiedLinkError"),
        ("exact-copy", "UnsatisfiedLinkError"),
        ("stranger-constructor", "UnsupportedOperationException"),
        ("internal-subclass", "IllegalAccessError"),
        ("internal-call", "IllegalAccessError"),
        ("open-package-lookup", "IllegalAccessException"),
        ("open-package-hidden-class", "IllegalAccessException"),
        ("open-package-field", "IllegalAccessException"),
    ],
)
def test_an_app_cannot_pass_for_the_jdk(app, route, error):
    assert_refused(attempt(app, f"detour/{route}"), error)


def test_an_app_that_boots_for_itself_is_confined_too(server, jar):
    app = deploy_with(server, jar, java_options=["--enable-preview", "--add-modules=ALL-SYSTEM"])
    for route in NEED_INTERNALS:
        assert_refused(attempt(app, route), '"internals" grant')


def test_no_bean_commands_the_vm(app):
    assert_refused(attempt(app, "diagnostic-command"), "InstanceNotFoundException")
    assert_refused(attempt(app, "set-flag"), "not writeable")


@pytest.mark.parametrize("kind", ["png", "gif", "bmp", "tiff"])
def test_images_that_the_jdk_handles_in_java(app, kind):
    assert attempt(app, "image", kind) == "done: ffff0000"


def test_ordinary_uses_need_no_grant(app):
    assert attempt(app, "ordinary") == "done: [Attempts, 1, text, true, Default, , true, 4]"
    assert attempt(app, "unsafe/ordinary") == "done: [2, new, true, 3, second, 4, 4, 0, 5, []]"
    assert attempt(app, "detour/own-identity") == "done: Detours"
    assert attempt(app, "unsafe/leftovers") == "done: 0"
    assert attempt(app, "xslt") == "done: 2"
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


@pytest.mark.parametrize(
    "option", ["--upgrade-module-path=own", "--patch-module=java.base=own", "-Xbootclasspath/a:own"]
)
def test_options_that_no_grant_allows(server, jar, option):
    assert "cannot be used" in server.app("app").put(artifact=server.upload(jar), java_options=[option]).problem(422)


def test_an_option_file_is_not_read_for_an_app(server, jar):
    token = server.state / "admin.token"
    for option in (f"@{token}", f"-XX:VMOptionsFile={token}", f"-XX:Flags={token}"):
        for spec in ({"java_options": [option]}, {"env": {"JDK_JAVA_OPTIONS": option, "JAVA_TOOL_OPTIONS": option}}):
            assert server.token not in server.app("app").put(artifact=server.upload(jar), port=8080, **spec).text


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


def test_halting_ends_only_the_app(server, jar):
    app = server.deploy("halting", jar, port=8080, restart="never")
    assert app.request("/halt").status >= 500
    assert "code 3" in str(app.wait_for_exit())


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
    for route in ("lookup", "reinterpret", "downcall", "upcall", "enable-native", "jpeg", "drawing"):
        assert attempt(app, route).startswith("done"), route
    getpid, personality = 39, 135  # With this argument, both only ask.
    assert [attempt(app, "system-call", call) for call in (getpid, personality)] == ["done: true", "done: false"]
    assert attempt(app, "fork") == "done: false"
    assert_refused(attempt(app, "define"), '"internals" grant')
    without = server.deploy("without", jar, "default", port=8080)
    for route in ("drawing", "jpeg"):
        assert_refused(attempt(without, route), '"native" grant')


def test_the_internals_grant(server, jar, app):
    trusted = deploy_with(server, jar, ["internals"], java_options=["--add-opens=java.base/java.lang=ALL-UNNAMED"])
    for route in [*NEED_INTERNALS, "open-string", "through-jmx", "unsafe/header", "unsafe/hot-loop"]:
        assert attempt(trusted, route).startswith("done"), route
    assert_refused(attempt(trusted, "reinterpret"), '"native" grant')
    assert_refused(attempt(app, "unsafe/hot-loop"), '"internals" grant')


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
        before = fingerprint(server.state / "admin.token")
        for operation in ON_FILE + IN_FOLDER:
            assert_refused(attempt(app, f"file/{operation}", server.state / "admin.token"), FILE_RULE)
        assert fingerprint(server.state / "admin.token") == before
        assert_refused(attempt(app, "exec", "true"), '"exec" grant')
