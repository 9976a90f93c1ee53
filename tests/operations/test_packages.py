"""Sunda does its main job when it is installed from the tarball, the Debian package or a clone."""

import os
import subprocess
from pathlib import Path

import pytest
from harness import Server, jdk_home, sunda_program

TOP = Path(__file__).parents[2]


def shell(script, folder, **variables):
    environment = {
        **os.environ,
        "JAVA_HOME": str(jdk_home()),
        **{name: str(value) for name, value in variables.items()},
    }
    for name in ("MAKEFLAGS", "MFLAGS", "MAKELEVEL"):
        environment.pop(name, None)
    subprocess.run(["bash", "-ec", script], cwd=folder, env=environment, check=True)


def assert_it_hosts_an_app(program, web_jar, folder, monkeypatch):
    monkeypatch.setenv("SUNDA", str(program))
    with Server(folder / "state") as server:
        assert server.client("deploy", "web", web_jar, "--port", "80").returncode == 0
        assert server.app("web").get() == "one"
        assert "<title>Sunda</title>" in server.api("GET", "/").text


@pytest.mark.parametrize(
    "unpack",
    [
        'make -C "$BUILD" -s dist; tar -xf "$BUILD"/sunda-*.tar.gz; cd sunda-*',
        'git clone -q "file://$TOP" source; cd source; autoreconf -i',
    ],
    ids=["tarball", "clone"],
)
def test_an_installation_from_source(unpack, web_jar, tmp_path, monkeypatch):
    install = './configure -q --prefix="$PREFIX" CFLAGS=-O0; make -s -j"$(nproc)"; make -s install; rm -r "$PWD"'
    shell(f"{unpack}; {install}", tmp_path, TOP=TOP, BUILD=sunda_program().parent, PREFIX=tmp_path / "prefix")
    assert_it_hosts_an_app(tmp_path / "prefix/bin/sunda", web_jar, tmp_path, monkeypatch)


def test_the_debian_package(web_jar, tmp_path, monkeypatch):
    shell(
        '"$TOP/deploy/make-deb"; dpkg-deb -x "$TOP"/build/sunda_*.deb .', tmp_path, TOP=TOP, DEB_CFLAGS_APPEND="-O1 -g0"
    )
    assert (tmp_path / "usr/share/man/man1/sunda.1.gz").exists()
    assert (tmp_path / "etc/sunda/sunda.conf").exists()
    [unit] = tmp_path.glob("**/system/sunda.service")
    subprocess.run(["systemd-analyze", "security", "--offline=true", "--threshold=25", unit], check=True)
    assert_it_hosts_an_app(tmp_path / "usr/bin/sunda", web_jar, tmp_path, monkeypatch)
