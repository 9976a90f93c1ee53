"""The apps under apps/, as JARs, and servers to run them on."""

from collections.abc import Iterator
from pathlib import Path

import pytest
from harness import App, Server, compile_java, write_jar


@pytest.fixture(scope="session")
def classes() -> dict[str, bytes]:
    return compile_java(sorted((Path(__file__).parent / "apps").glob("*.java")))


@pytest.fixture(scope="session")
def jars(classes: dict[str, bytes], tmp_path_factory: pytest.TempPathFactory) -> dict[str, Path]:
    folder = tmp_path_factory.mktemp("jars")
    return {name: write_jar(folder / f"{name}.jar", classes, name) for name in ("Web", "Raw", "Job", "Sockets")}


@pytest.fixture(scope="session")
def limits_jar(tmp_path_factory: pytest.TempPathFactory) -> Path:
    sources = sorted((Path(__file__).parent / "limits").glob("*.java"))
    return write_jar(tmp_path_factory.mktemp("jars") / "limits.jar", compile_java(sources))


@pytest.fixture(scope="module")
def module_server(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Server]:
    with Server(tmp_path_factory.mktemp("server") / "state", environment={"SERVER_SECRET": "hidden"}) as running:
        yield running


@pytest.fixture
def server(module_server: Server) -> Iterator[Server]:
    """The module's server. What a test deploys on it is removed afterwards."""

    def apps() -> set[tuple[str, str]]:
        return {(app["name"], app["tenant"]) for app in module_server.api("GET", "/v1/apps").ok().json["apps"]}

    before = apps()
    yield module_server
    for name, tenant in apps() - before:
        module_server.app(name, tenant).delete(purge=True).ok()


@pytest.fixture
def web(server: Server, jars: dict[str, Path]) -> App:
    return server.deploy("web", jars["Web"], port=8080)
