"""Each runaway stays inside its limit while a neighbour answers, and gives all back. The apps are in limits/."""

import os
import re
import time

import pytest
from harness import Server, eventually

MIB = 1 << 20
MEMORY_RUNAWAYS = [
    *(
        "arrays",
        "objects",
        "direct-buffers",
        "small-direct-buffers",
        "unsafe",
        "small-unsafe",
        "arenas",
        "global-arena",
    ),
    *("mappings", "private-mappings", "deflaters", "inflaters", "classes", "distinct-classes", "hidden-classes"),
    *("interned-strings", "threads", "stacks", "one-stack", "virtual-threads", "finalizers", "folders"),
]


@pytest.fixture(scope="module")
def neighbour(module_server, jars):
    app = module_server.deploy("neighbour", jars["Web"], "quiet", port=8080)
    app.get()
    return app


@pytest.fixture
def run_away(neighbour, server, limits_jar):
    """Deploys a Runaway, and gives the app, how many steps it took, and the error that stopped it."""

    def deploy(kind, tenant="default", name="runaway", **limits):
        spec = {"main_class": "Runaway", "args": [kind], "stop_timeout": 0, "restart": "never", "limits": limits}
        app = server.deploy(name, limits_jar, tenant, **spec)
        refusal = eventually(lambda: neighbour.get() and re.search(r"refused after (\d+): (.+)\n", app.logs()))
        return app, int(refusal[1]), refusal[2]

    return deploy


def make_tenant(server, name, weight=1, **limits):
    server.api("PUT", f"/v1/tenants/{name}", {"limits": limits, "weight": weight}).ok()


def tenant_usage(server, name):
    return server.api("GET", f"/v1/tenants/{name}").ok().json["usage"]


# Memory, threads and descriptors


@pytest.mark.parametrize("kind", MEMORY_RUNAWAYS)
def test_real_memory_stays_within_the_limit_and_is_given_back(server, run_away, kind):
    limit = 48 * MIB
    run_away(kind, memory="8M")[0].delete(purge=True).ok()  # brings in what is shared: the JDK's classes and code
    for _ in range(2):  # a template that the server builds meanwhile is not the app's
        server.settle()
        before = server.reset_peak_memory()
        app, _, error = run_away(kind, memory=limit)
        assert "OutOfMemoryError" in error or "IOException" in error or "Cannot allocate memory" in error
        assert app.status()["usage"]["memory_bytes"] <= limit * 1.01  # reporting the error is never refused
        grown = server.peak_memory() - before
        app.delete(purge=True).ok()
        if grown <= limit * 1.1:
            break
    assert grown <= limit * 1.1
    assert [tenant_usage(server, "default")[name] for name in ("memory_bytes", "threads", "open_files")] == [0] * 3
    if kind != "distinct-classes":  # those stay in the bounded cache of classes, for the next release
        eventually(lambda: server.reset_peak_memory() - before < limit * 0.1, timeout=10)


def test_what_a_living_app_frees_goes_back_to_the_system(server, limits_jar):
    server.settle()
    before = server.reset_peak_memory()
    app = server.deploy("returner", limits_jar, main_class="Returner", stop_timeout=0, limits={"memory": "128M"})
    eventually(lambda: "returned" in app.logs())
    eventually(lambda: server.reset_peak_memory() - before < 32 * MIB)


@pytest.mark.parametrize("kind", ["buffers", "arenas", "deflaters"])
def test_garbage_outside_the_heap_is_cleaned_before_memory_runs_out(server, limits_jar, kind):
    spec = {"main_class": "Litterer", "args": [kind], "limits": {"memory": "64M"}, "restart": "never"}
    app = server.deploy("litterer", limits_jar, **spec)
    assert app.wait_for_exit()["exit_code"] == 0, app.logs()


@pytest.mark.parametrize("kind", ["files", "sockets", "pipes", "folders", "watchers"])
def test_descriptors_stop_at_their_limit(run_away, kind):
    app, _, error = run_away(kind, open_files=40)
    assert "Too many open files" in error or "too many open files" in error
    assert 38 <= app.status()["usage"]["open_files"] <= 40


def test_threads_stop_at_their_limit(run_away):
    app, _, error = run_away("threads", threads=30)
    assert ("unable to create native thread" in error, app.status()["usage"]["threads"]) == (True, 30)


