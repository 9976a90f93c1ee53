"""The start time and memory of one more app: an isolate in a warm server, against a HotSpot process at its best."""

import contextlib
import http.client
import re
import shutil
import socket
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness import PATIENCE, Server, exchange, jdk_home
from real_apps import SPEC, make_release

FURTHER_APPS = 3
REQUESTS = 200
SETTLE_SECONDS = 3
PEER_OPTIONS = ["-XX:+UseSerialGC", "-XX:+UseCompactObjectHeaders", "-XX:TieredStopAtLevel=1", "-Xms8m", "-Xmx64m"]


@dataclass
class Instance:
    """An app that has given its first answer."""

    pid: int
    connect: Callable[[], contextlib.AbstractContextManager[http.client.HTTPConnection]]

    def ask(self, count: int) -> None:
        for _ in range(count):
            with self.connect() as connection:
                exchange(connection, "GET", "/status").ok()


def memory_mib(pid: int) -> float:
    """Proportional set size plus page tables."""
    text = Path(f"/proc/{pid}/smaps_rollup").read_text() + Path(f"/proc/{pid}/status").read_text()
    return sum(map(int, re.findall(r"^(?:Pss|VmPTE):\s+(\d+) kB", text, re.M))) / 1024


def measure(start: Callable[[int], Instance]) -> tuple[float, float]:
    """The milliseconds and MiB that each app after the first takes. `start` is given the app's number."""
    pids, times, totals = set(), [], []
    for number in range(1 + FURTHER_APPS):
        began = time.perf_counter()
        instance = start(number)
        times.append(1000 * (time.perf_counter() - began))
        instance.ask(REQUESTS)
        pids.add(instance.pid)
        if number in (0, FURTHER_APPS):
            time.sleep(SETTLE_SECONDS)
            totals.append(sum(map(memory_mib, pids)))
    return statistics.median(times[1:]), (totals[1] - totals[0]) / FURTHER_APPS


def measure_sunda(app: str, folder: Path) -> tuple[float, float]:
    jars = [make_release(app, number, jdk_home(), folder) for number in range(1 + FURTHER_APPS)]
    with Server(folder / "state") as server:

        def start(number: int) -> Instance:
            deployed = server.deploy("app", jars[number], f"tenant-{number}", **SPEC)
            deployed.get("/status")
            return Instance(server.process.pid, lambda: server.connect(deployed.host))

        return measure(start)


@contextlib.contextmanager
def hotspot(folder: Path, options: Sequence[str]) -> Iterator[Instance]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [str(jdk_home() / "bin/java"), *PEER_OPTIONS, *options, "-Djava.io.tmpdir=.", "-jar", "app.jar"]
    with open(folder / "log", "w") as log:
        process = subprocess.Popen(command, cwd=folder, env={"PORT": str(port)}, stdout=log, stderr=log)
    try:
        instance = Instance(process.pid, lambda: contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)))
        deadline = time.monotonic() + PATIENCE
        while process.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(ConnectionError):
                instance.ask(1)
                break
            time.sleep(0.002)
        else:
            raise RuntimeError(f"HotSpot did not answer:\n{(folder / 'log').read_text()}")
        yield instance
    finally:
        process.terminate()
        process.wait()


def measure_hotspot(app: str, folder: Path) -> tuple[float, float]:
    jar = make_release(app, 0, jdk_home(), folder).rename(folder / "app.jar")
    trained = folder / "trained"
    if app == "spring":  # An AOT cache holds no classes from nested JARs.
        extract = ["-Djarmode=tools", "-jar", str(jar), "extract", "--destination", str(trained)]
        subprocess.run([jdk_home() / "bin/java", *extract], check=True)
    else:
        trained.mkdir()
        shutil.copy(jar, trained)
    with hotspot(trained, ["-XX:AOTCacheOutput=app.aot"]) as instance:
        instance.ask(REQUESTS)
    # Different apps have different JARs and caches, so the processes must not share these files' pages.
    copies = [shutil.copytree(trained, folder / f"copy-{number}") for number in range(1 + FURTHER_APPS)]
    with contextlib.ExitStack() as running:
        options = ["-XX:AOTCache=app.aot", "-XX:AOTMode=on"]
        figures = measure(lambda number: running.enter_context(hotspot(copies[number], options)))
    return figures


def compare_apps(apps: Sequence[str], folder: Path) -> None:
    print("\nOne more app: to its first answer, and its memory; a ratio above 1 favours Sunda")
    titles = ("Sunda ms", "HotSpot ms", "ratio", "Sunda MiB", "HotSpot MiB", "ratio")
    print(f"{'':16}", *(f"{title:>11}" for title in titles))
    for app in apps:
        (folder / app).mkdir()
        pairs = zip(measure_sunda(app, folder / app), measure_hotspot(app, folder / app), strict=True)
        print(f"{app:16}", *(f"{ours:11.1f} {peer:11.1f} {peer / ours:10.2f}x" for ours, peer in pairs), flush=True)
