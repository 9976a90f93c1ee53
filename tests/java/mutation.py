"""Damages class files in small ways: mostly their code and stack maps, and sometimes any byte."""

import random
import struct
from collections.abc import Iterator
from dataclasses import dataclass

CONSTANT_BYTES = {3: 4, 4: 4, 5: 8, 6: 8, 7: 2, 8: 2, 9: 4, 10: 4, 11: 4, 12: 4, 15: 3, 16: 2, 17: 4, 18: 4}
OPCODE_COUNT = 202
VERSIONS = (45, 48, 49, 49, 49, 50, 50, 51, 52, 69)


@dataclass
class Layout:
    """Ranges of positions in a sound file."""

    after_pool: range
    parts: list[range]  # each method's frame sizes, instructions, handlers and stack map


def lay_out(data: bytes) -> Layout:
    at = 8
    texts: dict[int, bytes] = {}
    parts: list[range] = []

    def take(form: str) -> int:
        nonlocal at
        at += struct.calcsize(form)
        return int(struct.unpack_from(">" + form, data, at - struct.calcsize(form))[0])

    def skip(length: int) -> range:
        nonlocal at
        at += length
        return range(at - length, at)

    def attributes() -> None:
        for _ in range(take("H")):
            name, length = texts[take("H")], take("I")
            if name == b"Code":
                sizes, code, handlers = skip(4), skip(take("I")), skip(8 * take("H"))
                parts.extend([sizes, handlers, *[code] * (1 + min(len(code) // 4, 15))])
                attributes()
            else:
                parts.extend([skip(length)] * (4 if name == b"StackMapTable" else 0))

    numbers = iter(range(1, take("H")))
    for number in numbers:
        tag = take("B")
        body = skip(take("H") if tag == 1 else CONSTANT_BYTES[tag])
        texts[number] = data[body.start : body.stop]
        if CONSTANT_BYTES.get(tag) == 8:
            next(numbers)
    after_pool = range(skip(6).start, len(data))
    skip(2 * take("H"))
    for _ in ("fields", "methods"):
        for _ in range(take("H")):
            skip(6)
            attributes()
    return Layout(after_pool, [part for part in parts if part])


def mutate(original: bytes, layout: Layout, chance: random.Random) -> bytes:
    data = bytearray(original)
    if chance.random() < 0.4:
        data[7] = chance.choice(VERSIONS)
    for _ in range(chance.choice((1, 1, 1, 2, 3))):
        anywhere = not layout.parts or chance.random() < 0.2
        part = chance.choice([range(len(data)), layout.after_pool] if anywhere else layout.parts)
        at, other = chance.choice(part), chance.choice(part)
        near, flipped = data[at] + chance.choice((-5, -4, -2, -1, 1, 2, 4, 5)), data[at] ^ 1 << chance.randrange(8)
        data[at] = chance.choice((near, near, flipped, data[other], chance.randrange(OPCODE_COUNT), 0)) % 256
    return bytes(data[: chance.choice(layout.after_pool)] if chance.random() < 0.005 else data)


def mutants(originals: dict[str, bytes], seed: int, count: int) -> Iterator[tuple[str, bytes]]:
    chance = random.Random(seed)
    layouts = {name: lay_out(data) for name, data in originals.items()}
    for name in chance.choices(sorted(originals), k=count):
        yield name, mutate(originals[name], layouts[name], chance)
