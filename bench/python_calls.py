#!/usr/bin/env python3
"""Times the host's part of an eager call of a one-kernel route, beside Triton and torch.mm. Prints Markdown."""

import statistics
import time
from collections.abc import Callable
from typing import Any

import torch
import triton
import triton.language as tl

import tenon

CALLS = 100  # too few to fill the GPU's queue
BATCHES = 301
N = K = 256


@triton.jit  # type: ignore[untyped-decorator]
def row_products(w, x, y, k: tl.constexpr):  # type: ignore[no-untyped-def]
    columns = tl.arange(0, k)
    tl.store(y + tl.program_id(0), tl.sum(tl.load(w + k * tl.program_id(0) + columns) * tl.load(x + columns)))


def microseconds(call: Callable[[], Any]) -> float:
    times = []
    for _ in range(BATCHES):
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(CALLS):
            call()
        times.append(time.perf_counter() - start)
    return 1e6 * statistics.median(times) / CALLS


def main() -> None:
    w, x, y = (torch.randn(shape, dtype=torch.float16, device="cuda") for shape in ((N, K), (1, K), (1, N)))
    packed, transposed = tenon.ops.pack(w), w.T
    calls = {
        "`tenon.ops.mul_mat(w, x, out=y)`": lambda: tenon.ops.mul_mat(packed, x, out=y),
        "`tenon.ops.mul_mat(w, x)`": lambda: tenon.ops.mul_mat(packed, x),
        "a Triton kernel of three pointers": lambda: row_products[(N,)](w, x, y, K),
        "`torch.mm(x, w, out=y)`": lambda: torch.mm(x, transposed, out=y),
        "`torch.mm(x, w)`": lambda: torch.mm(x, transposed),
    }
    print(f"| on {torch.cuda.get_device_name()} | µs |\n| --- | --- |")
    for name, call in calls.items():
        print(f"| {name} | {microseconds(call):.1f} |")


if __name__ == "__main__":
    main()
