"""Writes a GGUF model of zeros, as sparse files, from a table.

usage: write_model.py TABLE STEM [PARTS]

A row is `NAME TYPE EXTENT...` for a tensor, with `*COUNT` in its name for that many layers, or `KEY = VALUE`.
"""

import math
import re
import struct
import sys
from pathlib import Path

# The number in GGUF files, and the values and bytes of a block.
TYPES = {
    "f32": (0, 1, 4),
    "q4_0": (2, 32, 18),
    "q8_0": (8, 32, 34),
    "q4_K": (12, 256, 144),
    "q8_K": (15, 256, 292),
    "bf16": (30, 1, 2),
    "unknown": (99, 1, 1),
}
ALIGNMENT = 32

Tensor = tuple[str, str, list[int]]


def string(text: str) -> bytes:
    data = text.encode("latin-1")
    return struct.pack("<Q", len(data)) + data


def encode(text: str) -> bytes:
    if text == "false":
        return struct.pack("<IB", 7, 0)
    return struct.pack("<II", 4, int(text)) if text.isdigit() else struct.pack("<I", 8) + string(text)


def write(path: Path, metadata: dict[str, bytes], tensors: list[Tensor]) -> None:
    header = b"GGUF" + struct.pack("<IQQ", 3, len(tensors), len(metadata))
    header += b"".join(string(key) + value for key, value in metadata.items())
    offset = 0
    for name, kind, shape in tensors:
        number, values, size = TYPES[kind]
        header += string(name) + struct.pack(f"<I{len(shape)}QIQ", len(shape), *reversed(shape), number, offset)
        offset += math.prod(shape) // values * size
        offset += -offset % ALIGNMENT
    with path.open("wb") as file:
        file.write(header)
        file.truncate(len(header) + -len(header) % ALIGNMENT + offset)


def main(table: str, stem: str, parts: str = "1") -> None:
    metadata = {}
    tensors: list[Tensor] = []
    for row in filter(None, Path(table).read_text().splitlines()):
        name, kind, *rest = row.encode().decode("unicode_escape").split(" ")
        if kind == "=":
            metadata[name] = encode(rest[0])
            continue
        layers = re.search(r"\*(\d+)", name)
        names = [name.replace(layers[0], str(layer)) for layer in range(int(layers[1]))] if layers else [name]
        tensors += [(each, kind, [int(extent) for extent in rest]) for each in names]
    count = int(parts)
    if count == 1:
        write(Path(f"{stem}.gguf"), metadata, tensors)
        return
    for part in range(count):
        split = {
            "split.no": struct.pack("<IH", 2, part),
            "split.count": struct.pack("<IH", 2, count),
            "split.tensors.count": struct.pack("<Ii", 5, len(tensors)),
        }
        own = tensors[part * len(tensors) // count : (part + 1) * len(tensors) // count]
        write(Path(f"{stem}-{part + 1:05}-of-{count:05}.gguf"), (metadata if part == 0 else {}) | split, own)


if __name__ == "__main__":
    main(*sys.argv[1:])
