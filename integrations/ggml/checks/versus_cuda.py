#!/usr/bin/env python3
"""Times models on the plug-in that GGML_BACKEND_PATH names and on ggml's CUDA backend.

It prints one table. Needs llama-bench on PATH, and llama-batched-bench for --sequences. GPU 0 must be otherwise idle.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from full_models import MODELS

PROMPT = 1024  # of each sequence, before its decoding is timed
DECODED = 64


@dataclass(frozen=True)
class Run:
    figures: dict[str, float]  # by test: tokens per second, and at the end MiB
    log: str


def output_of(command: list[str], variables: dict[str, str]) -> tuple[str, str, int]:
    """What it prints, its log, and the peak of the GPU's memory."""
    watch = ["nvidia-smi", "-i", "0", "--query-gpu=memory.used", "--format=csv,noheader,nounits", "-lms", "100"]
    with subprocess.Popen(watch, stdout=subprocess.PIPE, text=True) as watcher:
        try:
            done = subprocess.run(command, capture_output=True, text=True, env=os.environ | variables, check=False)
        finally:
            watcher.terminate()
        used = [int(each) for each in watcher.communicate()[0].split()]
    if done.returncode != 0 or not used:
        sys.exit(f"{' '.join(command)} failed:\n{done.stderr[-2000:]}")
    return done.stdout, done.stderr, max(used)


def measure(model: str, arguments: argparse.Namespace, device: str, variables: dict[str, str]) -> Run:
    common = ["-m", model, "-dev", device, "-t", str(arguments.threads)]
    tests = ["-p", "512", "-n", str(DECODED), "-d", arguments.depths, "-r", str(arguments.repeats)]
    text, log, megabytes = output_of(["llama-bench", *common, *tests, "-o", "json"], variables)
    figures = {}
    for test in json.loads(text):
        # The first repeats capture CUDA graphs.
        figures[f"{'decode' if test['n_gen'] else 'prefill'} after {test['n_depth']:,}"] = max(test["samples_ts"])
    for count in arguments.sequences:
        sizes = ["-c", str(count * 2 * PROMPT), "-npp", str(PROMPT), "-ntg", str(DECODED)]
        repeats = ["-npl", ",".join([str(count)] * arguments.repeats)]
        text = output_of(["llama-batched-bench", *common, *sizes, *repeats, "--output-format", "jsonl"], variables)[0]
        rows = [json.loads(line) for line in text.splitlines() if line.startswith("{")]
        figures[f"decode of {count} sequences"] = max(row["speed_tg"] for row in rows)
    return Run(figures | {"MiB at most": megabytes}, log)


def row_of(model: str, arguments: argparse.Namespace) -> dict[str, str]:
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/model.gguf" if model in MODELS else model
        if model in MODELS:
            subprocess.run([sys.executable, Path(__file__).with_name("make_model.py"), model, path], check=True)
        tenon = measure(path, arguments, "Tenon0", {"TENON_PLACEMENT": "1"})
        cuda = measure(path, arguments, "CUDA0", {"GGML_BACKEND_PATH": arguments.cuda})
    refused = sorted(set(re.findall(r"tenon: .*refus.*?\b([A-Z][A-Z0-9_]+)[(]\S", tenon.log)))
    row = {"model": f"`{Path(model).name}`", "off the GPU": ", ".join(refused) or "nothing"}
    for name, ours in tenon.figures.items():
        row[name] = f"{ours:,.0f} / {cuda.figures[name]:,.0f} = **{ours / cuda.figures[name]:.2f}**"
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "models", nargs="+", metavar="MODEL", help=f"a GGUF file, `all`, or one of: {', '.join(MODELS)}"
    )
    parser.add_argument("cuda", help="libggml-cuda.so, of llama-bench's version of ggml")
    parser.add_argument("--depths", default="0", help="tokens in the context, with commas (default: %(default)s)")
    parser.add_argument(
        "--sequences", type=int, action="append", default=[], metavar="N", help="also decode N at once; may be repeated"
    )
    parser.add_argument("--repeats", type=int, default=4, help="the fastest counts (default: %(default)s)")
    parser.add_argument("--threads", type=int, default=4, help="that look up embeddings (default: %(default)s)")
    arguments = parser.parse_args()

    if min([arguments.repeats, arguments.threads, *arguments.sequences]) < 1:
        parser.error("--repeats, --threads and --sequences must be at least 1")
    for program in ["llama-bench", "nvidia-smi", *(["llama-batched-bench"] if arguments.sequences else [])]:
        if shutil.which(program) is None:
            parser.error(f"{program} is not on PATH")
    for index, model in enumerate(MODELS if arguments.models == ["all"] else arguments.models):
        row = row_of(model, arguments)
        for cells in [*([list(row), ["---"] * len(row)] if index == 0 else []), list(row.values())]:
            print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
