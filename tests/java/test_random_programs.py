"""Random programs give HotSpot's results in every tier. SUNDA_SEEDS=FIRST:END tries other seeds than the usual few."""

import os

import pytest
from random_program import write_program

SEEDS = range(*map(int, os.environ.get("SUNDA_SEEDS", "0:4").split(":")))


@pytest.mark.parametrize("seed", SEEDS)
def test_random_program(tools, seed):
    tools.javac("-nowarn", tools.write("Made.java", write_program(seed)))
    expected = tools.hotspot("-Xint", "Made")
    assert (expected.returncode, expected.stderr) == (0, "")
    for mode in ["-Xint", "-Xmixed", "-Xstress:jit", "-Xstress:jit,gc", "-Xstress:deopt,spill", "-Xstress:jit,deopt"]:
        actual = tools.sunda(mode, "Made")
        assert (mode, actual.returncode, actual.stderr, actual.stdout) == (mode, 0, "", expected.stdout)
