"""The ways in which limits/Stubborn.java resists a stop. The tests and the kill benchmark share this."""

import contextlib
import fcntl
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from harness import App, Server, eventually

SOURCES = Path(__file__).parent / "limits"
RUNNING = ["loop", "counted-loops", "recursion", "finally", "initialiser", "hook", "many-threads", "virtual-threads"]
BLOCKED = ["deadlock", "sleep", "wait", "park", "accept", "read", "write", "receive", "pipe", "select", "file-lock"]
LONG_CALLS = ["copy", "fill", "clone", "direct-buffer", "digest", "checksum", "deflate", "big-integer", "search"]
WAYS = [*RUNNING, *BLOCKED, *LONG_CALLS, "look-up", "output", "collection"]


def server_with_silent_resolver(folder: Path) -> Server:
    library = folder / "unanswered.so"
    subprocess.run(["cc", "-D_GNU_SOURCE", "-shared", "-fPIC", "-o", library, SOURCES / "unanswered.c"], check=True)
    return Server(
        folder / "state", environment={"LD_PRELOAD": str(library), "ASAN_OPTIONS": "verify_asan_link_order=0"}
    )


@contextlib.contextmanager
def resisting(server: Server, jar: Path, way: str, stop_timeout: float) -> Iterator[App]:
    """An app that has had time to get into its way, and for its code to be compiled."""
    app = server.app(way)
    app.data.mkdir(parents=True)
    with (app.data / "lock").open("w") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX)
        spec = {"args": [way], "stop_timeout": stop_timeout, "limits": {"memory": "1G"}}
        server.deploy(way, jar, "default", main_class="Stubborn", **spec)
        eventually(lambda: app.logs("?tail=1"))
        time.sleep(0.15)
        yield app
    app.delete(purge=True).ok()
