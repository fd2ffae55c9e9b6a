#!/usr/bin/env python3
"""Times a model on the plug-in that GGML_BACKEND_PATH names and on ggml's CUDA backend, with llama.cpp's defaults.

Needs llama-bench on PATH, and llama-batched-bench for --sequences. GPU 0 must be otherwise idle.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass

PROMPT = 1024  # of each sequence, before its decoding is timed
DECODED = 64


@dataclass(frozen=True)
class Run:
    tokens_per_second: dict[str, float]  # by test
    megabytes: int


def output_of(command: list[str], variables: dict[str, str]) -> tuple[str, int]:
    """What it prints, and the peak of the GPU's memory."""
    watch = ["nvidia-smi", "-i", "0", "--query-gpu=memory.used", "--format=csv,noheader,nounits", "-lms", "100"]
    with subprocess.Popen(watch, stdout=subprocess.PIPE, text=True) as watcher:
        try:
            done = subprocess.run(command, capture_output=True, text=True, env=os.environ | variables, check=False)
        finally:
            watcher.terminate()
        used = [int(each) for each in watcher.communicate()[0].split()]
    if done.returncode != 0 or not used:
        sys.exit(f"{' '.join(command)} failed:\n{done.stderr[-2000:]}")
    return done.stdout, max(used)


def measure(arguments: argparse.Namespace, device: str, variables: dict[str, str]) -> Run:
    common = ["-m", arguments.model, "-dev", device]
    tests = ["-p", "512", "-n", str(DECODED), "-d", arguments.depths, "-r", str(arguments.repeats)]
    text, megabytes = output_of(["llama-bench", *common, *tests, "-o", "json"], variables)
    speeds = {}
    for test in json.loads(text):
        # The first repeat may compile kernels for its length of context.
        speeds[f"{'decode' if test['n_gen'] else 'prefill'} after {test['n_depth']}"] = max(test["samples_ts"])
    if count := arguments.sequences:
        sizes = ["-c", str(count * 2 * PROMPT), "-npp", str(PROMPT), "-ntg", str(DECODED)]
        repeats = ["-npl", ",".join([str(count)] * arguments.repeats)]
        text = output_of(["llama-batched-bench", *common, *sizes, *repeats, "--output-format", "jsonl"], variables)[0]
        rows = [json.loads(line) for line in text.splitlines() if line.startswith("{")]
        speeds[f"decode of {count} sequences"] = max(row["speed_tg"] for row in rows)
    return Run(speeds, megabytes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a GGUF file")
    parser.add_argument("cuda", help="libggml-cuda.so, of llama-bench's version of ggml")
    parser.add_argument("--depths", default="0", help="tokens in the context, with commas (default: %(default)s)")
    parser.add_argument("--sequences", type=int, default=0, metavar="N", help="also decode N sequences at once")
    parser.add_argument("--repeats", type=int, default=3, help="the fastest counts (default: %(default)s)")
    arguments = parser.parse_args()

    if arguments.repeats < 1 or arguments.sequences < 0:
        parser.error("--repeats must be at least 1, and --sequences not negative")
    for program in ["llama-bench", "nvidia-smi", *(["llama-batched-bench"] if arguments.sequences else [])]:
        if shutil.which(program) is None:
            parser.error(f"{program} is not on PATH")
    tenon = measure(arguments, "Tenon0", {})
    cuda = measure(arguments, "CUDA0", {"GGML_BACKEND_PATH": arguments.cuda})
    print("| test | Tenon, tokens/s | ggml | ratio |")
    for name, ours in tenon.tokens_per_second.items():
        theirs = cuda.tokens_per_second[name]
        print(f"| {name} | {ours:,.0f} | {theirs:,.0f} | {ours / theirs:.2f} |")
    print(f"| MiB at most | {tenon.megabytes:,} | {cuda.megabytes:,} | {tenon.megabytes / cuda.megabytes:.2f} |")


if __name__ == "__main__":
    main()
