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
MAIN_CLASS = "app/Main.class"
SPEC: dict[str, Any] = {"port": 8080, "start_timeout": 170}


def maven_build(project: Path, jdk: Path) -> Path:
    """A built copy of the project. Its name holds a hash of the sources, so it is never stale."""
    sources = sorted(project.rglob("*"))
    files = [path.relative_to(project) for path in sources if path.suffix in (".xml", ".java", ".properties")]
    digest = hashlib.sha256(b"".join(bytes(file) + (project / file).read_bytes() for file in files))
    copy = CACHE / f"{project.name}-{digest.hexdigest()[:12]}"
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / f"{project.name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (copy / "built").exists():
            for file in files:
                (copy / file).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(project / file, copy / file)
            environment = {**os.environ, "JAVA_HOME": str(jdk)}
            subprocess.run(["mvn", "-B", "-q", "package"], cwd=copy, env=environment, stdout=sys.stderr, check=True)
            (copy / "built").touch()
    return copy


def release_name(number: int) -> str:
    return f"release-{number:06}"


def make_release(app: str, number: int, jdk: Path, folder: Path) -> Path:
    """The app's JAR with its release name changed in the main class: a new program on the same libraries."""
    built = maven_build(Path(__file__).resolve().parent, jdk) / app / "target/app.jar"
    jar = folder / f"{app}-{number}.jar"
    with zipfile.ZipFile(built) as source, zipfile.ZipFile(jar, "w") as target:
        for entry in source.infolist():
            content = source.read(entry)
            if entry.filename.endswith(MAIN_CLASS):
                content = content.replace(release_name(0).encode(), release_name(number).encode())
            target.writestr(entry, content)
    return jar
