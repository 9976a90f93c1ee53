"""Reloads of an app that leaks on purpose, under load and beside bad neighbours. SOAK_RELOADS sets how many."""

import os
from pathlib import Path

from harness import Server, compile_java, eventually, load, write_jar

RELOADS = int(os.environ.get("SOAK_RELOADS", "200"))
WARMING_RELOADS = 40
MIB = 1 << 20


def test_reloads_lose_no_request_and_leak_nothing(tmp_path, jars):
    classes = compile_java([Path(__file__).parent / "soak/Leaky.java"])
    with Server(tmp_path / "state") as server:

        def reload(number):
            changed = {**classes, "Leaky.class": classes["Leaky.class"].replace(b"never-closed", b"file-%07d" % number)}
            return server.deploy("leaky", write_jar(tmp_path / "leaky.jar", changed, "Leaky"), port=80)

        def soak(numbers):
            bad = [
                server.deploy("spinner", jars["Job"], "bad", args=["spin", "20"], stop_timeout=0, limits={"cpu": 0.2}),
                server.deploy("hog", jars["Job"], "worse", args=["allocate", "1000"], limits={"memory": "32M"}),
            ]
            app = reload(numbers[0])
            with load(app, pause=0.005) as answers:
                for number in numbers[1:]:
                    reload(number)
            assert set(answers) == {"4"}
            for each in (app, *bad):
                each.delete(purge=True).ok()

        soak(range(WARMING_RELOADS))
        before = server.footprint()
        soak(range(WARMING_RELOADS, WARMING_RELOADS + RELOADS))
        # The cache keeps 4 MiB of releases' own classes, and code that has grown hot meanwhile.
        eventually(lambda: server.footprint().own_bytes < before.own_bytes + 12 * MIB)
        eventually(lambda: server.footprint().descriptors <= before.descriptors)
        eventually(lambda: server.footprint().threads <= before.threads)
        assert server.footprint().mappings <= before.mappings + 20
