"""The library's kernels and motifs, each narrowed to one instance, with the requests that are tried on it."""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from random import Random

from sources import ROOT, Declaration, declarations_of, load, narrow, reached_from

REQUESTS = 24
# Of the product of a request's dimensions.
LARGEST = 1 << 22
# These have each hardware op in forms that the library lacks.
HARDWARE = ("stream.tn", "product.tn", "pipeline.tn")


@dataclass(frozen=True)
class Subject:
    file: str
    entry: str
    # By file name: `file` and all that it uses.
    texts: dict[str, str]
    reached: list[Declaration]
    # Each is the options of a `tenon run`. Many are refused, unless a mutant has a looser contract.
    requests: list[list[str]]
    instance: str = ""


def sizes_of(dimension: str, tuning: dict[str, int]) -> tuple[list[int], list[int]]:
    """Those that most contracts admit, the most telling first, and those that few do."""
    if dimension in ("K", "H"):
        chunk = tuning.get("CHUNK", 256)
        # The longest rows use each stage twice.
        longest = chunk * tuning.get("STAGES", 6) + 256
        return [longest, 256, 512, chunk + 256], [0, 2, 4, 33, 34, 64, 72, 96, 124, 192, 260, 320, chunk + 64]
    if dimension in ("I", "J"):
        return [256, 256, 512], [0, 4, 20, 32, 288]
    if dimension in ("N", "T"):
        tile = tuning.get("ROWS", 16 * tuning.get("WARPS", 1)) if dimension == "N" else tuning.get("TOKENS", 2)
        step = 4 if dimension == "N" else 1
        return [tile + step, step, tile, 2 * tile + step], [0, 1, 2, 6, tile - 1, tile + 1, 1028, 2116, 8196]
    if dimension.startswith("N"):
        return [20, 4, 16, 36], [0, 1, 15, 17, 1060]
    if dimension.endswith("_OR_1"):
        return [1, 1], [0, 2, 3, 6]
    return [6, 1, 3, 2], [0, 4, 8, 9, 15]


def draw_requests(signature: str, tuning: dict[str, int], random: Random) -> Iterator[list[str]]:
    views = re.findall(r"(\w+): view<[\w.]+>\[(.*?)\]", signature, re.DOTALL)
    extents = {extent.strip() for _, shape in views for extent in re.sub(r"\(.*\)", "()", shape).split(",")}
    names = [name for name in sorted(extents - set(tuning)) if re.fullmatch(r"N?[A-Z]|N\d|\w+_OR_1|GROUPS", name)]
    sizes = {name: sizes_of(name, tuning) for name in names}
    if re.search(r"T, H, |sink:", signature):  # H counts heads, and is no model's width
        sizes["H"] = sizes_of("heads", tuning)
    scalars = {name: int(kind == "f32") for name, kind in re.findall(r"(\w+): (int|f32)[,)]", signature)}
    for number in range(REQUESTS if sizes else 0):
        values = {name: usual[0] if number == 0 else random.choice(usual) for name, (usual, _) in sizes.items()}
        changed = random.choice(list(sizes))
        if number % 2 == 1:
            values[changed] = random.choice(sizes[changed][1])
        for name in sizes:
            if math.prod(values.values()) > LARGEST and name != changed and number > 0:
                values[name] = sizes[name][0][1]
        if "inner_weights:" in signature and "K" in values:  # a norm's weights are as long as its rows, or absent
            values |= {"C": values["K"], "I": random.choice([0, values["K"]])}
        request = ["--set", ",".join(f"{name}={value}" for name, value in (values | scalars).items())]
        view, shape = random.choice(views)
        gap = random.choice([1, 2, 4, 32, 256])
        length = shape.split(",")[-1].strip()
        if number % 8 == 4:
            request += ["--offset", f"{view}={gap}"]
        elif number % 8 == 6 and "," in shape and length in values:
            request += ["--stride", f"{view}={values[length] + gap}"]
        yield request


def draw_attention_requests(signature: str, tuning: dict[str, int], random: Random) -> Iterator[list[str]]:
    """Its many dimensions depend on each other, so hardly any request of `draw_requests` is admitted."""
    head, layout = tuning.get("HEAD", 64), tuning.get("LAYOUT", 0)
    width = tuning.get("VALUES", head)
    for _ in range(REQUESTS):
        tokens, keys = random.choice([1, 3, 35]), random.choice([8, 136, 400])
        values = {"T": tokens, "G": random.choice([1, 2]), "Q": random.choice([1, 5]), "D": head, "H": 0, "factor": 1}
        values |= {"causal": random.choice([0, 1]), "window": 0, "cap": 0, "max_bias": 0}
        if "pages:" in signature:
            values |= {"DV": width, "N": 9, "L": 16, "B": 1, "W": random.choice([1, 20])}
        else:
            values |= {"S": keys, "P": random.choice([0, tokens]), "R": 40 * (layout == 2), "ENTRIES": 0}
            values |= (
                {"A": width, "B": keys, "transposed": 1} if layout == 1 else {"A": keys, "B": width, "transposed": 0}
            )
        given = [f"{name}={value}" for name, value in values.items() if re.search(rf"\b{name}\b", signature)]
        yield ["--set", ",".join(given)]


def kernel(file: str, name: str, random: Random) -> Subject:
    texts, types, tuning = narrow(file, name, random)
    reached = reached_from(name, texts, list(types.values()))
    signature = texts[file][reached[0].start : reached[0].code]
    requests = list(
        (draw_attention_requests if "causal: int" in signature else draw_requests)(signature, tuning, random)
    )
    instance = ", ".join(f"{key}={value}" for key, value in (types | tuning).items())
    return Subject(file, name, texts, reached, requests, instance)


def lone_motif(random: Random) -> Subject:
    """A motif by itself, where only its own contract keeps it safe."""
    file, entry = random.choice([("packet.tn", "read_packet"), ("dense.tn", "f16.value")])
    requests = [["--set", f"K=8,k={k}"] for k in (0, -1, -4, *range(4, 9))]
    if "." not in entry:
        requests += [["--set", f"K={length},k=8"] for length in (9, 10)]
        requests += [["--set", "K=8,k=0", "--offset", f"row={offset}"] for offset in (1, 2)]
    return Subject(file, entry, load(file), reached_from(entry.split(".")[-1], load(file), []), requests)


def list_subjects() -> dict[str, tuple[Callable[[Random], Subject], float]]:
    """Each with how often it is drawn: kernels that share memory have the most ways to go wrong."""
    subjects: dict[str, tuple[Callable[[Random], Subject], float]] = {"lone_motif": (lone_motif, 1)}
    for file in [*sorted(path.name for path in (ROOT / "kernels").rglob("*.tn")), *HARDWARE]:
        for each in declarations_of(file, load(file)[file]):
            if each.kind == "kernel":
                subject = kernel(file, each.name, Random(0))
                shares = any(
                    re.search("shared |pipeline ", subject.texts[part.file][part.code : part.end])
                    for part in subject.reached
                )
                # These three are slow to prove, and differ only in their ends.
                weight = 0.5 if "two_weights.tn" in subject.texts else 3 if shares else 1
                # A mutant of attention is slow to refute.
                weight = 0.1 if "online_softmax.tn" in subject.texts else weight
                subjects[each.name] = (partial(kernel, file, each.name), weight)
    return subjects


SUBJECTS = list_subjects()
