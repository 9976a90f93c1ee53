"""-javaagent: transformation at load time, retransformation and redefinition."""

from pathlib import Path

import pytest

HERE = Path(__file__).parent
MANIFEST = "Premain-Class: Agent\nCan-Retransform-Classes: true\nCan-Redefine-Classes: true\n"


@pytest.fixture(scope="module")
def agent(module_tools):
    module_tools.javac("-Xlint:all", "-Werror", "-d", "classes", HERE / "agent/Agent.java", HERE / "support/Check.java")
    manifest = module_tools.write("manifest", MANIFEST)
    made = module_tools.run([module_tools.jdk / "bin/jar", "cfm", "agent.jar", manifest, "-C", "classes", "."])
    assert made.returncode == 0, made.stderr
    return module_tools.folder / "agent.jar"


@pytest.mark.parametrize("mode", ["-Xmixed", "-Xint", "-Xstress:jit", "-Xstress:gc"])
def test_agent_changes_classes(tools, agent, mode):
    args = [f"-javaagent:{agent}=loaded", f"-Dsmall={str(mode != '-Xmixed').lower()}", "Agent"]
    expected, actual = tools.hotspot(*args), tools.sunda(mode, *args)
    assert "retransformed field Subject\nnothing\n" in expected.stdout
    assert (actual.returncode, actual.stdout, actual.stderr) == (0, expected.stdout, "")


def test_missing_agent_is_named(tools):
    result = tools.sunda("-javaagent:absent.jar", "-version")
    assert result.returncode == 1
    assert "Error opening zip file or JAR manifest missing : absent.jar" in result.stderr
