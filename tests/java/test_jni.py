"""An app's own JNI library behaves as under HotSpot."""

from pathlib import Path

import pytest

SOURCES = Path(__file__).parent / "jni"


@pytest.fixture(scope="module")
def arguments(module_tools):
    library, include = module_tools.folder / "libnatives.so", module_tools.jdk / "include"
    flags = ["-shared", "-fPIC", "-pthread", f"-I{include}", f"-I{include}/linux"]
    built = module_tools.run(["cc", *flags, "-o", library, SOURCES / "natives.c"])
    assert built.returncode == 0, built.stderr
    module_tools.javac("-d", ".", SOURCES / "Natives.java")
    return ["--enable-native-access=ALL-UNNAMED", "Natives", library]


@pytest.mark.parametrize("mode", ["-Xint", "-Xstress:jit", "-Xstress:gc"])
def test_library(module_tools, arguments, mode):
    expected, actual = module_tools.hotspot(*arguments), module_tools.sunda(mode, *arguments)
    assert (expected.returncode, expected.stderr) == (0, "")
    assert (actual.returncode, actual.stderr, actual.stdout) == (0, "", expected.stdout)
