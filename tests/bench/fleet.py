"""Many apps together, and apps under load from wrk."""

import contextlib
import re
import statistics
import subprocess
import time
from pathlib import Path

from density import deploy
from harness import Server, cpu_seconds_of, eventually, jdk_home, make_certificate
from peer import TUNED, Instance, await_answer, free_port, hotspot, memory_mib, plain_copy, timed, trained_copies
from real_apps import SPEC, make_release

FLEET = 8
FLEET_REQUESTS = 3000
CROWD = 2000
IDLE_SECONDS = 10
NGINX = """
daemon off; pid {folder}/pid; error_log {folder}/errors; worker_processes auto; events {{}}
http {{
    access_log {folder}/access.log combined buffer=64k;
    keepalive_requests 1000000;
    upstream app {{ server 127.0.0.1:{app_port}; keepalive 64; keepalive_requests 1000000; }}
    server {{
        listen 127.0.0.1:{port} ssl;
        ssl_protocols TLSv1.3; ssl_certificate {certificate}; ssl_certificate_key {key};
        location / {{ proxy_pass http://app; proxy_http_version 1.1; proxy_set_header Connection "";
            proxy_set_header Host $host; proxy_set_header X-Forwarded-For $remote_addr; }}
    }}
}}
"""


def compare_fleets(folder: Path) -> None:
    jars = [make_release("tomcat", number, jdk_home(), folder) for number in range(FLEET)]
    with Server(folder / "fleet") as server:
        for number, jar in enumerate(jars):
            deploy(server, jar, f"tenant-{number}")[1].ask(FLEET_REQUESTS)
        ours = server.cpu_seconds()
    theirs = 0.0
    for copy in trained_copies("tomcat", FLEET, folder):
        with hotspot(copy, TUNED) as instance:
            instance.ask(FLEET_REQUESTS)
            theirs += cpu_seconds_of(instance.pid)
    print(f"\nCPU time of {FLEET} Tomcats, started and asked {FLEET_REQUESTS} times each, on a cold server:")
    print(f"Sunda {ours:.2f} s, HotSpot {theirs:.2f} s, {theirs / ours:.2f}x", flush=True)


def request_rate(scheme: str, port: int | None, host: str, seconds: int, path: str = "/status") -> float:
    command = ["wrk", "-t1", "-c16", f"-d{seconds}s", "-H", f"Host: {host}", f"{scheme}://127.0.0.1:{port}{path}"]
    report = subprocess.check_output(command, text=True)
    if "Non-2xx" in report or "Socket errors" in report:
        raise RuntimeError(report)
    return float(re.findall(r"Requests/sec: *([\d.]+)", report)[0])


def compare_rates(app: str, warm_up: int, folder: Path) -> None:
    """Over HTTPS, through the front door and through nginx; and then in the first second after a reload."""
    with Server(folder / f"rate-{app}") as server:
        deployed = server.deploy("app", make_release(app, 0, jdk_home(), folder), **SPEC)
        ours = [request_rate("https", server.ports["https"], deployed.host, seconds) for seconds in (warm_up, 5)][1]
        server.deploy("app", make_release(app, 1, jdk_home(), folder), **SPEC)
        reloaded = request_rate("https", server.ports["https"], deployed.host, 1)
    with hotspot(plain_copy(app, folder), []) as instance:
        port, (certificate, key) = free_port(), make_certificate(folder / "nginx", "localhost")
        settings = NGINX.format(folder=folder, app_port=instance.port, port=port, certificate=certificate, key=key)
        (folder / "nginx.conf").write_text(settings)
        with subprocess.Popen(["nginx", "-c", folder / "nginx.conf"]) as nginx:
            try:
                eventually((folder / "pid").exists)
                theirs = [request_rate("https", port, "localhost", seconds) for seconds in (warm_up, 5)][1]
            finally:
                nginx.terminate()
    print(f"\n{app}, requests a second over HTTPS: Sunda {ours:.0f}, nginx and java {theirs:.0f}, {ours / theirs:.2f}x")
    print(f"In the first second after a reload: {reloaded:.0f}, {reloaded / ours:.0%} of before", flush=True)


def measure_crowd(folder: Path) -> None:
    server, times, hosts = Server(folder / "crowd"), [], []
    with server:
        for number in range(CROWD):
            milliseconds, instance = deploy(
                server, make_release("httpserver", number, jdk_home(), folder), f"t{number}"
            )
            times.append(milliseconds)
            hosts.append(instance.host)
        time.sleep(2 * IDLE_SECONDS)
        before = server.cpu_seconds()
        time.sleep(IDLE_SECONDS)
        idle, held = (server.cpu_seconds() - before) / IDLE_SECONDS, server.footprint()
        print(
            f"\n{CROWD} HttpServer services: {memory_mib(server.process.pid):.0f} MiB, {held.threads} threads,", end=" "
        )
        print(f"{held.mappings} mappings, {idle:.1%} of a core when idle")
        early, late = statistics.median(times[5:15]), statistics.median(times[-10:])
        print(f"Deploying the tenth took {early:.1f} ms, and the last {late:.1f} ms", flush=True)

    def restart(running: contextlib.ExitStack) -> None:
        running.enter_context(server)
        eventually(lambda: server.api("GET", "/readyz").status == 200, 120)
        for host in hosts:
            await_answer(Instance(server.process.pid, server.ports["http"] or 0, host), lambda: True)

    with contextlib.ExitStack() as running:
        print(f"After a restart all had answered in {timed(lambda: restart(running)) / 1000:.1f} s", flush=True)
