"""The library's kernels and motifs, each narrowed to one instance, with the requests that are tried on it."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from random import Random

ROOT = Path(__file__).resolve().parents[2]
USE = re.compile(r'^use "(.+)";', re.MULTILINE)
BLOCKS = {"q4_0": 32, "q8_0": 32, "q5_1": 32, "mxfp4": 32, "q4_K": 256, "q6_K": 256}
FLOATS = ["f32", "f16", "bf16"]
REQUESTS = 12


@dataclass(frozen=True)
class Subject:
    file: str
    entry: str
    # By file name: `file` and all that it uses.
    texts: dict[str, str]
    # The declarations that the instance reaches, as (file, name).
    reached: list[tuple[str, str]]
    # Each is the options of a `tenon run`.
    requests: list[list[str]]
    instance: str = ""


@cache
def load(name: str) -> dict[str, str]:
    """A file and all that it uses, to be put side by side: there `use` finds them before the built-in ones."""
    path = next(path for folder in ("motifs", "kernels") for path in (ROOT / folder).rglob(name))
    texts = {name: USE.sub(lambda use: f'use "{Path(use[1]).name}";', path.read_text())}
    for used in USE.findall(texts[name]):
        texts |= load(used)
    return texts


def narrow(text: str, types: dict[str, str], random: Random) -> tuple[str, dict[str, int]]:
    """Leaves a kernel these types and one of its tunings, on the same lines."""
    for parameter, chosen in types.items():
        text = re.sub(rf"\b{parameter} in \w+", f"{parameter} in {{{chosen}}}", text, count=1)
    tune = re.search(r"tune \((.*?)\) in \{(.*?)\}", text, re.DOTALL)
    assert tune, "the kernel lists its tunings as tuples"
    row = random.choice(re.findall(r"\((.*?)\)", tune[2]))
    text = text[: tune.start(2)] + f"({row})" + "\n" * tune[2].count("\n") + text[tune.end(2) :]
    return text, dict(zip(tune[1].split(", "), map(int, row.split(", ")), strict=True))


def block_of(type_name: str) -> int:
    return BLOCKS.get(type_name, 1)


def block_readers(type_name: str) -> list[tuple[str, str]]:
    names = ["locate", "read_bits", "read_bytes", "block_group"] if type_name in BLOCKS else []
    return [("blocks.tn", name) for name in names]


def products(random: Random, w: str, rows: int, tokens: int, lengths: list[int], odd: list[int]) -> list[list[str]]:
    """Shapes on each side of a tile's edge. The later ones are those that only a loosened contract admits."""
    block = block_of(w)
    shapes = [(rows + 1, tokens + 1, lengths[-1]), (1, 1, lengths[0]), (2 * rows, 2 * tokens, lengths[-2])]
    sides = [[0, 1, size - 1, size, size + 1, 2 * size + 1] for size in (rows, tokens)]
    while len(shapes) < REQUESTS - 6:
        shapes.append((random.choice(sides[0]), random.choice(sides[1]), random.choice(lengths)))
    requests = [["--set", f"N={n},T={t},K={k // block * block}"] for n, t, k in shapes]
    for k in random.sample(odd, 2):
        requests.append(["--set", f"N=2,T=2,K={k // block * block}"])
    k = lengths[-2] // block * block
    for operand, unit in (("w", block), ("x", 1)):
        gap = unit * random.choice([1, 2, 4])
        requests.append(["--set", f"N=2,T=2,K={k}", "--stride", f"{operand}={k + gap}"])
        requests.append(["--set", f"N=1,T=1,K={k}", "--offset", f"{operand}={gap}"])
    return requests


def product_kernel(file: str, weights: list[str], random: Random) -> tuple[dict[str, str], str, dict[str, int], str]:
    types = {"W": random.choice(weights), "X": random.choice(FLOATS), "Y": random.choice(FLOATS)}
    texts = dict(load(file))
    texts[file], tuning = narrow(texts[file], types, random)
    return texts, types["W"], tuning, ", ".join(f"{name}={value}" for name, value in (types | tuning).items())


