#!/usr/bin/env python3
"""Measures the collector beside HotSpot's G1 and ZGC; docs/gc.md has the method and the figures.

SUNDA names the program and JDK_HOME the JDK.
"""

import argparse
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
sys.path += [str(HERE.parent / "apps"), str(HERE.parent / "server")]

from harness import Server, eventually, jdk_home, sunda_program  # noqa: E402
from peer import Instance, await_answer, free_port, plain_copy  # noqa: E402
from real_apps import SPEC, make_release  # noqa: E402

LOADS = ("cache", "recent", "requests", "linked", "trees", "arrays", "threads", "spin")
SCALING_LOADS = ("compact", "cache", "linked")
VMS = {"sunda": [], "g1": ["-XX:+UseG1GC"], "zgc": ["-XX:+UseZGC"]}
LIVE_MIB = 512
MILLISECONDS = {"us": 0.001, "ms": 1, "s": 1000}


@dataclass
class Bench:
    folder: Path
    args: argparse.Namespace

    @property
    def jar(self) -> Path:
        return self.folder / "collecting.jar"

    def run(self, vm: str, options: Sequence[str], *arguments: str | int) -> tuple[list[float], str]:
        """The figures that the load prints, and what was logged while it measured."""
        command = [*launcher(vm), *options, "-jar", str(self.jar), *map(str, arguments)]
        log, _, result = subprocess.check_output(command, text=True).partition("RESULT ")
        return [float(word) for word in result.splitlines()[0].split()], log.rpartition("MEASURING")[2]

    def medians(self, measure: Callable[[str], Sequence[float]], cases: Sequence[str]) -> dict[str, list[float]]:
        """The median of each figure for each case. The cases take turns, so that the machine's noise hits all alike."""
        rounds = [{case: measure(case) for case in cases} for _ in range(self.args.runs)]
        return {case: [*map(statistics.median, zip(*(run[case] for run in rounds), strict=True))] for case in cases}

    def compare(self, load: str, live: int, heap: int, vms: Sequence[str]) -> None:
        figures = self.medians(lambda vm: self.run(vm, heap_options(heap), load, live, self.args.seconds)[0], vms)
        for vm, (rate, p99, worst) in figures.items():
            print(f"{load:10} {live:5} of {heap:5} MiB  {vm:6} {rate:11.0f} {p99:9.1f} {worst:9.1f}", flush=True)


def launcher(vm: str) -> list[str]:
    return [str(sunda_program()), "run"] if vm == "sunda" else [str(jdk_home() / "bin/java"), *VMS[vm]]


def heap_options(mebibytes: int) -> list[str]:
    return [f"-Xms{mebibytes}m", f"-Xmx{mebibytes}m"]


def pauses(log: str, kind: str = "") -> list[float]:
    return sorted(float(text) for text in re.findall(rf"Pause {kind}.*\) ([\d.]+)ms", log))


def wrk(instance: Instance, seconds: int, connections: int) -> tuple[float, float]:
    """Requests a second, and their 99th percentile in milliseconds."""
    options = ["-t1", f"-c{connections}", f"-d{seconds}s", "--latency", "-H", f"Host: {instance.host}"]
    report = subprocess.check_output(["wrk", *options, f"http://127.0.0.1:{instance.port}/status"], text=True)
    if "Non-2xx" in report or "Socket errors" in report:
        raise RuntimeError(report)
    number, unit = re.findall(r"99% +([\d.]+)(\w+)", report)[0]
    return float(re.findall(r"Requests/sec: *([\d.]+)", report)[0]), float(number) * MILLISECONDS[unit]


def loads(bench: Bench) -> None:
    """Steps a second, and a bystander's 99th-percentile and worst stall in ms"""
    for load in bench.args.load:
        bench.compare(load, LIVE_MIB, 3 * LIVE_MIB, bench.args.vm)


