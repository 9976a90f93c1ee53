"""What an operator's own tools make of Sunda: a browser, Prometheus, a load balancer, Kubernetes and dpkg."""

from pathlib import Path

import pytest
from harness import Server, compile_java, write_jar


@pytest.fixture(scope="session")
def web_jar(tmp_path_factory):
    sources = sorted((Path(__file__).parents[1] / "server/apps").glob("*.java"))
    return write_jar(tmp_path_factory.mktemp("jars") / "web.jar", compile_java(sources), "Web")


@pytest.fixture
def server(tmp_path):
    with Server(tmp_path / "state") as running:
        yield running
