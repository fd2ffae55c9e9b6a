#!/usr/bin/env python3
"""Times MUL_MAT of ggml's CUDA backend with a cold L2, on f32 activations; writes a CSV for `tenon bench --peers`."""

import argparse
import csv
import ctypes
import random
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

COLD_BYTES = 300 << 20
# ggml has no events around a graph, so this many calls share the host's wait.
CALLS = 256
REPLAYS = 11
WARM_UPS = 3  # it captures a CUDA graph once it has seen the same one twice
TYPES = {"q4_0": 2, "q8_0": 8, "q4_K": 12, "q5_K": 13, "q6_K": 14, "iq4_xs": 23, "mxfp4": 39}
POINTER, SIZE = ctypes.c_void_p, ctypes.c_int64


class InitParams(ctypes.Structure):
    _fields_ = (("mem_size", SIZE), ("mem_buffer", POINTER), ("no_alloc", ctypes.c_bool))


def caller_of(library: ctypes.CDLL) -> Callable[..., Any]:
    """All that is passed here, and all that comes back, fits a register."""

    def call(name: str, *arguments: Any) -> Any:
        function = getattr(library, f"ggml_{name}")
        function.restype = SIZE
        return function(*(SIZE(each) if isinstance(each, int) else each for each in arguments))

    return call


def time_product(ggml: Callable[..., Any], backend: int, kind: int, n: int, k: int, tokens: int) -> tuple[int, float]:
    context = ggml("init", InitParams(16 << 20, None, True))
    size = n * ggml("row_size", kind, k)
    copies = [ggml("new_tensor_2d", context, kind, k, n) for _ in range(min(COLD_BYTES // size + 2, CALLS))]
    x = ggml("new_tensor_2d", context, 0, k, tokens)
    graph = ggml("new_graph", context)
    for call in range(CALLS):
        ggml("build_forward_expand", graph, ggml("mul_mat", context, copies[call % len(copies)], x))
    buffer = ggml("backend_alloc_ctx_tensors", context, backend)
    noise = random.randbytes(1 << 20) * (size // (1 << 20) + 1)
    for copy in copies:
        ggml("backend_tensor_set", copy, noise, 0, size)
    row = bytes((ctypes.c_float * k)(*(random.gauss() for _ in range(k))))
    ggml("backend_tensor_set", x, row * tokens, 0, 4 * k * tokens)
    times = []
    for _ in range(WARM_UPS + REPLAYS):
        start = time.perf_counter()
        if ctypes.c_int32(ggml("backend_graph_compute", backend, graph)).value != 0:
            sys.exit("ggml failed to compute the products")
        times.append(time.perf_counter() - start)
    ggml("backend_buffer_free", buffer)
    ggml("free", context)
    return size, 1e6 * statistics.median(times[WARM_UPS:]) / CALLS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", help="libggml-cuda.so")
    parser.add_argument("--formats", default="q4_0,q4_K", help=f"of {', '.join(TYPES)} (default: %(default)s)")
    parser.add_argument("--shapes", required=True, help="each is NxK")
    parser.add_argument("--tokens", default="1,8,16,32", help="(default: %(default)s)")
    arguments = parser.parse_args()
    if unknown := set(arguments.formats.split(",")) - set(TYPES):
        parser.error(f"there is no format {unknown.pop()}")
    ggml = caller_of(ctypes.CDLL(arguments.library))
    backend = ggml("backend_cuda_init", 0) or sys.exit("ggml finds no GPU")
    gpu = ctypes.string_at(ggml("backend_dev_description", ggml("backend_get_device", backend))).decode()
    rows = csv.writer(sys.stdout, lineterminator="\n")
    rows.writerow(["gpu", "peer", "format", "n", "k", "t", "weight_bytes", "us"])
    for name in arguments.formats.split(","):
        for n, k in (map(int, shape.split("x")) for shape in arguments.shapes.split(",")):
            for t in map(int, arguments.tokens.split(",")):
                size, us = time_product(ggml, backend, TYPES[name], n, k, t)
                rows.writerow([gpu, "ggml", name, n, k, t, size, f"{us:.2f}"])
                sys.stdout.flush()


if __name__ == "__main__":
    main()