@pytest.mark.parametrize(
    ("kind", "limit", "amount", "usage"),
    [
        ("arrays", "memory", 64 * MIB, "memory_bytes"),
        ("threads", "threads", 100, "threads"),
        ("files", "open_files", 200, "open_files"),
    ],
)
def test_a_tenants_limit_binds_across_its_apps_and_leaves_room_for_a_small_one(
    server, run_away, jars, kind, limit, amount, usage
):
    make_tenant(server, "bound", **{limit: amount})
    small = server.deploy("small", jars["Web"], "bound", port=8080)
    apps = [run_away(kind, "bound", f"runaway{number}")[0] for number in range(1)]
    assert small.get() == "one"
    assert amount * 0.6 < sum(app.status()["usage"][usage] for app in [small, *apps]) <= amount
    assert tenant_usage(server, "bound")[usage] <= amount


def test_the_reason_names_the_tenants_limit(server, limits_jar):
    make_tenant(server, "named", memory="24M")
    spec = {"main_class": "Runaway", "args": ["arrays", "and fail"], "restart": "never"}
    assert "tenant's memory limit of 24M" in server.deploy("job", limits_jar, "named", **spec).wait_for_exit()["reason"]


def test_a_full_tenant_can_reload_but_not_deploy(server, run_away, jars):
    make_tenant(server, "full", memory="32M")
    app, steps, _ = run_away("arrays", "full")
    app.patch(env={"VERSION": "2"}).ok()
    eventually(lambda: app.logs().count("refused") == 2)
    assert int(re.findall(r"refused after (\d+)", app.logs())[1]) > steps * 0.8
    make_tenant(server, "full", memory="16M")
    refusal = server.app("more", "full").put(artifact=server.upload(jars["Job"])).problem(422)
    assert "does not fit within the tenant's limit on memory" in refusal


def test_the_server_keeps_to_its_budget_and_refuses_what_cannot_fit(tmp_path, limits_jar, jars):
    with Server(tmp_path / "state", "[limits]\nmemory = 192M") as server:
        web = server.deploy("web", jars["Web"], port=8080)
        artifact = server.upload(limits_jar)
        refusal = server.app("large").put(artifact=artifact, limits={"memory": "150M"}).problem(422)
        assert "the server has 192M of memory, and 104M of that for apps" in refusal
        for number in range(100):
            app = server.app(f"runaway{number}")
            answer = app.put(artifact=artifact, main_class="Runaway", args=["arrays"], stop_timeout=0, restart="never")
            if answer.status != 201:
                break
            eventually(lambda app=app: "OutOfMemoryError" in app.logs())
        assert "does not fit within the server's limit on memory" in answer.problem(422)
        assert server.peak_memory() <= 192 * MIB
        assert web.get() == "one"
        server.app("runaway0").delete().ok()
        assert server.deploy("job", jars["Job"]).wait_for_exit()["state"] == "exited"


# Disk


def fill(server, jar, kind, count, tenant="default", name="filler", **limits):
    spec = {"main_class": "Filler", "args": [kind, str(count)], "restart": "never", "limits": limits}
    app = server.deploy(name, jar, tenant, **spec)
    return app, app.wait_for_exit()


@pytest.mark.parametrize(
    ("kind", "step_bytes"),
    [(kind, 64 << 10) for kind in ["stream", "append", "channel", "gather", "position"]]
    + [(kind, 64 << 10) for kind in ["asynchronous", "mapping", "length", "transfer"]]
    + [(kind, 68 << 10) for kind in ("copy", "temporary", "deleted")]
    + [(kind, 4 << 10) for kind in ("empty-files", "folders", "links")],
)
def test_every_way_to_fill_the_disk_stops_at_the_limit(server, limits_jar, kind, step_bytes):
    app, status = fill(server, limits_jar, kind, 5000, disk="2M")
    refusal = re.search(r"refused after (\d+): .*Disk quota exceeded", app.logs())
    assert refusal, app.logs()
    assert 1.75 * MIB < int(refusal[1]) * step_bytes <= 2 * MIB
    assert "disk limit of 2M" in status["reason"]


