"""The stated limits on what a JAR may expand to."""

import io
import struct
import zipfile

import pytest
from harness import Server


def pack(entries, method=zipfile.ZIP_DEFLATED):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", method, compresslevel=1) as archive:
        for name, content in entries.items():
            archive.writestr(name, content)
    return data.getvalue()


def nested(depth):
    return pack({"lib/inner.jar": nested(depth - 1)} if depth > 1 else {"a": b""})


def with_false_size():
    data = bytearray(pack({"a": bytes(40 << 20)}))
    struct.pack_into("<I", data, data.rindex(b"PK\1\2") + 24, 1000)
    return bytes(data)


def with_overlap():
    data = pack({"a": bytes(1000)}, zipfile.ZIP_STORED)
    start, end = data.index(b"PK\1\2"), data.index(b"PK\5\6")
    ending = struct.pack("<4s4H2IH", b"PK\5\6", 0, 0, 9, 9, 9 * (end - start), start, 0)
    return data[:start] + data[start:end] * 9 + ending


@pytest.fixture(scope="module")
def strict_server(tmp_path_factory):
    with Server(
        tmp_path_factory.mktemp("uploads") / "state", "[limits]\njar_expansion = 10M\njar_entries = 50"
    ) as server:
        yield server


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: pack({"a": bytes(11 << 20)}), "more than 10M"),
        (lambda: pack({f"{n}.jar": pack({"a": bytes(4 << 20)}) for n in range(3)}), "more than 10M"),
        (lambda: pack({str(n): b"" for n in range(51)}), "50 entries"),
        (lambda: nested(4), "nested more than 3"),
        (with_false_size, "beyond its stated size"),
        (with_overlap, "overlap"),
    ],
    ids=["large", "large within", "many", "deep", "false size", "overlap"],
)
def test_a_jar_past_a_limit_is_refused(strict_server, make, words):
    assert words in strict_server.api("POST", "/v1/artifacts", make()).problem(413)
    assert not list(strict_server.state.glob("tmp/upload*"))


def test_a_jar_within_the_limits_is_taken(strict_server):
    for jar in (pack({"a": bytes(9 << 20)}), nested(3), pack({"data.zip": b"only so named"})):
        name = strict_server.api("POST", "/v1/artifacts", jar).ok().json["artifact"]
        assert strict_server.api("GET", f"/v1/artifacts/{name}").body == jar
