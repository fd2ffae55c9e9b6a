#!/usr/bin/env python3
"""Times q4_0 mul_mat with f16 activations beside the plain CUDA kernel of yardstick.cu, and prints a table."""

import argparse
import json
import statistics
import subprocess

SHAPES = [(12288, 5120), (7168, 5120), (5120, 6144), (5120, 17408), (4096, 4096)]
TOKENS = [1, 4, 8, 16, 32]


def output_of(command: list[str]) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def time_yardstick(program: str) -> dict[tuple[int, int, int], float]:
    """Microseconds by (N, K, T): the best of its tunings, with or without dependent launch."""
    best: dict[tuple[int, int, int], float] = {}
    for line in output_of([program]).splitlines():
        peer, _, n, k, t, _, us, *_ = line.split(",")
        if peer.startswith("probe"):
            key = (int(n), int(k), int(t))
            best[key] = min(float(us), best.get(key, float("inf")))
    return best


def print_row(label: str, times: list[float]) -> None:
    cells = " | ".join(f"{us:.2f}" for us in [*times, statistics.geometric_mean(times)])
    print(f"| {label} | {cells} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tenon", help="the tenon program")
    parser.add_argument("yardstick", help="yardstick.cu, built with nvcc -std=c++20 -O3 -arch=sm_90")
    arguments = parser.parse_args()
    theirs = time_yardstick(arguments.yardstick)
    for t in TOKENS:
        command = [arguments.tenon, "bench", "--op", "mul_mat", "--type", "w=q4_0,x=f16", "--check", "--format", "json"]
        runs = [json.loads(output_of([*command, "--set", f"N={n},K={k},T={t}"])) for n, k in SHAPES]
        if t == TOKENS[0]:
            print(runs[0]["device_name"])
            print("| µs | " + " | ".join(f"{n} x {k}" for n, k in SHAPES) + " | mean |")
            print("| --- " * (len(SHAPES) + 2) + "|")
            print_row("floor", [run["floor_us"] for run in runs])
        print_row(f"T = {t}, Tenon", [run["us"] for run in runs])
        print_row(f"T = {t}, yardstick", [theirs[n, k, t] for n, k in SHAPES])


if __name__ == "__main__":
    main()