def mma(random: Random) -> Subject:
    texts, w, tuning, instance = product_kernel("mma.tn", ["f16", "bf16", *BLOCKS], random)
    reached = [("mma.tn", "mul_mat_mma"), ("mma.tn", "copies_suit"), ("tile_product.tn", "step_at"), *block_readers(w)]
    reached += [("staging.tn", name) for name in ("stage_rows", "whole_pieces")]
    reached += [("tile_product.tn", name) for name in ("multiply_step", "spread_sums")]
    chunk = tuning["CHUNK"]
    # The longest rows use each stage twice.
    lengths = [256, 0, 64, chunk + 64, chunk, chunk * tuning["STAGES"] + 256]
    requests = products(random, w, tuning["ROWS"], tuning["TOKENS"], lengths, [32, 72, 96, 192, 320])
    return Subject("mma.tn", "mul_mat_mma", texts, reached, requests, instance)


def mat_vec(random: Random) -> Subject:
    texts, w, tuning, instance = product_kernel("mat_vec.tn", [*FLOATS, *BLOCKS], random)
    reached = [("mat_vec.tn", "mul_mat_vec"), ("decoding.tn", "whole_packets"), *block_readers(w)]
    reached += [("packet.tn", "read_packet"), ("packet.tn", "packet_row"), ("reduce.tn", "warp_sum")]
    lengths = [max(4, block_of(w)), 124, 128, 512, 516 + block_of(w) // 4 * 4]
    requests = products(random, w, 2, tuning["TOKENS"], lengths, [0, 2, 5, 6, 34])
    return Subject("mat_vec.tn", "mul_mat_vec", texts, reached, requests, instance)


def general(random: Random) -> Subject:
    texts, w, tuning, instance = product_kernel("general.tn", [*FLOATS, *BLOCKS], random)
    reached = [("general.tn", "mul_mat_general"), ("codec.tn", "value_at"), *block_readers(w)]
    reached += [("reduce.tn", "warp_sum")]
    requests = products(random, w, tuning["WARPS"], tuning["TOKENS"], [block_of(w), 0, 31, max(64, block_of(w)), 2 * block_of(w) + 95], [0, 2, 33])
    return Subject("general.tn", "mul_mat_general", texts, reached, requests, instance)


def read_floor(_: Random) -> Subject:
    requests = [["--set", f"N={n}"] for n in (4, 0, 1, 2, 6, 1024, 8188, 8192, 8196)]
    requests += [["--set", "N=8", "--offset", f"words={offset}"] for offset in (1, 2)]
    return Subject("read_floor.tn", "read_floor", load("read_floor.tn"), [("read_floor.tn", "read_floor")], requests)


def lone_motif(random: Random) -> Subject:
    """A motif by itself, where only its own contract keeps it safe."""
    file, entry, view, extent, index, length, contract = random.choice(
        [
            ("packet.tn", "read_packet", "row", "K", "k", 8, ("packet.tn", "packet_row")),
            ("dense.tn", "f16.value", "row", "K", "k", 8, ("dense.tn", "value")),
        ]
    )
    requests = [["--set", f"{extent}={length},{index}={k}"] for k in (0, -1, -4, *range(length - 4, length + 1))]
    if "." not in entry:
        requests += [["--set", f"{extent}={length + more},{index}={length}"] for more in (1, 2)]
        requests += [["--set", f"{extent}={length},{index}=0", "--offset", f"{view}={offset}"] for offset in (1, 2)]
    return Subject(file, entry, load(file), [(file, entry.split(".")[-1]), contract], requests)


# With how often each is drawn.
SUBJECTS: dict[Callable[[Random], Subject], int] = {mma: 8, mat_vec: 5, general: 4, read_floor: 1, lone_motif: 2}
