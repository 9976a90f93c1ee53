"""Sunda accepts the damaged class files that HotSpot accepts, and no others. The error is the same too, unless a file
has several faults, since the specification leaves open which is found first.

MUTANT_COUNT, MUTANT_SEED and MUTANT_JAR (of the originals) widen the search.
"""

import os
import shutil
import zipfile
from collections import Counter
from pathlib import Path

from mutation import mutants

COUNT, SEED = int(os.environ.get("MUTANT_COUNT", "4000")), int(os.environ.get("MUTANT_SEED", "1"))
LARGEST_CLASS = 6000


def javac_as_jar(tools):
    extract = [
        tools.jdk / "bin/jimage",
        "extract",
        "--include",
        "regex:/jdk.compiler/com/.*class",
        tools.jdk / "lib/modules",
    ]
    assert tools.run(extract).returncode == 0
    return shutil.make_archive(tools.folder / "javac", "zip", tools.folder / "jdk.compiler")


def test_verdicts_are_hotspots(tools):
    library = os.environ.get("MUTANT_JAR") or javac_as_jar(tools)
    with zipfile.ZipFile(library) as jar:
        small = [entry.filename for entry in jar.infolist() if entry.file_size < LARGEST_CLASS]
        originals = {name.removesuffix(".class"): jar.read(name) for name in small if name.endswith(".class")}
    with zipfile.ZipFile(tools.folder / "mutants.zip", "w") as archive:
        for number, (name, data) in enumerate(mutants(originals, SEED, COUNT)):
            archive.writestr(f"{number}/{name}", data)
        names = archive.namelist()
    tools.javac("-d", ".", Path(__file__).parent / "mutants/Mutants.java")
    args = ["-XX:TieredStopAtLevel=1", "Mutants", library, "mutants.zip"]
    results = tools.hotspot(*args), tools.sunda(*args)
    assert [(result.returncode, result.stderr) for result in results] == [(0, "")] * 2
    expected, actual = (result.stdout.splitlines() for result in results)
    kinds = Counter(verdict.split()[0] for verdict in expected)
    print(dict(kinds))
    assert min(kinds[kind] for kind in ("accepted", "VerifyError", "ClassFormatError")) > COUNT / 20
    differences = {
        f"{name}\n  HotSpot: {theirs:.200}\n  Sunda:   {ours:.200}": "accepted" in (theirs, ours)
        for name, theirs, ours in zip(names, expected, actual, strict=True)
        if theirs.split()[0] != ours.split()[0]
    }
    print(len(differences), "differ")
    assert not any(differences.values()), "\n".join(filter(differences.get, differences))
    assert len(differences) < COUNT / 50, "\n".join(differences)
