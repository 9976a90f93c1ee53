"""Just enough of an HTTP/2 client to send what a well-behaved one would not. It does not decode response heads."""

import socket
import struct
from collections import defaultdict
from collections.abc import Callable, Sequence

DATA, HEADERS, RESET, SETTINGS, GOAWAY, WINDOW_UPDATE, CONTINUATION = 0, 1, 3, 4, 7, 8, 9
END_STREAM, END_HEADERS = 1, 4
LARGEST_FRAME = 16384


def literal(text: str) -> bytes:
    """An HPACK string."""
    length, prefix = len(text), b""
    if length >= 127:
        length, prefix = length - 127, b"\x7f"
        while length >= 128:
            length, prefix = length >> 7, prefix + bytes([length & 127 | 128])
    return prefix + bytes([length]) + text.encode()


class Client:
    def __init__(self, connection: socket.socket, host: str, window: int = 65535) -> None:
        self.connection, self.host, self.next_stream = connection, host, 1
        self.input = connection.makefile("rb")
        self.bodies: dict[int, bytes] = defaultdict(bytes)
        self.granted: dict[int, int] = defaultdict(int)
        self.resets: dict[int, int] = {}
        self.answered: set[int] = set()
        self.ended: set[int] = set()
        self.told_to_go = self.closed = False
        connection.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")
        self.send(SETTINGS, 0, 0, struct.pack("!HI", 4, window))
        self.grant(0, 1 << 30)

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *exception: object) -> None:
        self.input.close()
        self.connection.close()

    def send(self, kind: int, flags: int, stream: int, payload: bytes = b"") -> None:
        self.connection.sendall(len(payload).to_bytes(3, "big") + struct.pack("!BBI", kind, flags, stream) + payload)

    def grant(self, stream: int, size: int) -> None:
        self.send(WINDOW_UPDATE, 0, stream, struct.pack("!I", size))

    def open(self, path: str, method: str = "GET", headers: Sequence[tuple[str, str]] = (), host: str = "") -> int:
        """A GET is a whole request; any other method leaves the stream open for a body."""
        stream, self.next_stream = self.next_stream, self.next_stream + 2
        fields = [
            (":method", method),
            (":scheme", "http"),
            (":authority", host or self.host),
            (":path", path),
            *headers,
        ]
        block = b"".join(b"\0" + literal(name) + literal(value) for name, value in fields)
        for start in range(0, len(block), LARGEST_FRAME):
            flags = END_HEADERS * (start + LARGEST_FRAME >= len(block)) | END_STREAM * (not start and method == "GET")
            self.send(CONTINUATION if start else HEADERS, flags, stream, block[start : start + LARGEST_FRAME])
        return stream

    def read_until(self, condition: Callable[[], object]) -> None:
        while not condition():
            head = self.input.read(9)
            if not head:
                self.closed = True
                if condition():
                    return
                raise EOFError("the server closed the connection")
            kind, flags, stream = struct.unpack("!BBI", head[3:])
            self.take(kind, flags, stream, self.input.read(int.from_bytes(head[:3], "big")))

    def take(self, kind: int, flags: int, stream: int, payload: bytes) -> None:
        if kind == DATA:
            self.bodies[stream] += payload
        elif kind == HEADERS:
            self.answered.add(stream)
        elif kind == RESET:
            self.resets[stream] = int.from_bytes(payload, "big")
        elif kind == WINDOW_UPDATE:
            self.granted[stream] += int.from_bytes(payload, "big")
        elif kind == SETTINGS and not flags:
            self.send(SETTINGS, 1, 0)
        self.told_to_go |= kind == GOAWAY
        if kind in (DATA, HEADERS) and flags & END_STREAM:
            self.ended.add(stream)

    def body(self, stream: int) -> bytes:
        self.read_until(lambda: stream in self.ended or stream in self.resets)
        return self.bodies[stream]