@pytest.mark.parametrize("kind", ["rewrite", "truncate", "delete", "replace"])
def test_disk_that_is_given_back_can_be_used_again(server, limits_jar, kind):
    app, status = fill(server, limits_jar, kind, 500, disk="1M")
    assert status["state"] == "exited", app.logs()
    assert MIB / 2 < int(app.logs().split()[1]) < MIB


def test_data_counts_for_its_tenant_until_it_is_purged(tmp_path, limits_jar):
    with Server(tmp_path / "state") as server:
        make_tenant(server, "keeper", disk="4M")
        first, status = fill(server, limits_jar, "stream", 48, "keeper", "first")
        assert status["usage"]["disk_bytes"] == pytest.approx(3 * MIB, rel=0.05)
        first.delete().ok()
    with server:
        eventually(lambda: tenant_usage(server, "keeper")["disk_bytes"] > 3 * MIB)
        second, status = fill(server, limits_jar, "stream", 48, "keeper", "second")
        assert "tenant's disk limit of 4M" in status["reason"]
        first.delete(purge=True).ok()
        second.post("start").ok()
        assert second.wait_for_exit()["state"] == "exited"


# Processor time. Only ratios and upper bounds are checked: a busy machine may give the server less.


def cpu_seconds_in(seconds, *apps):
    time.sleep(0.5)
    before = [app.status()["usage"]["cpu_seconds"] for app in apps]
    time.sleep(seconds)
    return [app.status()["usage"]["cpu_seconds"] - used for app, used in zip(apps, before, strict=True)]


def use_one_processor():
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])


def spinner(server, jars, tenant, threads, name="spinner"):
    return server.deploy(name, jars["Job"], tenant, args=["spin", str(threads)], stop_timeout=0)


def test_a_tenants_cpu_limit_binds_across_its_apps(server, jars):
    make_tenant(server, "slow", cpu=0.2)
    apps = [spinner(server, jars, "slow", threads, f"spinner{threads}") for threads in (1, 2, 20)]
    began = time.monotonic()
    used = cpu_seconds_in(4, *apps)
    assert min(used) > 0
    assert sum(used) < 0.2 * (time.monotonic() - began) + 0.1
    assert tenant_usage(server, "slow")["throttled_seconds"] > 0


@pytest.mark.parametrize("work", ["compiler", "collector"])
def test_the_vms_work_for_an_app_counts_toward_its_cpu_limit(server, limits_jar, work):
    server.deploy("busy", limits_jar, main_class="Burden", args=[work], stop_timeout=0, limits={"cpu": 0.2})
    time.sleep(1)
    began, used = time.monotonic(), server.cpu_seconds()
    time.sleep(4)
    assert server.cpu_seconds() - used < 0.2 * (time.monotonic() - began) + 0.35


@pytest.mark.parametrize(("weight", "apps", "threads"), [(1, 1, 200), (1, 8, 4), (3, 1, 200)])
def test_tenants_share_by_weight_however_many_threads_they_have(tmp_path, jars, weight, apps, threads):
    with Server(tmp_path / "state", prepare=use_one_processor) as server:
        make_tenant(server, "one", weight)
        single = spinner(server, jars, "one", 1)
        crowd = [spinner(server, jars, "many", threads, f"spinner{number}") for number in range(apps)]
        eventually(lambda: all("spinning" in app.logs() for app in crowd))
        alone, *others = cpu_seconds_in(4, single, *crowd)
        assert alone / sum(others) == pytest.approx(weight, rel=0.2)


def test_all_threads_of_an_app_run_though_it_gets_one_turn_at_a_time(tmp_path, jars):
    with Server(tmp_path / "state", prepare=use_one_processor) as server:
        apps = [server.deploy(f"relay{n}", jars["Job"], args=["relay", "3"], stop_timeout=0) for n in range(6)]
        eventually(lambda: all("ten laps" in app.logs() for app in apps))


def test_a_start_is_not_held_to_the_cpu_limit(server, jars):
    app = server.deploy(
        "web", jars["Web"], port=8080, env={"WORK_MILLIS": "1000"}, limits={"cpu": 0.01}, start_timeout=50
    )
    assert app.status()["usage"]["throttled_seconds"] == 0
    app.patch(stop_timeout=0).ok()
    app.get("/spin?1")
    eventually(lambda: app.status()["usage"]["throttled_seconds"] > 0)
