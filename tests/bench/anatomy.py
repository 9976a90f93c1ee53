"""Where one more app's bytes and start time go."""

import re
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from density import FURTHER_APPS, SETTLE_SECONDS, WARMING_APPS, deploy
from harness import Server, jdk_home
from peer import REQUESTS
from real_apps import make_release

MAPPING = re.compile(r"^(\w+)-(\w+) (\S+) \w+ \S+ \d+ *(.*)\n(?:.*\n)*?Pss: +(\d+)", re.M)
GIB = 1 << 30
STACK_GUARD_BYTES = 64 << 10


def kind_of(start: int, size: int, name: str, follows_guard: bool) -> str:
    if name.startswith("/memfd:"):
        return "template pages"
    if name.startswith("/dev/zero"):
        return "compiled code"
    if name.startswith("/"):
        return "mapped files"
    if start < 2 * GIB:
        return "shapes"
    if size > GIB // 4:
        return "heap, slots and cards"
    return "thread stacks" if follows_guard else "malloc"


def resident_kib(pid: int) -> Counter[str]:
    page_tables = re.findall(r"VmPTE:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    kinds, follows_guard = Counter({"page tables": int(page_tables[0])}), False
    for first, end, access, name, kib in MAPPING.findall(Path(f"/proc/{pid}/smaps").read_text()):
        size = int(end, 16) - int(first, 16)
        kinds[kind_of(int(first, 16), size, name, follows_guard)] += int(kib)
        follows_guard = access == "---p" and size == STACK_GUARD_BYTES
    return kinds


def dissect_apps(apps: Sequence[str], folder: Path) -> None:
    for app in apps:
        with Server(folder / f"anatomy-{app}") as server:
            held = []
            for number in range(WARMING_APPS + FURTHER_APPS):
                milliseconds, instance = deploy(server, make_release(app, number, jdk_home(), folder), f"t{number}")
                instance.ask(REQUESTS)
                if number + 1 in (WARMING_APPS, WARMING_APPS + FURTHER_APPS):
                    time.sleep(SETTLE_SECONDS)
                    held.append(resident_kib(server.process.pid))
            start = server.app("app", f"t{number}").status()["start"]
        growth = (held[1] - held[0]).most_common()
        print(f"\n{app}, KiB for one more:", ", ".join(f"{kind} {kib // FURTHER_APPS}" for kind, kib in growth))
        times = {name.removesuffix("_seconds"): 1000 * value for name, value in start.items() if name != "classes"}
        print(
            f"{milliseconds:.1f} ms to answer:",
            ", ".join(f"{name} {value:.1f}" for name, value in times.items()),
            flush=True,
        )
