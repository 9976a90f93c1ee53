"""One server hosts unmodified apps from Maven Central side by side, and hot-reloads them."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import Server, jdk_home
from real_apps import APPS, SPEC, make_release, release_name

TENANTS = ("north", "south")
PLACES = [(tenant, name) for tenant in TENANTS for name in APPS]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("apps")
    with Server(folder / "state") as server:
        for number, (tenant, name) in enumerate(PLACES):
            server.deploy(name, make_release(name, number, jdk_home(), folder), tenant, **SPEC)
        yield server


def status(app):
    return app.request("/status").ok().json


@pytest.mark.parametrize(("tenant", "name"), PLACES)
def test_each_app_answers_for_itself(server, tenant, name):
    app = server.app(name, tenant)
    release = release_name(PLACES.index((tenant, name)))
    for count in range(1, 101):
        assert status(app) == {"app": name, "release": release, "requests": count}
    order = {"customer": "Zoë", "items": list(range(5000))}
    echo = app.request("/echo", method="POST", body=json.dumps(order), headers={"Content-Type": "application/json"})
    assert echo.ok().json == order
    assert app.request("/absent").status == 404


@pytest.mark.parametrize("name", APPS)
def test_hot_reload_loses_no_request(server, tmp_path, name):
    app, neighbour = (server.app(name, tenant) for tenant in TENANTS)
    before = status(neighbour)
    done = threading.Event()

    def ask():
        seen = []
        while not done.wait(0.02):
            seen.append(status(app)["release"])
        return seen

    with ThreadPoolExecutor() as pool:
        load = pool.submit(ask)
        try:
            for number in (100, 101):
                server.deploy(name, make_release(name, number, jdk_home(), tmp_path), app.tenant, **SPEC)
                assert status(app)["release"] == release_name(number)
        finally:
            done.set()
    assert load.result() == sorted(load.result())
    assert status(neighbour) == {**before, "requests": before["requests"] + 1}


@pytest.mark.parametrize("name", APPS)
def test_each_app_runs_while_marking_all_the_time(server, tmp_path, name):
    options = ["-Xstress:mark,verify", "-verbose:gc"]
    app = server.deploy(name, make_release(name, 0, jdk_home(), tmp_path), "marked", **SPEC, java_options=options)
    assert [status(app)["requests"] for _ in range(300)] == list(range(1, 301))
    assert "Mixed" in app.logs()
    app.delete().ok()


def test_shutdown_hooks_run_on_stop(server):
    app = server.app("spring", TENANTS[1])
    assert "Started Main" in app.logs()
    app.post("stop").ok()
    app.wait_for_exit()
    assert "Graceful shutdown complete" in app.logs()
