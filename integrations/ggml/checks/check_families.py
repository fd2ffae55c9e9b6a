#!/usr/bin/env python3
"""Runs make_tiny.py's families on the plug-in that GGML_BACKEND_PATH names, in one batch and token by token.

The logits, or an encoder's embeddings, must be within 1% by their norm of the CPU's on the same weights as f32,
and no node may be refused.
Where two experts tie for a token, a rounding decides between them, and that token's logits change by tens of percent.
If a family with experts misses the limit, each token is therefore also judged by the nearest of the CPU's results on
weights that differ by no more than f16's rounding. Both errors are then printed.

Needs llama-results and llama-embedding on PATH.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gguf
import numpy as np
from make_tiny import FAMILIES, VOCABULARY
from numpy.typing import NDArray

MOST_ERROR = 0.01
ROUNDED_RUNS = 32
ENCODERS = ("bert", "nomic-bert")
TEXT = "Right by default, or else it stops and says why."  # each byte is a token
FILLER = "more"


Values = NDArray[np.float64]  # a row for each token


class RunError(Exception):
    pass


def run(command: list[str], **variables: str) -> subprocess.CompletedProcess[str]:
    environment = os.environ | variables
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", env=environment, check=False)
    if done.returncode != 0:
        raise RunError(f"{' '.join(command)} exits with {done.returncode}:\n{done.stderr[-2000:]}")
    return done


def results_of(family: str, model: Path, prompt: str, options: list[str], **variables: str) -> tuple[Values, str]:
    """The values, and the log."""
    options = ["-m", str(model), "-c", "256", "-t", "1", "-fit", "off", *options]
    if family in ENCODERS:
        options += ["--no-warmup", "--pooling", "none", "--embd-normalize", "-1", "--embd-output-format", "json"]
        # The program can exit before it has printed its last 512 pieces, so a second prompt follows that may be lost.
        done = run(["llama-embedding", *options, "-p", f"{prompt}\n{FILLER}"], **variables)
        rows = re.findall(r'"embedding": (\[.*\])', done.stdout)[: len(prompt)]
        if len(rows) < len(prompt):
            raise RunError(f"llama-embedding printed {len(rows)} rows for {len(prompt)} bytes")
        return np.array([json.loads(row) for row in rows]), done.stderr
    saved = model.with_name("logits.gguf")
    saved.unlink(missing_ok=True)
    done = run(["llama-results", *options, "-p", prompt, "-o", str(saved)], **variables)
    logits = next(tensor.data for tensor in gguf.GGUFReader(saved).tensors if tensor.name == "logits")
    return np.array(logits, np.float64).reshape(-1, VOCABULARY), done.stderr


def error_of(actual: Values, references: list[Values]) -> float:
    nearest = np.min([np.linalg.norm(actual - each, axis=1) for each in references], axis=0)
    return float(np.linalg.norm(nearest) / np.linalg.norm(references[0]))


def rounded_copy(model: Path, seed: int) -> Path:
    copy = Path(shutil.copy(model, model.with_name("rounded.gguf")))
    random = np.random.default_rng(seed)
    for tensor in gguf.GGUFReader(copy, "r+").tensors:
        tensor.data[...] *= random.uniform(1 - 2**-11, 1 + 2**-11, tensor.data.shape).astype(np.float32)
    return copy


def on_tenon(family: str, model: Path, prompt: str, options: list[str], **variables: str) -> Values:
    values, log = results_of(family, model, prompt, options, TENON_PLACEMENT="1", TENON_STRICT="1", **variables)
    if not re.search(r"tenon: ran \d+ graphs", log) or "tenon: error" in log:
        raise RunError(f"it did not run on Tenon:\n{log[-2000:]}")
    return values


def compare(family: str, folder: Path, arguments: argparse.Namespace) -> tuple[bool, str]:
    model, decoded = folder / "model.gguf", folder / "decoded.gguf"
    make = [sys.executable, str(Path(__file__).with_name("make_tiny.py")), family, "--type", arguments.type]
    run([*make, str(model)])
    run([*make, str(decoded), "--decoded"])
    prompt = TEXT[: arguments.bytes]
    on_device = ["-dev", arguments.devices, *(["--cpu-moe"] if arguments.cpu_moe else [])]
    on_cpu = ["-dev", "none", "-fa", "off"]
    if arguments.invariant and family not in ENCODERS:
        logits = [
            on_tenon(family, model, prompt, [*on_device, "-ub", size], TENON_BATCH_INVARIANT="1")
            for size in ("1", "4", "16")
        ]
        if any(not np.array_equal(each, logits[0]) for each in logits):
            return False, "its bits depend on the batch"
    references = [results_of(family, decoded, prompt, on_cpu)[0]]
    results = [on_tenon(family, model, prompt, on_device)]
    if family not in ENCODERS:  # which need all their tokens at once
        results.append(on_tenon(family, model, prompt, [*on_device, "-ub", "1"]))

    def judge() -> tuple[bool, str]:
        errors = [error_of(each, references) for each in results]
        return all(error <= MOST_ERROR for error in errors), "  ".join(f"{error:.3%}" for error in errors)

    passed, text = judge()
    if passed or "expert_count" not in FAMILIES[family]().keys:
        return passed, text
    references += [results_of(family, rounded_copy(decoded, seed), prompt, on_cpu)[0] for seed in range(ROUNDED_RUNS)]
    passed, with_ties = judge()
    return passed, f"{text}  and where experts may tie  {with_ties}"


def check(family: str, arguments: argparse.Namespace) -> tuple[bool, str]:
    with tempfile.TemporaryDirectory() as folder:
        try:
            return compare(family, Path(folder), arguments)
        except RunError as error:
            return False, str(error)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*", metavar="FAMILY", help="(default: all)")
    parser.add_argument("--type", default="q4_K", help="of the matrices (default: %(default)s)")
    parser.add_argument("--bytes", type=int, default=len(TEXT), help="of the prompt (default and most: %(default)s)")
    parser.add_argument("--devices", default="Tenon0", help="with commas (default: %(default)s)")
    parser.add_argument("--cpu-moe", action="store_true", help="keep the experts on the CPU")
    parser.add_argument("--invariant", action="store_true", help="also require equal bits in batches of 1, 4 and 16")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    arguments = parser.parse_args()

    if unknown := set(arguments.families) - set(FAMILIES):
        parser.error(f"{', '.join(sorted(unknown))}: the families are {', '.join(FAMILIES)}")
    if not 1 <= arguments.bytes <= len(TEXT) or arguments.jobs < 1:
        parser.error(f"--bytes takes 1 to {len(TEXT)}, and --jobs at least 1")
    for program in ("llama-results", "llama-embedding"):
        if shutil.which(program) is None:
            parser.error(f"{program} is not on PATH")
    families = arguments.families or list(FAMILIES)
    failures = 0
    with ThreadPoolExecutor(arguments.jobs) as pool:
        for family, (passed, text) in zip(
            families, pool.map(lambda each: check(each, arguments), families), strict=True
        ):
            print(f"{family:16} {'passed' if passed else 'FAILED'}  {text}", flush=True)
            failures += not passed
    print(f"{len(families) - failures} of {len(families)} families passed")
    sys.exit(1 if failures else 0)


if __name__ == "__main__":
    main()
