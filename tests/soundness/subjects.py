"""The library's kernels and motifs, each narrowed to one instance, with the requests that are tried on it."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from random import Random

ROOT = Path(__file__).resolve().parents[2]
USE = re.compile(r'^use "(.+)";', re.MULTILINE)
CODECS = {"q4_0": "q4_0.tn", "q8_0": "q8_0.tn", "f32": "dense.tn", "f16": "dense.tn", "bf16": "dense.tn"}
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
    return 1 if type_name in FLOATS else 32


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
    texts = load(file)
    texts[file], tuning = narrow(texts[file], types, random)
    return texts, types["W"], tuning, ", ".join(f"{name}={value}" for name, value in (types | tuning).items())


def mma(random: Random) -> Subject:
    texts, w, tuning, instance = product_kernel("mma.tn", ["f16", "bf16", "q4_0", "q8_0"], random)
    reached = [("mma.tn", "mul_mat_mma"), (CODECS[w], "fetch"), ("codec.tn", "step_at")]
    reached += [("staging.tn", name) for name in ("stage_rows", "whole_pieces")]
    reached += [("tile_product.tn", name) for name in ("multiply_step", "spread_sums")]
    chunk = tuning["CHUNK"]
    # The longest rows use each stage twice.
    lengths = [256, 0, 64, chunk + 64, chunk, chunk * tuning["STAGES"] + 256]
    requests = products(random, w, tuning["ROWS"], tuning["TOKENS"], lengths, [32, 72, 96, 192, 320])
    return Subject("mma.tn", "mul_mat_mma", texts, reached, requests, instance)


def mat_vec(random: Random) -> Subject:
    texts, w, tuning, instance = product_kernel("mat_vec.tn", list(CODECS), random)
    reached = [("mat_vec.tn", "mul_mat_vec"), (CODECS[w], "packet"), ("codec.tn", "packet_at")]
    reached += [("packet.tn", "read_packet"), ("packet.tn", "packet_row"), ("reduce.tn", "warp_sum")]
    lengths = [max(4, block_of(w)), 124, 128, 512, 548]
    requests = products(random, w, 2, tuning["TOKENS"], lengths, [0, 2, 5, 6, 34])
    return Subject("mat_vec.tn", "mul_mat_vec", texts, reached, requests, instance)


def general(random: Random) -> Subject:
    texts, w, tuning, instance = product_kernel("general.tn", list(CODECS), random)
    reached = [("general.tn", "mul_mat_general"), (CODECS[w], "value"), ("codec.tn", "value_at")]
    reached += [("reduce.tn", "warp_sum")]
    requests = products(random, w, tuning["WARPS"], tuning["TOKENS"], [block_of(w), 0, 31, 64, 97], [0, 2, 33])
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
            ("codec.tn", "read_word", "units", "U", "i", 6, ("codec.tn", "read_word")),
            ("q4_0.tn", "q4_0.value", "row", "K", "k", 64, ("codec.tn", "value_at")),
            ("q4_0.tn", "q4_0.packet", "row", "K", "k", 64, ("codec.tn", "packet_at")),
            ("q8_0.tn", "q8_0.value", "row", "K", "k", 64, ("codec.tn", "value_at")),
            ("q8_0.tn", "q8_0.packet", "row", "K", "k", 64, ("codec.tn", "packet_at")),
        ]
    )
    requests = [["--set", f"{extent}={length},{index}={k}"] for k in (0, -1, -4, *range(length - 4, length + 1))]
    if "." not in entry:
        requests += [["--set", f"{extent}={length + more},{index}={length}"] for more in (1, 2)]
        requests += [["--set", f"{extent}={length},{index}=0", "--offset", f"{view}={offset}"] for offset in (1, 2)]
    return Subject(file, entry, load(file), [(file, entry.split(".")[-1]), contract], requests)


# With how often each is drawn.
SUBJECTS: dict[Callable[[Random], Subject], int] = {mma: 8, mat_vec: 5, general: 4, read_floor: 1, lone_motif: 2}