def tight(bench: Bench) -> None:
    """The same in a heap of 1.3 times the live data"""
    bench.compare("cache", LIVE_MIB, LIVE_MIB * 13 // 10, [vm for vm in bench.args.vm if vm != "zgc"])


def large(bench: Bench) -> None:
    """The same with ten times as much live"""
    bench.compare("cache", 10 * LIVE_MIB, 14 * LIVE_MIB, ["sunda"])


def mortal(bench: Bench) -> None:
    """The same while 500,000 finalizable objects or 30,000 classes are being replaced, or 100,000 threads wait"""
    bench.compare("finalizers", LIVE_MIB, 3 * LIVE_MIB, bench.args.vm)
    bench.compare("classes", 30, 3 * LIVE_MIB, bench.args.vm)
    bench.compare("waiters", LIVE_MIB, 3 * LIVE_MIB, bench.args.vm)


def spring(bench: Bench) -> None:
    """Spring Boot in 256 MiB under wrk: requests a second, and their 99th percentile in ms"""
    folder = plain_copy("spring", bench.folder)

    def measure(vm: str) -> Sequence[float]:
        command, port = [*launcher(vm), *heap_options(256), "-Djava.io.tmpdir=.", "-jar", "app.jar"], free_port()
        with subprocess.Popen(command, cwd=folder, env={"PORT": str(port)}, stdout=subprocess.DEVNULL) as process:
            try:
                instance = Instance(process.pid, port)
                await_answer(instance, lambda: process.poll() is None)
                wrk(instance, 3 * bench.args.seconds, 16)
                return wrk(instance, bench.args.seconds, 16)
            finally:
                process.kill()

    for vm, (rate, p99) in bench.medians(measure, bench.args.vm).items():
        print(f"{vm:6} {rate:9.0f} {p99:9.1f}", flush=True)


def scaling(bench: Bench) -> None:
    """One collector thread and two: the median full pause, and all young pauses for each step, in ms"""

    def measure(threads: str) -> Sequence[float]:
        # With no pause goal to speak of, eden has the same size for both.
        options = [*heap_options(3 * LIVE_MIB), "-verbose:gc", "-XX:MaxGCPauseMillis=1000"]
        options.append(f"-XX:ParallelGCThreads={threads}")
        runs = [bench.run("sunda", options, load, LIVE_MIB, bench.args.seconds) for load in SCALING_LOADS]
        young = [sum(pauses(log)) / bench.args.seconds / rate for (rate, *_), log in runs[1:]]
        return [statistics.median(pauses(runs[0][1], "Full")), *young]

    for name, one, two in zip(SCALING_LOADS, *bench.medians(measure, ["1", "2"]).values(), strict=True):
        print(f"{name:8} {one:9.3g} {two:9.3g} {one / two:6.2f}x")


def parked(bench: Bench) -> None:
    """Resident MiB with a million parked virtual threads"""
    for vm, (mebibytes,) in bench.medians(lambda vm: bench.run(vm, [], "parked")[0], ["sunda", "g1"]).items():
        print(f"{vm:6} {mebibytes:9.0f}", flush=True)


def tenant(bench: Bench) -> None:
    """Hosted apps with a limit of 64 MiB under wrk: pauses, and their median, 99th percentile and worst in ms"""
    with Server(bench.folder / "tenant") as server:
        for kind in ("httpserver", "tomcat"):
            jar = make_release(kind, 0, jdk_home(), bench.folder)
            app = server.deploy(kind, jar, java_options=["-verbose:gc"], limits={"memory": "64M"}, **SPEC)
            wrk(Instance(server.process.pid, server.ports["http"] or 0, app.host), bench.args.seconds, 16)
            times = pauses(app.logs())
            print(f"{kind:10} {len(times):6}", *(f"{times[len(times) * at // 1001]:9.2f}" for at in (500, 990, 1000)))
            app.delete().ok()


def neighbour(bench: Bench) -> None:
    """A small app's 99th-percentile latency in ms, beside a neighbour that only spins and one that collects hard"""
    with Server(bench.folder / "neighbour") as server:
        app = server.deploy("small", make_release("httpserver", 0, jdk_home(), bench.folder), **SPEC)
        instance = Instance(server.process.pid, server.ports["http"] or 0, app.host)
        wrk(instance, 2, 2)
        for load in ("spin", "cache"):
            spec: dict[str, Any] = {"args": [load, "256", "600"], "limits": {"memory": "512M"}, "stop_timeout": 0}
            other = server.deploy(load, bench.jar, "other", **spec)
            time.sleep(2)
            print(f"{load:6} {wrk(instance, bench.args.seconds, 2)[1]:9.2f}", flush=True)
            other.delete().ok()


def idle(bench: Bench) -> None:
    """A hosted app that falls idle: its MiB before and after, and the seconds between"""
    with Server(bench.folder / "idle") as server:
        for live in (16, LIVE_MIB):
            spec: dict[str, Any] = {
                "args": ["cache", str(live), "2", "stay"],
                "limits": {"memory": "2G"},
                "stop_timeout": 0,
            }
            app = server.deploy(f"idle{live}", bench.jar, **spec)
            eventually(lambda: "RESULT" in app.logs())  # noqa: B023
            began, before = time.monotonic(), app.status()["usage"]["memory_bytes"] >> 20
            while (after := app.status()["usage"]["memory_bytes"] >> 20) > live * 1.3 + 4:
                if time.monotonic() > began + 30:
                    break
                time.sleep(0.1)
            print(f"{live:5} MiB live {before:6} {after:6} {time.monotonic() - began:6.1f}", flush=True)
            app.delete().ok()


SUITES: dict[str, Callable[[Bench], None]] = {
    suite.__name__: suite for suite in (loads, tight, large, mortal, spring, scaling, parked, tenant, neighbour, idle)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--suite", nargs="+", choices=SUITES, default=list(SUITES))
    parser.add_argument("--load", nargs="+", choices=LOADS, default=LOADS)
    parser.add_argument("--vm", nargs="+", choices=VMS, default=list(VMS))
    parser.add_argument("--seconds", type=int, default=5, help="of timing (default: 5)")
    parser.add_argument("--runs", type=int, default=3, help="to take the median of (default: 3)")
    with tempfile.TemporaryDirectory() as folder:
        bench, tools = Bench(Path(folder), parser.parse_args()), jdk_home() / "bin"
        classes = bench.folder / "classes"
        subprocess.check_call([tools / "javac", "-Xlint:all", "-Werror", "-d", classes, HERE / "Collecting.java"])
        subprocess.check_call([tools / "jar", "-c", "-f", bench.jar, "-e", "Collecting", "-C", classes, "."])
        for name in bench.args.suite:
            print(f"\n{SUITES[name].__doc__}", flush=True)
            SUITES[name](bench)


if __name__ == "__main__":
    main()
