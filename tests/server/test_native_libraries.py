"""Native libraries keep statics: an app's own are private to each isolate, and the JDK's work in all of them."""

import subprocess
from pathlib import Path

from harness import build_jar, eventually, jdk_home, oracle_command

JAVA_TESTS = Path(__file__).parent.parent / "java"


def give(app, file):
    """Links the file into the app's own directory. To the dynamic loader it is still the same file."""
    app.data.mkdir(parents=True)
    (app.data / file.name).hardlink_to(file)
    return str(app.data / file.name)


def assert_each_tenant_prints_as_hotspot(server, jar, *files):
    command = [*oracle_command(), "-Djava.awt.headless=true", "-Dstdout.encoding=UTF-8", "-jar", jar, *files]
    expected = subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stdout.splitlines()
    for tenant in ("red", "blue", "green"):
        server.permit(tenant, ["native"])
        args = [give(server.app("job", tenant), file) for file in files]
        job = server.deploy("job", jar, tenant, args=args, restart="never")
        job.wait_for_exit()
        logs = job.logs()
        assert [line for line in expected if line not in logs] == [], logs
        job.delete(purge=True).ok()


def test_each_isolate_has_its_own_copy_of_a_jni_library(server, tmp_path):
    library, include = tmp_path / "libnatives.so", jdk_home() / "include"
    flags = ["-shared", "-fPIC", "-pthread", f"-I{include}", f"-I{include}/linux"]
    subprocess.run(["cc", *flags, "-o", str(library), str(JAVA_TESTS / "jni/natives.c")], check=True)
    jar = build_jar(tmp_path / "natives.jar", [JAVA_TESTS / "jni/Natives.java"], "Natives")
    assert_each_tenant_prints_as_hotspot(server, jar, library)


def test_a_library_is_unloaded_with_its_app(server, jars, tmp_path):
    library = tmp_path / "libpassing.so"
    subprocess.run(["cc", "-shared", "-o", str(library), "-xc", "-"], input="int passing;", text=True, check=True)
    server.permit("native", ["native"])
    path = give(server.app("job", "native"), library)
    job = server.deploy("job", jars["Job"], "native", args=["load", path, "out", "loaded", "await", "never"])
    eventually(lambda: "loaded" in job.logs())
    mappings = Path(f"/proc/{server.process.pid}/maps")
    assert library.name in mappings.read_text()
    job.delete(purge=True).ok()
    assert library.name not in mappings.read_text()


def test_images_work_after_the_isolate_that_loaded_their_libraries_is_gone(server, tmp_path):
    jar = build_jar(tmp_path / "images.jar", [JAVA_TESTS / "programs/Images.java"], "Images")
    assert_each_tenant_prints_as_hotspot(server, jar)
