"""Fails unless two .npy files of f32 have one shape, and agree within the accuracy of a product.

usage: close.py ACTUAL EXPECTED
"""

import array
import ast
import math
import sys
from pathlib import Path

LIMIT = 4e-3


def read(path: str) -> tuple[object, list[float]]:
    header, _, data = Path(path).read_bytes()[10:].partition(b"\n")
    return ast.literal_eval(header.decode().strip()), array.array("f", data).tolist()


def main(actual: str, expected: str) -> int:
    (header, values), (wanted_header, wanted) = read(actual), read(expected)
    error = math.dist(values, wanted) / math.hypot(*wanted)
    print(f"{header}: the relative error is {error:.2g}")
    return 0 if header == wanted_header and error <= LIMIT else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
