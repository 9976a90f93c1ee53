"""Certificates of one's own: uploaded, or in files that the settings name."""

import ssl

import pytest
from harness import Server, eventually, make_certificate


def is_served(server, host, certificate):
    try:
        with ssl.create_default_context(cafile=certificate).wrap_socket(
            server.plain_socket("https"), server_hostname=host
        ):
            return True
    except ssl.SSLCertVerificationError:
        return False


def test_a_certificate_is_replaced_with_no_restart_and_outlasts_one(tmp_path, jars):
    old, new = (make_certificate(tmp_path / name, "*.example.com") for name in ("old", "new"))
    with Server(tmp_path / "state") as server:
        server.deploy("web", jars["Web"], "shop", port=80, hosts=["shop.example.com"])
        server.deploy("web", jars["Web"], "other", port=80, hosts=["other.example.com"])
        for pair in (old, new):
            assert "*.example.com" in server.client("cert", "set", "main", *pair, "-t", "shop").stdout
            assert is_served(server, "shop.example.com", pair[0])
        assert not is_served(server, "other.example.com", new[0])
        assert (
            'sunda_certificate_expiry_timestamp_seconds{tenant="shop",name="main"} '
            in server.api("GET", "/metrics").text
        )
        assert "the key is not that of" in server.client("cert", "set", "main", old[0], new[1], "-t", "shop").stderr
    with server:
        assert is_served(server, "shop.example.com", new[0])
        assert server.client("cert", "rm", "main", "-t", "shop").returncode == 0
        server.front("shop.example.com").ok()


def test_a_certificate_file_is_followed(tmp_path):
    config = f"[front_door]\ncertificate_file = {tmp_path}/own.crt\nkey_file = {tmp_path}/own.key"
    with pytest.raises(AssertionError, match="cannot use certificate_file: cannot read"):
        Server(tmp_path / "state", config).start()
    certificate, _ = make_certificate(tmp_path / "own", "a.example.com")
    with Server(tmp_path / "state", config) as server:
        assert is_served(server, "a.example.com", certificate)
        make_certificate(tmp_path / "own", "a.example.com")
        eventually(lambda: is_served(server, "a.example.com", certificate))
