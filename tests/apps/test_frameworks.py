"""Frameworks and languages from Maven Central run unmodified as tenants, and build tools under `sunda run`."""

import http.server
import os
import shutil
import socket
import ssl
import subprocess
import tempfile
import threading
from pathlib import Path
from urllib.parse import quote, urlsplit

import pytest
from harness import Server, eventually, jdk_home, sunda_program
from real_apps import SPEC, copy_project, maven_build

FRAMEWORKS = Path(__file__).resolve().parent / "frameworks"
WAR_RUNNER = FRAMEWORKS.parents[2] / "deploy/war-runner"
LIMITS = {"memory": "512M"}


@pytest.fixture
def server(tmp_path):
    with Server(tmp_path / "state") as server:
        yield server


def build(name, *options):
    return maven_build(FRAMEWORKS / name, jdk_home(), *options)


def deploy_with_libraries(server, name, tenant="default", **spec):
    target = build(name)
    libraries = [server.upload(jar) for jar in sorted(target.glob("dependency/*.jar"))]
    spec |= {"classpath": libraries, "main_class": "app.Main", "limits": LIMITS}
    return server.deploy(name, target / "app.jar", tenant, **SPEC, **spec)


def check_greetings(app, count=30):
    for number in range(count):
        assert app.get(f"/greet?name={quote('Zoë')}{number}") == f"Hello, Zoë{number}", app.logs()


@pytest.mark.parametrize("name", ["jetty", "vertx", "javalin", "micronaut", "kotlin", "scala"])
def test_app_with_libraries(server, name):
    check_greetings(deploy_with_libraries(server, name))


@pytest.mark.parametrize("name", ["webflux", "quarkus"])
def test_fat_jar(server, name):
    check_greetings(server.deploy(name, build(name) / "app.jar", **SPEC))


@pytest.mark.parametrize(
    ("engine", "script"),
    [
        pytest.param("groovy", "['Hello', 'NAME'].collect { \"$it\" }.join(', ')", id="groovy"),
        pytest.param("jruby", "require 'set'; Set['Hello', 'NAME'].map(&:to_s).join(', ')", id="jruby"),
        pytest.param("scheme", '((lambda (name) (string-append "Hello, " name)) "NAME")', id="kawa"),
    ],
)
def test_script_language(server, engine, script):
    check_greetings(deploy_with_libraries(server, "scripts", args=[engine, script]))


@pytest.mark.parametrize("version", ["3.5.6", "4.0.0"])
def test_spring_boot_with_jpa_and_actuator(server, version):
    jar = build("jpa", f"-Dboot.version={version}") / "app.jar"
    app = server.deploy("jpa", jar, **SPEC, strategy="recreate", health={"path": "/actuator/health"}, limits=LIMITS)
    check_greetings(app)
    metrics = app.get("/actuator/prometheus")
    assert 'uri="/greet"} 30' in metrics
    assert "jvm_memory_used_bytes" in metrics
    assert "hikaricp_connections_active" in metrics
    app.post("restart").ok()
    assert app.request(f"/guests?name={quote('Zoë')}7").ok().json == [{"id": 8, "name": "Zoë7"}]


def check_war(app):
    check_greetings(app)
    assert app.get("/page.jsp") == "42 3\n"


def test_executable_war(server):
    check_war(server.deploy("war", build("war") / "app.war", **SPEC))


def test_plain_war_is_refused_with_a_recipe_that_works(server):
    war = build("war") / "app.war.original"
    refusal = server.app("war").put(artifact=server.upload(war), **SPEC)
    assert refusal.status == 422
    assert "deploy/war-runner" in refusal.json["detail"]
    runner = server.upload(maven_build(WAR_RUNNER, jdk_home()) / "war-runner.jar")
    check_war(server.deploy("war", war, **SPEC, classpath=[runner], main_class="WarRunner"))


@pytest.fixture
def postgresql():
    """The JDBC URL of a new database server, which refuses to run as root."""
    programs = max(Path("/usr/lib/postgresql").glob("*/bin/initdb")).parent
    user = "postgres" if os.geteuid() == 0 else None
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)
        Path(folder, "password").write_text("secret")
        initdb = [programs / "initdb", "-N", "-U", "app", "-A", "scram-sha-256", "--pwfile=password", "data"]
        subprocess.run(initdb, cwd=folder, user=user, check=True)
        command = [programs / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", folder]
        with subprocess.Popen(command, cwd=folder, user=user) as process:
            try:
                eventually(lambda: subprocess.call([programs / "pg_isready", "-q", "-h", folder, "-p", port]) == 0)
                yield f"jdbc:postgresql://127.0.0.1:{port}/postgres?user=app&password=secret"
            finally:
                process.terminate()


def test_jdbc_to_postgresql(postgresql, server):
    server.permit("default", outbound=[f"allow 127.0.0.1 port {urlsplit(postgresql.removeprefix('jdbc:')).port}"])
    app = deploy_with_libraries(server, "clients", env={"DATABASE": postgresql})
    assert app.request("/query").text == "500500", app.logs()


def test_two_tenants_use_sqlite_at_once_and_across_reloads(server):
    for tenant in ("red", "blue"):
        server.permit(tenant, ["native"])
    red, blue = (deploy_with_libraries(server, "sqlite", tenant) for tenant in ("red", "blue"))
    assert [red.get(), red.get(), blue.get()] == ["1", "2", "1"]
    for release in range(3):
        red.patch(env={"RELEASE": str(release)}).ok()
        assert [red.get(), blue.get()] == [str(release + 3), str(release + 2)]


def test_http_client_over_tls(server, tmp_path):
    subject = ["-subj", "/CN=peer", "-addext", "subjectAltName=IP:127.0.0.1"]
    command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", "key", "-out", "cert", *subject]
    subprocess.run(command, cwd=tmp_path, check=True)
    page = "a line of the page\n" * 20000

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Length", str(len(page)))
            self.end_headers()
            self.wfile.write(page.encode())

    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as peer:
        peer.socket = tls.wrap_socket(peer.socket, server_side=True)
        threading.Thread(target=peer.handle_request, daemon=True).start()
        env = {"URL": f"https://127.0.0.1:{peer.server_port}/", "CERTIFICATE": (tmp_path / "cert").read_text()}
        server.permit("default", outbound=[f"allow 127.0.0.1 port {peer.server_port}"])
        app = deploy_with_libraries(server, "clients", env=env)
        assert app.request("/fetch").text == page, app.logs()


def test_maven_builds_a_project_and_junit_tests_it(tmp_path):
    build("junit")  # Fetches what the offline build needs.
    java = tmp_path / "bin/java"
    java.parent.mkdir()
    java.write_text('#!/bin/sh\nexec "$SUNDA" run "$@"\n')
    java.chmod(0o755)
    project = copy_project(FRAMEWORKS / "junit", tmp_path)
    environment = {**os.environ, "JAVA_HOME": str(tmp_path), "SUNDA": str(sunda_program())}
    result = subprocess.run(
        ["mvn", "-B", "--offline", "package"], cwd=project, env=environment, capture_output=True, text=True, timeout=600
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert "running on Sunda" in result.stdout
    assert "Tests run: 4, Failures: 0, Errors: 0, Skipped: 0" in result.stdout
    assert (project / "target/app.jar").exists()
