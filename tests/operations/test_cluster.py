"""Identical nodes: two behind HAProxy, and the Kubernetes manifests."""

import hashlib
import http.client
import socket
import subprocess
import threading
from collections import Counter
from pathlib import Path

import kubernetes_validate
import pytest
import yaml
from harness import PATIENCE, Server, eventually, exchange, serve_folder, sunda_program

MANIFESTS = Path(__file__).parents[2] / "deploy/kubernetes"
BALANCER = """
defaults
    mode http
    timeout connect 1s
    timeout client 20s
    timeout server 20s
    option redispatch 1
    retries 3
    retry-on {retried}
listen apps
    bind fd@{descriptor}
    option httpchk GET /readyz
    default-server check check-ssl verify none inter 100ms fall 1 rise 1
"""


def ask_until(finished, port, answers):
    connection = http.client.HTTPConnection("127.0.0.1", port, PATIENCE)
    while not finished.wait(0.002):
        answers[exchange(connection, "GET", "/identity", None, {"Host": "web.localhost"}).text] += 1


@pytest.mark.parametrize("end", ["kill", "stop"])
def test_no_request_is_lost_with_a_node(tmp_path, web_jar, end):
    """A node that is stopped drains first, so only a killed one needs the balancer to try again."""
    with serve_folder(web_jar.parent) as url, socket.create_server(("127.0.0.1", 0)) as listener:
        artifact = {"url": f"{url}/web.jar", "sha256": hashlib.sha256(web_jar.read_bytes()).hexdigest()}
        (tmp_path / "apps.yaml").write_text(yaml.dump({"apps": [{"name": "web", "port": 80, "artifact": artifact}]}))
        config = f"[apply]\nfile = {tmp_path}/apps.yaml\n[timeouts]\ndrain = 1"
        with Server(tmp_path / "survivor", config) as survivor:
            nodes = [survivor, Server(tmp_path / "victim", config).start()]
            eventually(lambda: all(node.api("GET", "/readyz").status == 200 for node in nodes))
            identities = [node.app("web").get("/identity") for node in nodes]
            text = BALANCER.format(
                descriptor=listener.fileno(), retried="all-retryable-errors" if end == "kill" else "none"
            )
            for node in nodes:
                text += f"    server {node.state.name} 127.0.0.1:{node.ports['http']} port {node.ports['admin']}\n"
            (tmp_path / "haproxy.cfg").write_text(text)
            balancer = subprocess.Popen(
                ["haproxy", "-db", "-f", tmp_path / "haproxy.cfg"], pass_fds=[listener.fileno()]
            )
            finished, answers = threading.Event(), Counter()
            clients = [
                threading.Thread(target=ask_until, args=(finished, listener.getsockname()[1], answers))
                for _ in range(4)
            ]
            try:
                for client in clients:
                    client.start()
                eventually(lambda: min(answers[identity] for identity in identities) > 100)
                getattr(nodes[1], end)()
                before = answers[identities[0]]
                eventually(lambda: answers[identities[0]] > before + 300)
                assert all(client.is_alive() for client in clients)
                assert set(answers) == set(identities)
            finally:
                finished.set()
                for client in clients:
                    client.join()
                balancer.kill()
                nodes[1].kill()


def test_the_manifests_fit_kubernetes_schemas():
    for name in yaml.safe_load((MANIFESTS / "kustomization.yaml").read_text())["resources"]:
        for document in yaml.safe_load_all((MANIFESTS / name).read_text()):
            kubernetes_validate.validate(document, "1.34", strict=True)
    settings = subprocess.check_output(
        [sunda_program(), "serve", "--check", "--config", MANIFESTS / "sunda.conf"], text=True
    )
    assert "drain = 10" in settings
