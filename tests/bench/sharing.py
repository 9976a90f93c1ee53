"""What tenancy costs compiled code, how much of it another app adopts, and what the compiler costs."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fleet import request_rate
from harness import App, Server, jdk_home
from peer import hotspot, plain_copy
from real_apps import SPEC, make_release, maven_build

LIMITS = {"memory": "640M", "cpu": 2, "threads": 64}
LOAD_SECONDS = 20
OTHER_APP = Path(__file__).resolve().parent.parent / "apps/library"


def run_hosted(built: Path, arguments: Sequence[str], folder: Path) -> str:
    """What a program of the suite prints as the only tenant of a new server."""
    with Server(folder / "state") as server:
        libraries = [server.upload(jar) for jar in sorted(built.glob("dependency/*.jar"))]
        spec: dict[str, Any] = {
            "main_class": "bench.Main",
            "args": arguments,
            "java_options": ["-Xmx512m"],
            "restart": "never",
        }
        app = server.deploy("program", built / "programs-1.jar", classpath=libraries, limits=LIMITS, **spec)
        if app.wait_for_exit()["exit_code"] != 0:
            raise RuntimeError(app.logs())
        return app.logs()


def compiler_seconds(pid: int) -> float:
    threads = [task for task in Path(f"/proc/{pid}/task").iterdir() if "ompiler" in (task / "comm").read_text()]
    return sum(int((task / "schedstat").read_text().split()[0]) for task in threads) / 1e9


def optimised_bytes(log: str, pattern: str) -> dict[str, int]:
    """For each library method, the size of the last optimised version that the log names."""
    found = re.findall(rf"{pattern} \d+ (?!app/)(\S+): (\d+) bytes(?!, portable)", log)
    return {method: int(size) for method, size in found}


def load(server: Server, app: App, path: str) -> None:
    request_rate("http", server.ports["http"], app.host, LOAD_SECONDS, path)


def measure_adoption(folder: Path) -> None:
    first, second = make_release("spring", 0, jdk_home(), folder), maven_build(OTHER_APP, jdk_home()) / "app.jar"
    with Server(folder / "adoption") as server:
        load(server, server.deploy("first", first, **SPEC), "/status")
        ours, seen = compiler_seconds(server.process.pid), len(server.log)
        app = server.deploy("second", second, **SPEC, java_options=["-verbose:jit"], limits={"memory": "512M"})
        load(server, app, "/shelves/7?limit=4")
        log = server.log[seen:] + app.logs("?tail=100000")
    own, adopted = optimised_bytes(log, r"\[jit\]"), optimised_bytes(log, r"adopt\]")
    kept = {method: size for method, size in adopted.items() if method not in own}
    with hotspot(plain_copy("spring", folder), []) as instance:
        request_rate("http", instance.port, "localhost", LOAD_SECONDS)
        theirs = compiler_seconds(instance.pid)
    print(f"\nCompilers' CPU time for Spring Boot under load: Sunda {ours:.1f} s, java {theirs:.1f} s")
    count, size = len(own) + len(kept), sum([*own.values(), *kept.values()])
    print(f"A different Spring Boot app ran {count} library methods optimised, and adopted {len(adopted) / count:.0%}.")
    print(f"It kept to those for {len(kept) / count:.0%}, or {sum(kept.values()) / size:.0%} by size", flush=True)
