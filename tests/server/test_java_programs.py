"""The programs of tests/java give the same output as tenants, with shared shapes and code, as they do on HotSpot."""

import subprocess
from pathlib import Path

import pytest
from harness import compile_java, eventually, oracle_command, write_jar

JAVA_TESTS = Path(__file__).parent.parent / "java"
PROGRAMS = ["Arithmetic", "Dispatch", "Handles", "InflatedClasses", "Initialisation", "Lambdas", "Linkage"]
PROGRAMS += ["LinkageMessages", "LinkageRules", "Loaders", "Routines", "Threads", "VirtualThreads"]


@pytest.fixture(scope="module")
def program_classes():
    sources = [JAVA_TESTS / f"programs/{name}.java" for name in PROGRAMS]
    return compile_java([*sources, JAVA_TESTS / "agent/Agent.java", JAVA_TESTS / "support/Check.java"])


def output_of(server, jar, tenant, **spec):
    job = server.deploy("job", jar, tenant, restart="never", **spec)
    assert job.wait_for_exit()["exit_code"] == 0, job.logs()
    return job.logs().splitlines()


def hotspot_output(*args):
    command = [*oracle_command(), "-Dstdout.encoding=UTF-8", *args]
    return subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stdout.splitlines()


@pytest.mark.parametrize("name", PROGRAMS)
def test_program_in_two_tenants(server, program_classes, tmp_path, name):
    jar = write_jar(tmp_path / "program.jar", program_classes, name)
    expected = hotspot_output("-jar", jar)
    for tenant in ("first", "second"):
        assert output_of(server, jar, tenant) == expected


def test_an_agent_changes_only_its_own_isolate(server, program_classes, tmp_path):
    manifest = {"Launcher-Agent-Class": "Agent$Keeper", "Can-Retransform-Classes": "true"}
    jar = write_jar(tmp_path / "agent.jar", program_classes, "Agent$Keeper", manifest)
    server.api("PUT", "/v1/tenants/trusted", {"grants": ["internals"]}).ok()
    keeper = server.deploy("keeper", jar, "trusted", args=["stay"])
    eventually(lambda: keeper.logs() == "nothing\n")
    plain = write_jar(tmp_path / "plain.jar", program_classes, "Agent$Keeper")
    assert output_of(server, plain, "neighbour") == ["Optional.empty"]
