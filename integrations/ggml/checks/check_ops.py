#!/usr/bin/env python3
"""Runs ggml's test-backend-ops on the plug-in that GGML_BACKEND_PATH names, and checks its counts.

That program exits with 0 when it has tested nothing. Here each case that both it and the CPU support must have
passed, and each product must be supported.
"""

import argparse
import csv
import math
import os
import re
import shutil
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

PRODUCTS = ("MUL_MAT", "MUL_MAT_ID")
# Only `test` lists the cases of several nodes.
FUSIONS = ("ADD_RMS_NORM", "RMS_NORM_MUL_ADD", "RMS_NORM_MUL_ROPE", "ROPE_SET_ROWS", "MUL_MAT_ID_FUSION", "TOPK_MOE")

Case = dict[str, str]


def list_cases(program: str, mode: str, filters: tuple[str, ...], device: str = "Tenon0") -> list[Case]:
    command = [program, mode, "-b", device, "--output", "csv", *filters]
    # Each process would have a thread for each core, and they spin while they wait. Only ggml 1.0 takes a count.
    environment = os.environ | {"OMP_WAIT_POLICY": "passive", "TEST_ARG_HARDWARE_CONCURRENCY": "2"}
    done = subprocess.run(command, capture_output=True, text=True, env=environment, check=False)
    if done.returncode != 0:
        print(" ".join(command), f"exits with {done.returncode}:", done.stderr[-2000:], sep="\n")
    lines = [line for line in done.stdout.splitlines() if line.startswith('"')]
    cases = list(csv.DictReader(lines))
    if done.returncode not in (0, 1):
        cases.append({"op_name": mode, "op_params": " ".join(filters), "supported": "1", "error_message": "crash"})
    if mode == "test":
        ran = [case["error_message"] for case in cases if case["supported"] == "1"]
        print(" ".join(filters)[:80], f"passes {ran.count('')} of {len(ran)}", file=sys.stderr)
    return cases


def types_of(case: Case) -> list[str]:
    return re.findall(r"\btype_[ab]=(\w+)", case["op_params"])


def filters_of(case: Case) -> tuple[str, ...]:
    """Products are split by their types, so that all cores have work."""
    if case["op_name"] not in PRODUCTS:
        return ("-o", case["op_name"])
    return ("-o", case["op_name"], "-p", "type_a={},type_b={},".format(*types_of(case)))


def size_of(case: Case) -> int:
    """Only good for ordering the cases of one op."""
    return math.prod(max(int(number), 1) for number in re.findall(r"(?<=[=,\[])\d+(?![.\d])", case["op_params"]))


def sample_of(cases: list[Case], count: int) -> list[Case]:
    """Of each op, up to `count` cases that are spread over its smallest quarter."""
    sample = []
    for op in sorted({case["op_name"] for case in cases}):
        own = sorted((case for case in cases if case["op_name"] == op), key=size_of)
        small = own[: math.ceil(len(own) / 4)]
        sample += small[:: math.ceil(len(small) / count)]
    return sample


def name_of(case: Case) -> str:
    return f"{case['op_name']}({case['op_params']})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="the path of test-backend-ops")
    parser.add_argument("--op", action="append", help="only this one, such as ROPE; may be repeated")
    parser.add_argument(
        "--sample", type=int, metavar="N", help="only up to N small cases of each op, for the simulator"
    )
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    arguments = parser.parse_args()

    if shutil.which(arguments.program) is None:
        parser.error(f"{arguments.program} is no program")
    if arguments.jobs < 1 or (arguments.sample is not None and arguments.sample < 1):
        parser.error("--jobs and --sample must be at least 1")
    wanted = ("-o", ",".join(arguments.op)) if arguments.op else ()
    listed = list_cases(arguments.program, "support", wanted)
    # The CPU backend gives the expected values, so a case that it lacks cannot run.
    on_cpu = list_cases(arguments.program, "support", wanted, "CPU")
    lacking = {(case["op_name"], case["op_params"]) for case in on_cpu if case["supported"] != "1"}
    supported = [case for case in listed if case["supported"] == "1"]
    runnable = [case for case in supported if (case["op_name"], case["op_params"]) not in lacking]
    if arguments.sample:
        runnable = sample_of(runnable, arguments.sample)
        parts = (runnable[job :: arguments.jobs] for job in range(arguments.jobs))
        shards = Counter[tuple[str, ...]](("-o", ",".join(map(name_of, part))) for part in parts if part)
    else:
        shards = Counter(map(filters_of, runnable))
        shards.update(("-o", op) for op in FUSIONS if op in (arguments.op or FUSIONS))
    with ThreadPoolExecutor(arguments.jobs) as pool:
        runs = pool.map(lambda shard: list_cases(arguments.program, "test", shard[0]), shards.most_common())
        tried = [case for cases in runs for case in cases]
    tested = [case for case in tried if case["supported"] == "1"]
    # `support` judges a case of several nodes by its last, and `test` by all.
    in_part = {name_of(case) for case in tried if case["supported"] != "1" and case["op_name"] not in PRODUCTS}
    runnable = [case for case in runnable if name_of(case) not in in_part]

    problems = [] if tested else ["no case ran; does GGML_BACKEND_PATH name the plug-in, and --op a supported op?"]
    problems += [f"{name_of(case)}: {case['error_message']}" for case in tested if case["error_message"]]
    for case in listed:
        if case["op_name"] in PRODUCTS and case["supported"] != "1":
            problems.append(f"{name_of(case)} is refused")
    totals, taken, expected = (Counter(case["op_name"] for case in each) for each in (listed, supported, runnable))
    passed = Counter(case["op_name"] for case in tested if not case["error_message"])
    print(f"{'op':20} {'cases':>6} {'supported':>10} {'to run':>11} {'passed':>7}")
    for op in sorted(expected | passed):
        print(f"{op:20} {totals[op] or '':>6} {taken[op] or '':>10} {expected[op] or '':>11} {passed[op]:>7}")
        if passed[op] < expected[op]:
            problems.append(f"{op}: {passed[op]} of {expected[op]} runnable cases passed")
    print(*problems, f"{passed.total()} passed, {len(problems)} problems", sep="\n")
    sys.exit(1 if problems else 0)


if __name__ == "__main__":
    main()
