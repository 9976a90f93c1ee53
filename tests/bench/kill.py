"""How long after the stop timeout a kill has ended an app that resists."""

import statistics
from pathlib import Path

from harness import Server, compile_java, write_jar
from peer import timed
from stubborn import SOURCES, WAYS, resisting, server_with_silent_resolver

STOP_TIMEOUT_MILLIS = 50


def time_kill(server: Server, jar: Path, way: str) -> float:
    with resisting(server, jar, way, STOP_TIMEOUT_MILLIS / 1000) as app:
        return timed(lambda: app.post("stop").ok()) - STOP_TIMEOUT_MILLIS


def time_kills(folder: Path) -> None:
    jar = write_jar(folder / "stubborn.jar", compile_java(sorted(SOURCES.glob("*.java"))))
    with server_with_silent_resolver(folder) as server:
        times = sorted(((time_kill(server, jar, way), way) for way in WAYS), reverse=True)
    median = statistics.median(time for time, _ in times)
    print(f"\nMilliseconds from the stop timeout to the answer, for {len(WAYS)} ways to resist: median {median:.0f}")
    print("The slowest:", ", ".join(f"{way} {time:.0f}" for time, way in times[:5]), flush=True)
