#!/usr/bin/env python3
"""Times cuBLAS (bf16, FP8) and PyTorch's int4 kernel as `tenon bench` times Tenon; writes a CSV for its --peers."""

import argparse
import csv
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from torch_timing import Weights, cold_copies, time_call

SHAPES = "12288x5120,7168x5120,5120x6144,5120x17408,4096x4096"
TOKENS = "1,2,4,8,16,32,64,128,512"
GROUP = 32


@dataclass(frozen=True)
class Peer:
    format: str
    make: Callable[[int, int], Weights]
    multiply: Callable[..., torch.Tensor]
    activations: torch.dtype = torch.bfloat16


def random_bf16(*shape: int) -> torch.Tensor:
    return torch.randn(*shape, dtype=torch.bfloat16, device="cuda")


def make_int4(n: int, k: int) -> Weights:
    """Packed codes, and a bf16 scale and zero for each group."""
    pairs = torch.randint(0, 256, (n, k // 2), dtype=torch.uint8, device="cuda")
    return torch._convert_weight_to_int4pack(pairs, 8), random_bf16(k // GROUP, n, 2)


def make_f8(n: int, k: int) -> Weights:
    """Codes, and one scale that serves both operands."""
    return random_bf16(n, k).to(torch.float8_e4m3fn), torch.ones((), device="cuda")


def multiply_f8(x: torch.Tensor, w: torch.Tensor, scale: torch.Tensor) -> torch.Tensor:
    return torch._scaled_mm(x, w.t(), scale, scale, out_dtype=torch.bfloat16)


PEERS = {
    "cublas": Peer("bf16", lambda n, k: (random_bf16(n, k),), torch.nn.functional.linear),
    "cublas-f8": Peer("f8_e4m3", make_f8, multiply_f8, torch.float8_e4m3fn),
    "torch-int4": Peer("int4_g32", make_int4, lambda x, w, scales: torch._weight_int4pack_mm(x, w, GROUP, scales)),
}


def shape_list(text: str) -> list[tuple[int, int]]:
    return [(int(n), int(k)) for n, k in (shape.split("x") for shape in text.split(","))]


def count_list(text: str) -> list[int]:
    return [int(count) for count in text.split(",")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", type=shape_list, default=SHAPES, help="each is NxK (default: %(default)s)")
    parser.add_argument("--tokens", type=count_list, default=TOKENS, help="(default: %(default)s)")
    parser.add_argument("--peer", choices=PEERS, action="append", help="only this one; may be repeated")
    arguments = parser.parse_args()
    names = arguments.peer or list(PEERS)
    if min(*arguments.tokens, *(min(shape) for shape in arguments.shapes)) < 1:
        parser.error("sizes start at 1")
    if "torch-int4" in names and any(n % 8 or k % 128 for n, k in arguments.shapes):
        parser.error("torch-int4 needs N to be a multiple of 8, and K of 128; add --peer cublas")
    if "cublas-f8" in names and any(n % 16 or k % 16 for n, k in arguments.shapes):
        parser.error("cublas-f8 needs N and K to be multiples of 16; add --peer cublas")
    if not torch.cuda.is_available():
        parser.error("PyTorch finds no GPU")

    torch.cuda.set_stream(torch.cuda.Stream())  # the default stream cannot be captured
    rows = csv.writer(sys.stdout, lineterminator="\n")
    rows.writerow(["gpu", "peer", "format", "n", "k", "t", "weight_bytes", "us"])
    for name in names:
        peer = PEERS[name]
        for n, k in arguments.shapes:
            weights = peer.make(n, k)
            size = sum(part.nbytes for part in weights)
            copies = cold_copies(weights)
            for t in arguments.tokens:
                us = time_call(partial(peer.multiply, random_bf16(t, k).to(peer.activations)), copies)
                rows.writerow([torch.cuda.get_device_name(), name, peer.format, n, k, t, size, f"{us:.2f}"])
                sys.stdout.flush()


if __name__ == "__main__":
    main()
