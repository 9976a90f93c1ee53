"""The start time and memory of one more app: an isolate in a warm server, against a HotSpot process at its best."""

import contextlib
import json
import statistics
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from harness import Server, exchange, jdk_home
from peer import REQUESTS, TUNED, Instance, hotspot, java_command, memory_mib, plain_copy, timed, trained_copies
from real_apps import SPEC, make_release

WARMING_APPS = 3
FURTHER_APPS = 5
SETTLE_SECONDS = 3


def deploy(server: Server, jar: Path, name: str, is_job: bool = False) -> tuple[float, Instance]:
    """Into a new tenant. The milliseconds run from the deploy call to the first answer, or to a job's exit."""
    server.api("PUT", f"/v1/tenants/{name}", {}).ok()
    app, spec = server.app("app", name), {"artifact": server.upload(jar), **({"restart": "never"} if is_job else SPEC)}
    instance = Instance(server.process.pid, server.ports["http"] or 0, app.host)
    headers = {"Authorization": f"Bearer {server.token}"}
    with server.connect("localhost", "admin") as admin:

        def start() -> None:
            exchange(admin, "PUT", app.path, json.dumps(spec).encode(), headers).ok()
            if not is_job:
                instance.ask(1)
            elif exchange(admin, "GET", f"{app.path}?wait=exit", None, headers).json["exit_code"] != 0:
                raise RuntimeError(app.logs())

        return timed(start), instance


def measure(start: Callable[[int], tuple[float, Instance | None]]) -> tuple[float, float]:
    """The milliseconds and MiB that each further app takes. `start` is given the app's number."""
    pids, times, totals = set(), [], []
    for number in range(WARMING_APPS + FURTHER_APPS):
        milliseconds, instance = start(number)
        times.append(milliseconds)
        if instance:
            instance.ask(REQUESTS)
            pids.add(instance.pid)
        if number + 1 in (WARMING_APPS, WARMING_APPS + FURTHER_APPS):
            time.sleep(SETTLE_SECONDS)
            totals.append(sum(map(memory_mib, pids)))
    return statistics.median(times[WARMING_APPS:]), (totals[1] - totals[0]) / FURTHER_APPS


def measure_sunda(app: str, folder: Path) -> tuple[float, float]:
    jars = [make_release(app, number, jdk_home(), folder) for number in range(WARMING_APPS + FURTHER_APPS)]
    with Server(folder / "state") as server:

        def start(number: int) -> tuple[float, Instance | None]:
            milliseconds, instance = deploy(server, jars[number], f"tenant-{number}", app == "job")
            return milliseconds, None if app == "job" else instance

        return measure(start)


def measure_hotspot(app: str, folder: Path) -> tuple[float, float]:
    copies = trained_copies(app, WARMING_APPS + FURTHER_APPS, folder)
    with contextlib.ExitStack() as running:

        def start(number: int) -> tuple[float, Instance | None]:
            if app == "job":
                return timed(lambda: subprocess.check_output(java_command(TUNED), cwd=copies[number])), None
            instances = []
            return timed(lambda: instances.append(running.enter_context(hotspot(copies[number], TUNED)))), instances[0]

        return measure(start)


def compare_apps(apps: Sequence[str], folder: Path) -> None:
    print("\nOne more app: to its first answer or its exit, and its memory; a ratio above 1 favours Sunda")
    titles = ("Sunda ms", "HotSpot ms", "ratio", "Sunda MiB", "HotSpot MiB", "ratio")
    print(f"{'':16}", *(f"{title:>11}" for title in titles))
    for app in apps:
        (folder / app).mkdir()
        pairs = zip(measure_sunda(app, folder / app), measure_hotspot(app, folder / app), strict=True)
        print(
            f"{app:16}",
            *(f"{ours:11.1f} {peer:11.1f} {peer / ours:10.2f}x" for ours, peer in pairs if ours),
            flush=True,
        )


def compare_first_apps(apps: Sequence[str], folder: Path) -> None:
    print("\nThe very first app on a cold server, and on plain java: the median of three, in milliseconds")
    for app in (app for app in apps if app != "job"):
        plain, ours, theirs = plain_copy(app, folder), [], []
        for number in range(3):
            with Server(folder / f"first-{app}-{number}") as server:
                ours.append(deploy(server, plain / "app.jar", "first")[0])
            with contextlib.ExitStack() as running:
                began = time.perf_counter()
                running.enter_context(hotspot(plain, []))
                theirs.append(1000 * (time.perf_counter() - began))
        own, peer = statistics.median(ours), statistics.median(theirs)
        print(f"{app:16} Sunda {own:6.0f}   java {peer:6.0f} {peer / own:6.2f}x", flush=True)
