"""Many apps in one process: private ports, limits that hold, and reloads that leave nothing behind."""

import time

import pytest
from harness import load


def test_two_tenants_all_bind_8080(server, jars):
    apps = [
        server.deploy(name, jars["Web"], tenant, port=8080, env={"VERSION": f"{tenant}/{name}"})
        for tenant in ("red", "blue")
        for name in ("shop", "blog")
    ]
    for app in apps:
        assert (app.get(), app.get("/bound"), app.get("/peer")) == (f"{app.tenant}/{app.name}", "8080", "127.0.0.1")
    assert len({app.get("/identity") for app in apps}) == len(apps)


def test_endless_allocation_gets_out_of_memory_error(server, web, jars):
    with load(web, pause=0.01) as answers:
        job = server.deploy("job", jars["Job"], args=["allocate", "1000"], limits={"memory": "32M"}, restart="never")
        status = job.wait_for_exit()
        greedy = server.deploy("greedy", jars["Web"], port=8080, limits={"memory": "32M"})
        assert "OutOfMemoryError" in greedy.get("/allocate")
    assert set(answers) == {"one"}
    assert "OutOfMemoryError" in job.logs()
    assert (status["state"], "memory" in status["reason"]) == ("failed", True)
    assert greedy.get() == "one"


def test_a_memory_limit_changes_in_the_running_isolate(web):
    identity = web.get("/identity")
    for megabytes in (48, 400):
        web.patch(limits={"memory": f"{megabytes}M"}).ok()
        assert megabytes / 2 < int(web.get("/max-memory")) >> 20 <= megabytes
    assert web.get("/identity") == identity


def cores_used(server, neighbour, seconds=5):
    """By the whole process, while the neighbour goes on answering."""
    started, used = time.monotonic(), server.cpu_seconds()
    for _ in range(seconds):
        time.sleep(1)
        assert neighbour.request(listener="http").text == "one"
    return (server.cpu_seconds() - used) / (time.monotonic() - started)


@pytest.mark.parametrize("threads", [1, 50])
def test_a_spinner_is_held_to_its_cpu_limit(server, web, jars, threads):
    spinner = server.deploy("spinner", jars["Web"], port=8080, stop_timeout=0)
    web.get()
    spinner.get(f"/spin?{threads}")
    for cores in (0.1, 0.3):
        spinner.patch(limits={"cpu": cores}).ok()
        time.sleep(1)
        assert cores_used(server, web) == pytest.approx(cores, abs=0.03)
    assert spinner.status()["version"] == 1
