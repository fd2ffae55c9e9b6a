#!/usr/bin/env python3
"""Times a model with llama-bench on the plug-in that GGML_BACKEND_PATH names, and on ggml's CUDA backend.

It fails unless Tenon meets its targets for speed, memory and starting. GPU 0 must be otherwise idle.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass

# A test's arguments, and the least that Tenon's speed may be over ggml's without flash attention.
TESTS = {
    "batch 1": (["-p", "0", "-n", "128"], 1.1),
    "batch 8": (["-p", "256", "-n", "0", "-b", "8", "-ub", "8"], 2.0),
    "prefill 512": (["-p", "512", "-n", "0"], 1.5),
}
MOST_MEMORY = 1.1
MOST_COMPILE_SECONDS = 20


@dataclass(frozen=True)
class Run:
    tokens_per_second: float
    megabytes: int
    seconds: float
    log: str


def bench(model: str, device: str, arguments: list[str], **variables: str) -> Run:
    watch = ["nvidia-smi", "-i", "0", "--query-gpu=memory.used", "--format=csv,noheader,nounits", "-lms", "20"]
    command = ["llama-bench", "-m", model, "-dev", device, "-o", "json", *arguments]
    with subprocess.Popen(watch, stdout=subprocess.PIPE, text=True) as watcher:
        try:
            start = time.monotonic()
            done = subprocess.run(command, capture_output=True, text=True, env=os.environ | variables, check=False)
            seconds = time.monotonic() - start
        finally:
            watcher.terminate()
        used = [int(each) for each in watcher.communicate()[0].split()]
    if done.returncode != 0 or not used:
        sys.exit(f"{' '.join(command)} failed:\n{done.stderr[-2000:]}")
    return Run(json.loads(done.stdout)[-1]["avg_ts"], max(used), seconds, done.stderr)


def compilations(run: Run) -> int:
    counts = re.findall(r"compiled (\d+) kernels", run.log)
    if not counts:
        sys.exit(f"Tenon ran no graph:\n{run.log[-2000:]}")
    return int(counts[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a GGUF file")
    parser.add_argument("cuda", help="libggml-cuda.so, of llama-bench's version of ggml")
    arguments = parser.parse_args()

    for program in ("llama-bench", "nvidia-smi"):
        if shutil.which(program) is None:
            parser.error(f"{program} is not on PATH")
    with tempfile.TemporaryDirectory() as cache:
        own = {"TENON_CACHE_DIR": cache, "TENON_STRICT": "1", "TENON_PLACEMENT": "1"}
        first, second = (bench(arguments.model, "Tenon0", ["-p", "512", "-n", "1", "-r", "1"], **own) for _ in range(2))
        print(f"first start: {first.seconds:.1f} s, {compilations(first)} compilations")
        print(f"second start: {second.seconds:.1f} s, {compilations(second)} compilations")
        passed = first.seconds - second.seconds <= MOST_COMPILE_SECONDS and compilations(second) == 0
        print("| tokens/s (MiB) | flash attention | Tenon | ggml | ratio |")
        for flash in "01":
            for name, (test, least) in TESTS.items():
                tenon = bench(arguments.model, "Tenon0", [*test, "-fa", flash], **own)
                cuda = bench(arguments.model, "CUDA0", [*test, "-fa", flash], GGML_BACKEND_PATH=arguments.cuda)
                cells = " | ".join(f"{run.tokens_per_second:.0f} ({run.megabytes})" for run in (tenon, cuda))
                ratio = tenon.tokens_per_second / cuda.tokens_per_second
                print(f"| {name} | {flash} | {cells} | {ratio:.2f} |", flush=True)
                passed &= flash == "1" or (ratio >= least and tenon.megabytes <= MOST_MEMORY * cuda.megabytes)
    print("passed" if passed else "FAILED")
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
