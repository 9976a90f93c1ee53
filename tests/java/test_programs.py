"""Runs each program in programs/ in each of the VM's modes; docs/testing.md describes their comment lines."""

import re
from dataclasses import replace
from functools import cache
from pathlib import Path

import pytest

HERE = Path(__file__).parent
PROGRAMS = sorted((HERE / "programs").glob("*.java"))
MODES = {
    "default": [],
    "int": ["-Xint"],
    "stress-jit": ["-Xstress:jit"],
    "stress-gc": ["-Xstress:gc"],
    "stress-mark": ["-Xstress:mark,verify"],
}


def setting(program, name):
    return " ".join(re.findall(rf"^// {name}: (.*)", program.read_text(), re.M)).split()


@pytest.fixture(scope="module")
def classes(module_tools):
    module_tools.javac("-g", "-Xlint:all", "-Werror", "-d", ".", *PROGRAMS, *(HERE / "support").glob("*.java"))
    return module_tools.folder


@pytest.fixture(scope="module")
def oracle(tmp_path_factory, module_tools):
    """HotSpot runs each command line once, for all the modes that use it."""
    return cache(lambda *args: replace(module_tools, folder=tmp_path_factory.mktemp("oracle")).hotspot(*args))


@pytest.mark.parametrize(
    ("program", "mode"),
    [
        pytest.param(program, mode, id=f"{program.stem}-{mode}")
        for program in PROGRAMS
        for mode in MODES
        if mode not in setting(program, "skip")
    ],
)
def test_program(tools, oracle, classes, program, mode):
    small = str(mode.startswith("stress")).lower()
    args = [*setting(program, "options"), f"-Dsmall={small}", "-cp", classes, program.stem]
    exit_code = int(*setting(program, "exit") or "0")
    expected = oracle(*args)
    assert (expected.returncode, expected.stderr) == (exit_code, "")
    actual = tools.sunda(*MODES[mode], *args)
    assert (actual.returncode, actual.stderr) == (exit_code, ""), actual.stderr
    assert actual.stdout == expected.stdout
