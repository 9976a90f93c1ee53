"""`sunda apply`, and a server that follows such a file."""

import hashlib
import shutil
from pathlib import Path

import pytest
from harness import Server, eventually, serve_folder, write_jar

FILE = """\
owner: team
tenants:
  - name: shop
    limits: {memory: 1G}
secrets:
  - {name: Key, tenant: shop, file: key.txt}
x-service: &service {tenant: shop, port: 8080}
apps:
  - name: web
    <<: *service
    artifact: web.jar
    restart: always
    args: [1.10, true]
    env: {Mode: 010, KEY: {secret: Key}}
    files:
      A.conf: {file: key.txt}
"""


@pytest.fixture
def folder(tmp_path, jars):
    shutil.copy(jars["Web"], tmp_path / "web.jar")
    (tmp_path / "key.txt").write_text("first")
    return tmp_path


def apply(server, folder, text, *options, code=0):
    (folder / "apps.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
    result = server.client("apply", folder / "apps.yaml", *options)
    assert result.returncode == code, result.stderr
    return result.stdout + result.stderr


def test_a_file_is_applied_once_and_a_dry_run_changes_nothing(server, folder):
    assert "app shop/web: would be created" in apply(server, folder, FILE, "--dry-run")
    assert server.api("GET", "/v1/tenants/shop").status == 404
    assert apply(server, folder, FILE) == "tenant shop: created\nsecret shop/Key: set\napp shop/web: created\n"
    app = server.app("web", "shop")
    assert (app.get("/arguments"), app.get("/file?A.conf")) == ("1.10|true", "first")
    assert "KEY=first, Mode=010" in app.get("/environment")
    assert apply(server, folder, FILE).count("unchanged") == 3

    limited = FILE + "    limits: {cpu: 0.5}\n"
    assert "app shop/web: would change: limits\n" in apply(server, folder, limited, "--dry-run")
    (folder / "key.txt").write_text("second")
    assert "app shop/web: changed: " in apply(server, folder, limited)
    assert "KEY=second" in app.get("/environment")


@pytest.mark.parametrize(
    "vary",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("\n", "  \n\n").replace(": ", ":   ").rstrip().encode(),
        lambda text: text.replace("apps", "Apps").replace("port", "PORT").replace("always", "Always").encode(),
    ],
)
def test_a_file_is_read_as_people_save_it(server, folder, vary):
    apply(server, folder, FILE)
    assert apply(server, folder, vary(FILE)).count("unchanged") == 3


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("restart: always", "restrat: always", ':12: unknown field "restrat"'),
        ("restart: always", "restart: sometimes", ':12: restart is "sometimes"'),
        ("memory: 1G", "memory: lots", ':4: limits.memory is "lots"'),
        ("artifact: web.jar", "artifact: gone.jar", ":11: cannot read"),
        ("artifact: web.jar", "artifact: https://example.invalid/a.jar", ":11: a JAR is a path"),
        ("    restart", "\trestart", ":12: found a tab"),
        ("    args", "    restart: never\n    args", ":13: this key is given twice: restart"),
        ("owner", "onwer", ':1: unknown key "onwer"'),
        ("[1.10, true]", "[" * 100000, ":13: it is nested more than 16 deep"),
        (FILE, "", ":1: the file is empty"),
        (FILE, "x-0: &0 [a]\n" + "".join(f"x-{n + 1}: &{n + 1} [*{n}, *{n}]\n" for n in range(40)), "a million values"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_file_is_refused_with_its_line(server, folder, old, new, complaint):
    assert complaint in apply(server, folder, FILE.replace(old, new), code=2)
    assert server.api("GET", "/v1/apps").json["apps"] == []


def test_only_the_owners_apps_are_pruned_and_only_if_all_went_well(server, folder, web):
    apply(server, folder, FILE)
    renamed = FILE.replace("name: web", "name: next")
    assert "app shop/next: shop/next ended" in apply(
        server, folder, renamed.replace("Mode", "CRASH"), "--prune", code=1
    )
    assert "app shop/web: removed" in apply(server, folder, renamed, "--prune")
    assert [app["name"] for app in server.api("GET", "/v1/apps").json["apps"]] == ["web", "next"]


def test_the_annotated_file_is_valid(server, folder, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "hidden")
    (folder / "target").mkdir()
    shutil.copy(folder / "web.jar", folder / "target/catalog.jar")
    (folder / "catalog.properties").write_text("a=b")
    text = (Path(__file__).parents[2] / "conf/apps.yaml").read_text()
    assert "app shop/storefront: would be created" in apply(server, folder, text, "--dry-run")


def test_a_server_follows_its_file_and_fetches_by_hash(tmp_path, classes):
    versions = [write_jar(tmp_path / f"{name}.jar", {**classes, name: b""}, "Web") for name in ("one", "two")]
    with serve_folder(tmp_path) as url:

        def declare(jar, hashed):
            artifact = f"{{url: {url}/{jar.name}, sha256: {hashlib.sha256(hashed.read_bytes()).hexdigest()}}}"
            (tmp_path / "apps.yaml").write_text(f"apps: [{{name: web, port: 80, artifact: {artifact}}}]")

        declare(versions[0], versions[0])
        with Server(tmp_path / "state", f"[apply]\nfile = {tmp_path}/apps.yaml") as server:
            eventually(lambda: server.api("GET", "/readyz").status == 200)
            assert server.app("web").get("/class?one") == "true"
            declare(versions[0], versions[1])
            eventually(lambda: "and not the declared sha256:" in server.log)
            declare(versions[1], versions[1])
            eventually(lambda: server.app("web").get("/class?two") == "true")
            (tmp_path / "apps.yaml").write_text("apps: []")
            eventually(lambda: not server.api("GET", "/v1/apps").json["apps"])
