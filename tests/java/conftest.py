"""Fixtures that run one command line under Sunda and under HotSpot, the oracle."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest
from harness import oracle_command


@dataclass
class Tools:
    jdk: Path
    sunda_command: list[str]
    folder: Path

    def run(self, command, env=None, stdin=""):
        environment = {"PATH": os.environ["PATH"], "LC_ALL": "C.UTF-8", "SUNDA_JDK": str(self.jdk), **(env or {})}
        return subprocess.run(
            command, cwd=self.folder, env=environment, input=stdin, capture_output=True, encoding="utf-8", timeout=300
        )

    def sunda(self, *args, **options):
        return self.run([*self.sunda_command, *args], **options)

    def hotspot(self, *args, **options):
        return self.run([*oracle_command(), *args], **options)

    def alike(self, *args, exit_code=0, **options):
        """Sunda's result, having checked its output and exit code against HotSpot's."""
        expected, actual = self.hotspot(*args, **options), self.sunda(*args, **options)
        assert expected.returncode == exit_code, expected.stderr
        assert (actual.returncode, actual.stdout) == (exit_code, expected.stdout), actual.stderr
        return actual

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
        return path

    def javac(self, *args):
        result = self.run([self.jdk / "bin/javac", "-J-XX:TieredStopAtLevel=1", *args])
        assert result.returncode == 0, result.stderr


def make_tools(folder):
    return Tools(Path(os.environ["JDK_HOME"]), [os.environ["SUNDA"], "run"], folder)


@pytest.fixture
def tools(tmp_path):
    return make_tools(tmp_path)


@pytest.fixture(scope="module")
def module_tools(tmp_path_factory):
    """For what the tests of one file build once and share."""
    return make_tools(tmp_path_factory.mktemp("shared"))
