"""javac under Sunda writes the class files that it writes under HotSpot."""

import zipfile

TEMPLATE = """package generated;
import java.util.*;
public sealed interface Unit{n}<T extends Comparable<T>> {{
    record Leaf<T extends Comparable<T>>(T value, double weight) implements Unit{n}<T> {{}}
    record Branch<T extends Comparable<T>>(List<Unit{n}<T>> parts, Unit{previous}<T> link) implements Unit{n}<T> {{}}
    default String describe() {{
        return switch (this) {{
            case Leaf<T>(T value, double weight) -> value + "@" + weight * {n}.5;
            case Branch<T> branch -> branch.parts().stream().map(part -> part.describe() + {n}).sorted()
                    .reduce(branch.link().describe(), String::concat);
        }};
    }}
}}
"""


def sources(tools):
    """The JDK's own java.util where the JDK ships its sources, else as many generated files."""
    archive = tools.jdk / "lib/src.zip"
    if not archive.exists():
        return [tools.write(f"src/Unit{n}.java", TEMPLATE.format(n=n, previous=n // 2)) for n in range(300)]
    with zipfile.ZipFile(archive) as source:
        names = [name for name in source.namelist() if name.startswith("java.base/java/util/") and name[-1] != "/"]
        source.extractall(tools.folder, names)
    return ["--patch-module", "java.base=java.base", *names]


def class_files(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.class")}


def test_class_files_are_identical(tools):
    javac = ["-m", "jdk.compiler/com.sun.tools.javac.Main", "-g", "-nowarn", *sources(tools), "-d"]
    for result in tools.hotspot("-XX:TieredStopAtLevel=1", *javac, "hotspot"), tools.sunda(*javac, "sunda"):
        assert result.returncode == 0, result.stderr
    expected, actual = class_files(tools.folder / "hotspot"), class_files(tools.folder / "sunda")
    assert len(expected) > 800
    assert actual.keys() == expected.keys()
    assert [name for name in expected if actual[name] != expected[name]] == []
