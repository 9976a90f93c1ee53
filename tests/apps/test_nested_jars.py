"""A hosted app finds in the nested JARs of a Spring Boot JAR exactly what it finds on HotSpot."""

import subprocess
import zipfile
from pathlib import Path

import pytest
from harness import Server, compile_java, jdk_home, oracle_command, write_jar
from real_apps import make_release

LOADER = "org/springframework/boot/loader/"
NAMES = [
    *("a/one.txt", "a/two.txt", "a/absent.txt", "a", "a/", "a/b", "a/ONE.txt", "a/.hidden", "a/x$1-_.txt", "zip64.txt"),
    *("a/b/../one.txt", "./a/one.txt", "/a/one.txt", "a//one.txt", "a/one.txt/", "a/sp ace.txt", "a/sp%20ace.txt"),
    *("a/é.txt", "a/one.txt#x", "a/newer.txt", "a/future.txt", "META-INF/versions/11/a/newer.txt", "a/commented.txt"),
]


def library(path, names, comment=b"", **attributes):
    write_jar(
        path, {name: b"" if name.endswith("/") else name.encode("ascii", "replace") for name in names}, None, attributes
    )
    with zipfile.ZipFile(path, "a") as archive:
        archive.comment = comment
    return path


@pytest.fixture(scope="module")
def jar(tmp_path_factory):
    folder = tmp_path_factory.mktemp("nested")
    with zipfile.ZipFile(make_release("spring", 0, jdk_home(), folder)) as spring:
        entries = {
            name: spring.read(name) for name in spring.namelist() if name.startswith((LOADER, "META-INF/services"))
        }
    entries["BOOT-INF/classes/"] = b""
    entries["BOOT-INF/classes/Finder.class"] = compile_java([Path(__file__).with_name("Finder.java")])["Finder.class"]
    jar = write_jar(
        folder / "app.jar", entries, LOADER.replace("/", ".") + "launch.JarLauncher", {"Start-Class": "Finder"}
    )
    versioned = ["META-INF/versions/11/a/newer.txt", "META-INF/versions/99/a/future.txt"]
    libraries = [
        library(folder / "large.jar", [*(f"many/{number}" for number in range(66_000)), "zip64.txt"]),
        library(
            folder / "plain.jar", ["a/", "a/b/", "a/one.txt", "a/.hidden", "a/x$1-_.txt", "a/sp ace.txt", "a/é.txt"]
        ),
        library(folder / "unused.jar", [f"other/{number}.txt" for number in range(500)]),
        library(folder / "versions.jar", versioned, **{"Multi-Release": "true"}),
        library(folder / "with space.jar", ["a/one.txt", "a/two.txt"]),
        library(folder / "commented.jar", ["a/commented.txt"], b"a comment"),
    ]
    with zipfile.ZipFile(jar, "a") as archive:
        for path in libraries:
            archive.write(path, f"BOOT-INF/lib/{path.name}")
    return jar


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("state")) as server:
        yield server


def run(server, name, jar, **spec):
    app = server.deploy(name, jar, restart="never", **spec)
    assert app.wait_for_exit()["exit_code"] == 0, app.logs()
    return app.logs()


def test_every_name_gives_what_it_gives_on_hotspot(server, jar):
    expected = subprocess.check_output([*oracle_command(), "-jar", jar, *NAMES], text=True, env={"LC_ALL": "C.UTF-8"})
    assert "> a/newer.txt lib/versions.jar!/a/newer.txt=META-INF/versions/11/a/newer.txt" in expected
    assert run(server, "names", jar, args=NAMES) == expected


def test_a_jar_that_lacks_a_name_is_not_opened(server, jar):
    log = run(server, "opened", jar, args=["a/two.txt"], java_options=["-Dloader.debug=true"])
    opened = [line for line in log.splitlines() if "Created nested jar file" in line]
    assert any("with space.jar" in line for line in opened)
    assert not any("unused.jar" in line for line in opened)
