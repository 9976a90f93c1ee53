"""The peer: one HotSpot process for each app, with an AOT cache that was trained on it."""

import contextlib
import http.client
import re
import shutil
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness import PATIENCE, exchange, jdk_home
from real_apps import make_release

REQUESTS = 200
SMALL = ["-XX:+UseSerialGC", "-XX:+UseCompactObjectHeaders", "-XX:TieredStopAtLevel=1", "-Xms8m", "-Xmx64m"]
TUNED = [*SMALL, "-XX:AOTCache=app.aot", "-XX:AOTMode=on"]


@dataclass
class Instance:
    """An app that has given its first answer."""

    pid: int
    port: int
    host: str = "localhost"

    def ask(self, count: int) -> None:
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, PATIENCE)) as connection:
            for _ in range(count):
                exchange(connection, "GET", "/status", None, {"Host": self.host}).ok()


def timed(work: Callable[[], object]) -> float:
    """In milliseconds."""
    began = time.perf_counter()
    work()
    return 1000 * (time.perf_counter() - began)


def memory_mib(pid: int) -> float:
    """Proportional set size plus page tables."""
    text = Path(f"/proc/{pid}/smaps_rollup").read_text() + Path(f"/proc/{pid}/status").read_text()
    return sum(map(int, re.findall(r"^(?:Pss|VmPTE):\s+(\d+) kB", text, re.M))) / 1024


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def java_command(options: Sequence[str]) -> list[str]:
    return [str(jdk_home() / "bin/java"), *options, "-Djava.io.tmpdir=.", "-jar", "app.jar"]


def await_answer(instance: Instance, is_alive: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE
    while is_alive() and time.monotonic() < deadline:
        with contextlib.suppress(ConnectionError):
            return instance.ask(1)
        time.sleep(0.002)
    raise RuntimeError(f"nothing answered on port {instance.port}")


@contextlib.contextmanager
def hotspot(folder: Path, options: Sequence[str]) -> Iterator[Instance]:
    """Runs the folder's app.jar."""
    port = free_port()
    with open(folder / "log", "w") as log:
        process = subprocess.Popen(java_command(options), cwd=folder, env={"PORT": str(port)}, stdout=log, stderr=log)
    try:
        instance = Instance(process.pid, port)
        await_answer(instance, lambda: process.poll() is None)
        yield instance
    finally:
        process.terminate()
        process.wait()


def plain_copy(app: str, folder: Path) -> Path:
    (folder / "plain").mkdir(exist_ok=True)
    return make_release(app, 0, jdk_home(), folder).rename(folder / "plain/app.jar").parent


def trained_copies(app: str, count: int, folder: Path) -> list[Path]:
    """Different apps have different JARs and caches, so the processes must not share these files' pages."""
    jar, trained = plain_copy(app, folder) / "app.jar", folder / "trained"
    if app == "spring":  # An AOT cache holds no classes from nested JARs.
        extract = ["-Djarmode=tools", "-jar", str(jar), "extract", "--destination", str(trained)]
        subprocess.run([jdk_home() / "bin/java", *extract], check=True)
    else:
        shutil.copytree(jar.parent, trained)
    options = [*SMALL, "-XX:AOTCacheOutput=app.aot"]
    if app == "job":
        subprocess.run(java_command(options), cwd=trained, capture_output=True, check=True)
    else:
        with hotspot(trained, options) as instance:
            instance.ask(REQUESTS)
    return [shutil.copytree(trained, folder / f"copy-{number}") for number in range(count)]
