"""Builds Maven projects into a cache outside the tree, and makes releases of the three real apps."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path
from typing import Any

APPS = ("httpserver", "tomcat", "spring")
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "sunda-tests"
MAVEN_JAVA_OPTIONS = "-XX:TieredStopAtLevel=1 --sun-misc-unsafe-memory-access=allow --enable-native-access=ALL-UNNAMED"
MAIN_CLASS = "app/Main.class"
SPEC: dict[str, Any] = {"port": 8080, "start_timeout": 170}


def copy_project(project: Path, folder: Path) -> Path:
    """Copies a project, and the parent POM above it if there is one."""
    copy = shutil.copytree(project, folder / project.name, dirs_exist_ok=True)
    for parent in project.parent.glob("pom.xml"):
        shutil.copy(parent, folder)
    return Path(copy)


def maven_build(project: Path, jdk: Path, *options: str) -> Path:
    """The `target` folder of a built copy. Its path holds a hash of the sources, so it is never stale."""
    files = sorted(path for path in [*project.rglob("*"), project.parent / "pom.xml"] if path.is_file())
    contents = [(str(file.relative_to(project.parent)), file.read_bytes()) for file in files]
    folder = CACHE / f"{project.name}-{hashlib.sha256(repr((contents, options)).encode()).hexdigest()[:12]}"
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "built").exists():
            environment = {**os.environ, "JAVA_HOME": str(jdk), "MAVEN_OPTS": MAVEN_JAVA_OPTIONS}
            command = ["mvn", "-B", "-q", *options, "package"]
            subprocess.run(command, cwd=copy_project(project, folder), env=environment, stdout=sys.stderr, check=True)
            (folder / "built").touch()
    return folder / project.name / "target"


def release_name(number: int) -> str:
    return f"release-{number:06}"


def make_release(app: str, number: int, jdk: Path, folder: Path) -> Path:
    """The app's JAR with its release name changed in the main class: a new program on the same libraries."""
    built = maven_build(Path(__file__).resolve().parent / app, jdk) / "app.jar"
    jar = folder / f"{app}-{number}.jar"
    with zipfile.ZipFile(built) as source, zipfile.ZipFile(jar, "w") as target:
        for entry in source.infolist():
            content = source.read(entry)
            if entry.filename.endswith(MAIN_CLASS):
                content = content.replace(release_name(0).encode(), release_name(number).encode())
            target.writestr(entry, content)
    return jar
