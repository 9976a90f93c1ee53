"""Starts a Sunda server on loopback and talks to it. The server, app and benchmark suites share this.

SUNDA names the program. SUNDA_JDK, or else JDK_HOME, names the JDK whose javac builds the apps.
"""

import contextlib
import functools
import http.client
import http.server
import json
import os
import signal
import socket
import ssl
import subprocess
import tempfile
import threading
import time
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

T = TypeVar("T")
PATIENCE = 25.0  # seconds; only a hang should reach it


def sunda_program() -> Path:
    if "SUNDA" not in os.environ:
        raise RuntimeError("set SUNDA to the path of the sunda program")
    return Path(os.environ["SUNDA"]).resolve()


def jdk_home() -> Path:
    home = os.environ.get("SUNDA_JDK") or os.environ.get("JDK_HOME")
    if not home:
        raise RuntimeError("set SUNDA_JDK to the directory of a JDK 25")
    return Path(home)


def oracle_command() -> list[str]:
    """HotSpot, made repeatable: by default its exceptions lose their messages whenever a hot throw gets compiled."""
    return [str(jdk_home() / "bin/java"), "-XX:-OmitStackTraceInFastThrow"]


def write_jar(
    jar: Path, entries: Mapping[str, bytes], main_class: str | None = None, attributes: Mapping[str, str] | None = None
) -> Path:
    lines = {"Manifest-Version": "1.0", "Main-Class": main_class, **(attributes or {})}
    manifest = "".join(f"{name}: {value}\r\n" for name, value in lines.items() if value)
    with zipfile.ZipFile(jar, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("META-INF/MANIFEST.MF", manifest + "\r\n")
        for name, data in entries.items():
            archive.writestr(name, data)
    return jar


def compile_java(sources: Iterable[Path], class_path: Sequence[Path] = ()) -> dict[str, bytes]:
    """The class files, by their names in a JAR."""
    with tempfile.TemporaryDirectory() as output:
        libraries = ["-cp", os.pathsep.join(map(str, class_path))] if class_path else []
        subprocess.run([jdk_home() / "bin/javac", "-d", output, *libraries, *sources], check=True)
        return {str(path.relative_to(output)): path.read_bytes() for path in sorted(Path(output).rglob("*.class"))}


def build_jar(jar: Path, sources: Iterable[Path], main_class: str | None, class_path: Sequence[Path] = ()) -> Path:
    return write_jar(jar, compile_java(sources, class_path), main_class)


def make_certificate(stem: Path, host: str) -> tuple[Path, Path]:
    """A self-signed certificate and its key."""
    certificate, key = stem.with_suffix(".crt"), stem.with_suffix(".key")
    options = (
        f"-x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -subj /CN=test -addext subjectAltName=DNS:{host}"
    )
    subprocess.run(
        ["openssl", "req", *options.split(), "-out", certificate, "-keyout", key], capture_output=True, check=True
    )
    return certificate, key


@contextlib.contextmanager
def serve_folder(folder: Path) -> Iterator[str]:
    """Serves its files on loopback, and gives their URL."""
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=str(folder))
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as files:
        threading.Thread(target=files.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{files.server_port}"
        finally:
            files.shutdown()


def cpu_seconds_of(pid: int) -> float:
    """A process's real CPU time, as the kernel counts it."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def is_template(descriptor: Path) -> bool:
    """The server keeps up to eight boot templates, and makes them when it sees fit."""
    return "memfd:sunda-template" in os.path.realpath(descriptor)


def eventually(condition: Callable[[], T], timeout: float = PATIENCE) -> T:
    """The condition's first true result."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"still false after {timeout} s: {condition}")
        time.sleep(0.02)
    return result


@dataclass
class Response:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def text(self) -> str:
        return self.body.decode(errors="replace")

    @property
    def json(self) -> Any:
        return json.loads(self.body)

    def ok(self) -> "Response":
        if not 200 <= self.status < 300:
            raise AssertionError(f"{self.status}: {self.text}")
        return self

    def problem(self, status: int) -> str:
        """The detail of a problem document, which must have this status."""
        if (self.status, self.headers["Content-Type"]) != (status, "application/problem+json"):
            raise AssertionError(f"expected a problem with {status}, but got {self.status}: {self.text}")
        return str(self.json["detail"])


def exchange(
    connection: http.client.HTTPConnection,
    method: str,
    path: str,
    body: Any = None,
    headers: Mapping[str, str] | None = None,
) -> Response:
    connection.request(method, path, body, dict(headers or {}))
    response = connection.getresponse()
    return Response(response.status, response.headers, response.read())


@dataclass
class Footprint:
    """What the server's whole process holds."""

    memory_bytes: int  # proportional set size
    own_bytes: int  # the part of that which is not files, and so does not vary with what other processes map
    threads: int
    descriptors: int  # in the server's own table
    mappings: int


class Server:
    """A server on free loopback ports. As a context manager, it is started and then stopped."""

    def __init__(
        self,
        state: Path,
        config: str = "",
        environment: Mapping[str, str] | None = None,
        prepare: Callable[[], None] | None = None,
    ) -> None:
        self.prepare = prepare  # runs in the server's process, before the program
        self.state = state
        self.config = config
        self.environment = {**os.environ, **(environment or {})}
        self.log_path = state.with_name(state.name + ".log")

    def __enter__(self) -> "Server":
        return self.start()

    def __exit__(self, *exception: object) -> None:
        code = self.stop()
        if code != 0:
            raise AssertionError(f"the server exited with {code}:\n{self.log[-8000:]}")

    def start(self) -> "Server":
        config = self.state.with_name(self.state.name + ".conf")
        config.write_text(self.config)
        url_file = self.state / "admin.url"
        url_file.unlink(missing_ok=True)
        listeners = [word for name in ("--admin", "--https", "--http") for word in (name, "127.0.0.1:0")]
        with self.log_path.open("a") as log:
            self.process = subprocess.Popen(
                [sunda_program(), "serve", "--state", self.state, "--config", config, *listeners],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=self.environment,
                preexec_fn=self.prepare,
            )
        try:
            eventually(lambda: url_file.exists() or self.process.poll() is not None)
            self.url = url_file.read_text().strip()
            self.token = (self.state / "admin.token").read_text().strip()
            self.tls = ssl.create_default_context(cafile=self.state / "tls/cert.pem")
            self.ports = {"admin": urlsplit(self.url).port}
            listening = self.api("GET", "/v1/server").ok().json["listeners"]
        except OSError as error:
            self.kill()
            raise AssertionError(f"the server did not start:\n{self.log[-8000:]}") from error
        self.ports = {name: urlsplit(url).port for name, url in listening.items()}
        return self

    def stop(self) -> int:
        """Sends SIGTERM, and returns the exit code."""
        self.process.send_signal(signal.SIGTERM)
        try:
            return self.process.wait(PATIENCE)
        finally:
            self.kill()

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    @property
    def log(self) -> str:
        return self.log_path.read_text(errors="replace")

    def plain_socket(self, listener: str, source: str = "127.0.0.1") -> socket.socket:
        plain = socket.create_connection(("127.0.0.1", self.ports[listener] or 0), PATIENCE, (source, 0))
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return plain

    def socket(self, listener: str, host: str = "localhost", source: str = "127.0.0.1") -> socket.socket:
        """A connection to "admin", "https" or "http". With TLS, the certificate must be good for `host`."""
        plain = self.plain_socket(listener, source)
        return plain if listener == "http" else self.tls.wrap_socket(plain, server_hostname=host)

    @contextlib.contextmanager
    def connect(self, host: str, listener: str = "https") -> Iterator[http.client.HTTPConnection]:
        """One connection, which fails rather than reconnects."""
        connection = http.client.HTTPConnection(host, self.ports[listener])
        connection.auto_open = False
        connection.sock = self.socket(listener, host)
        with contextlib.closing(connection):
            yield connection

    def api(
        self,
        method: str,
        path: str,
        body: Any = None,
        token: str | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> Response:
        """Calls the control plane. A dict or a list is sent as JSON."""
        with self.connect("localhost", "admin") as connection:
            payload = json.dumps(body).encode() if isinstance(body, dict | list) else body
            authorization = f"Bearer {self.token if token is None else token}"
            return exchange(connection, method, path, payload, {"Authorization": authorization, **(headers or {})})

    def front(
        self,
        host: str,
        path: str = "/",
        method: str = "GET",
        body: Any = None,
        headers: Mapping[str, str] | None = None,
        listener: str = "https",
    ) -> Response:
        """One request through the front door."""
        with self.connect(host, listener) as connection:
            return exchange(connection, method, path, body, headers)

    def upload(self, jar: Path) -> str:
        return str(self.api("POST", "/v1/artifacts", jar.read_bytes()).ok().json["artifact"])

    def app(self, name: str, tenant: str = "default") -> "App":
        return App(self, name, tenant)

    def permit(self, tenant: str, grants: Sequence[str] = (), outbound: Sequence[str] = ()) -> None:
        """Makes or replaces a tenant. Its apps get these when they next start."""
        self.api("PUT", f"/v1/tenants/{tenant}", {"grants": list(grants), "outbound": list(outbound)}).ok()

    def make_token(self, role: str, tenant: str | None = None, **fields: Any) -> str:
        if tenant:
            fields["tenant"] = tenant
        return str(self.api("POST", "/v1/tokens", {"role": role, **fields}).ok().json["token"])

    def deploy(self, name: str, jar: Path, tenant: str = "default", **spec: Any) -> "App":
        """Uploads and deploys, making the tenant if need be. Returns once the app is ready."""
        if self.api("GET", f"/v1/tenants/{tenant}").status == 404:
            self.api("PUT", f"/v1/tenants/{tenant}", {}).ok()
        app = self.app(name, tenant)
        app.put(artifact=self.upload(jar), **spec).ok()
        return app

    def client_command(self, command: str, *arguments: str | Path) -> list[str | Path]:
        return [sunda_program(), "--state", self.state, command, *arguments]

    def client(self, command: str, *arguments: str | Path) -> "subprocess.CompletedProcess[str]":
        line = self.client_command(command, *arguments)
        return subprocess.run(line, capture_output=True, text=True, timeout=PATIENCE, check=False)

    def cpu_seconds(self) -> float:
        return cpu_seconds_of(self.process.pid)

    def settle(self) -> None:
        """Waits for the end of what the server does in the background, such as building a template."""
        before = -1.0
        while before != (before := self.cpu_seconds()):
            time.sleep(0.25)

    def peak_memory(self) -> int:
        """The most that was resident since the start, or the last reset."""
        words = Path(f"/proc/{self.process.pid}/status").read_text().split()
        return int(words[words.index("VmHWM:") + 1]) * 1024

    def reset_peak_memory(self) -> int:
        Path(f"/proc/{self.process.pid}/clear_refs").write_text("5")
        return self.peak_memory()

    def footprint(self) -> Footprint:
        process = Path(f"/proc/{self.process.pid}")
        rollup = (process / "smaps_rollup").read_text().split()

        def size(name: str) -> int:
            return int(rollup[rollup.index(name) + 1]) * 1024

        return Footprint(
            memory_bytes=size("Pss:"),
            own_bytes=size("Pss_Anon:") + size("Pss_Shmem:"),
            threads=len(list((process / "task").iterdir())),
            descriptors=sum(not is_template(link) for link in (process / "fd").iterdir()),
            mappings=len((process / "maps").read_text().splitlines()),
        )


@dataclass
class App:
    """The calls about one app."""

    server: Server
    name: str
    tenant: str

    @property
    def path(self) -> str:
        return f"/v1/tenants/{self.tenant}/apps/{self.name}"

    @property
    def host(self) -> str:
        return f"{self.name}.localhost" if self.tenant == "default" else f"{self.name}.{self.tenant}.localhost"

    @property
    def data(self) -> Path:
        """Its working directory."""
        return self.server.state / "apps" / self.tenant / self.name / "data"

    def put(self, **spec: Any) -> Response:
        return self.server.api("PUT", self.path, spec)

    def patch(self, **spec: Any) -> Response:
        return self.server.api("PATCH", self.path, spec)

    def post(self, action: str, **body: Any) -> Response:
        return self.server.api("POST", f"{self.path}/{action}", body or None)

    def delete(self, purge: bool = False) -> Response:
        return self.server.api("DELETE", self.path + ("?purge=true" if purge else ""))

    def status(self) -> Any:
        return self.server.api("GET", self.path).ok().json

    def wait_for_exit(self) -> Any:
        return self.server.api("GET", self.path + "?wait=exit").ok().json

    def logs(self, query: str = "") -> str:
        return self.server.api("GET", f"{self.path}/logs{query}").ok().text

    def request(self, path: str = "/", **options: Any) -> Response:
        return self.server.front(self.host, path, **options)

    def get(self, path: str = "/") -> str:
        return self.request(path).ok().text


@contextlib.contextmanager
def load(app: App, clients: int = 4, pause: float = 0) -> Iterator[Counter[str]]:
    """Keeps requests going to "/": GET and POST, with and without TLS, each client on one connection.

    Afterwards the counter has the number of each body of a 200, and of each failure, which begins with "failed".
    """
    finished = threading.Event()
    counters: list[Counter[str]] = [Counter() for _ in range(clients)]

    def run(number: int) -> None:
        method, body = ("POST", b"x") if number % 2 else ("GET", None)
        try:
            with app.server.connect(app.host, "http" if number // 2 % 2 else "https") as connection:
                while not finished.wait(pause):
                    response = exchange(connection, method, "/", body)
                    counters[number][response.text if response.status == 200 else f"failed: {response.text}"] += 1
        except (OSError, http.client.HTTPException) as error:
            counters[number][f"failed: {error!r}"] += 1

    threads = [threading.Thread(target=run, args=(number,)) for number in range(clients)]
    total: Counter[str] = Counter()
    for thread in threads:
        thread.start()
    try:
        eventually(lambda: all(counters))
        yield total
    finally:
        finished.set()
        for thread, counter in zip(threads, counters, strict=True):
            thread.join()
            total.update(counter)
