#!/usr/bin/env python3
"""Runs llama.cpp's test-llama-archs on the plug-in that GGML_BACKEND_PATH names, with a process for each architecture.

None may have wrong logits, abort or stop. For each it prints the ops that Tenon refused.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

PROGRAM = "test-llama-archs"


def judge(log: str, status: int) -> tuple[str, str]:
    """A verdict, and its details."""
    errors = re.findall(r"tenon: error: .*", log)
    if status not in (0, 1) or errors:
        return "ABORT", (errors or log.strip().splitlines() or [""])[-1][-300:]
    squared_errors = re.findall(r"[(](\d[.]\d\de[-+]\d+)[)]", log)
    worst = f"{max(map(float, squared_errors), default=0):.0e}"
    if status == 1 or re.search(r"[(]-?(nan|inf)[)]", log):
        return "WRONG", worst
    if not re.search(r"tenon: ran \d+ graphs", log):
        return "skipped", ""
    refused = sorted(set(re.findall(r"tenon: .*refus.*?\b([A-Z][A-Z0-9_]+)[(]\S", log)))
    return "partly" if refused else "whole", " ".join([worst, *refused])


def check(name: str, arguments: argparse.Namespace) -> tuple[str, str]:
    command = [PROGRAM, "-a", name, "-b", "Tenon0", "-s", str(arguments.seed)]
    with tempfile.TemporaryDirectory() as folder:
        variables = {"LD_PRELOAD": str(arguments.preload.resolve()), "TMPDIR": folder, "TENON_PLACEMENT": "1"}
        done = subprocess.run(
            command, capture_output=True, text=True, errors="replace", env=os.environ | variables, check=False
        )
    return judge(done.stdout + done.stderr, done.returncode)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("llama", type=Path, help="llama.cpp's sources, which list the architectures")
    parser.add_argument("preload", type=Path, help="libggml-preload.so")
    parser.add_argument("--arch", action="append", help="only this one; may be repeated")
    parser.add_argument("--seed", type=int, default=1, help="(default: %(default)s)")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    arguments = parser.parse_args()

    listing = arguments.llama / "src/llama-arch.cpp"
    for path in (listing, arguments.preload):
        if not path.is_file():
            parser.error(f"{path} is no file")
    if shutil.which(PROGRAM) is None:
        parser.error(f"{PROGRAM} is not on PATH")
    names = arguments.arch or re.findall(r'\{ LLM_ARCH_\w+, +"([\w.-]+)" +\}', listing.read_text())
    verdicts: Counter[str] = Counter()
    with ThreadPoolExecutor(arguments.jobs) as pool:
        for name, (verdict, text) in zip(names, pool.map(lambda each: check(each, arguments), names), strict=True):
            print(f"{name:20} {verdict:8} {text}", flush=True)
            verdicts[verdict] += 1
    print(", ".join(f"{verdicts[each]} {each}" for each in ("whole", "partly", "WRONG", "ABORT", "skipped")))
    sys.exit(1 if verdicts["WRONG"] or verdicts["ABORT"] or verdicts["skipped"] == len(names) else 0)


if __name__ == "__main__":
    main()
