#!/usr/bin/env python3
"""Times attention beside cuDNN's and FlashAttention-2's, and the dense product beside cuBLAS's. Prints Markdown."""

import argparse
import json
import subprocess
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import linear, scaled_dot_product_attention
from torch_timing import cold_copies, time_call

PRODUCT = Path(__file__).parent.parent / "examples" / "dense_product" / "product.tn"
PAGE = 16


@dataclass(frozen=True)
class Case:
    tokens: int
    keys: int
    head: int = 128
    causal: bool = False
    groups: int = 8
    sharers: int = 4

    def __str__(self) -> str:
        kind = ", causal" if self.causal else ""
        return f"{self.tokens} x {self.keys}{kind}, {self.groups} x {self.sharers} heads of {self.head}"


PREFILL = [Case(512, 4096), Case(512, 32768), Case(4096, 4096, causal=True)]
DECODE = [Case(1, 4096), Case(1, 32768)]
UNTUNED = [
    Case(300, 10000, groups=4, sharers=7),
    Case(2048, 2048, causal=True, groups=32, sharers=1),
    Case(1000, 1000, head=96, causal=True, groups=16, sharers=2),
    Case(64, 16384, groups=2, sharers=8),
    Case(1, 20000, groups=4, sharers=7),
    Case(1, 8192, head=64, groups=8, sharers=8),
    Case(4, 12000, head=256, groups=4, sharers=2),
]


def random_f16(*shape: int) -> torch.Tensor:
    return torch.randn(*shape, dtype=torch.float16, device="cuda")


def time_peer(backend: SDPBackend, case: Case) -> float:
    q = random_f16(1, case.groups * case.sharers, case.tokens, case.head)
    copies = cold_copies(tuple(random_f16(1, case.groups, case.keys, case.head) for _ in "kv"))
    try:
        with sdpa_kernel(backend):
            return time_call(
                lambda k, v: scaled_dot_product_attention(q, k, v, is_causal=case.causal, enable_gqa=True), copies
            )
    except RuntimeError:
        return float("nan")


class Bench:
    def __init__(self, tenon: list[str], folder: Path) -> None:
        self.tenon = tenon
        self.folder = folder

    def saved(self, name: str, values: np.typing.NDArray[np.generic]) -> list[str]:
        np.save(self.folder / name, values)
        return ["--in", f"{name}={self.folder / name}.npy"]

    def row(self, label: str, request: list[str], *peers: float) -> None:
        output = subprocess.run([*self.tenon, *request, "--format", "json"], check=True, stdout=subprocess.PIPE).stdout
        run = json.loads(output)
        cells = [f"{run['us']:.1f}", f"{run['floor_us']:.1f}", *(f"{us:.1f} ({run['us'] / us:.2f})" for us in peers)]
        print(f"| {label} | {' | '.join(cells)} |", flush=True)

    def attention(self, case: Case, *peers: float, cache: str = "f16", masked: bool = False) -> None:
        """With a mask the tokens are the last of the keys, as in llama.cpp, and the queries are f32."""
        sizes = (
            f"T={case.tokens},G={case.groups},Q={case.sharers},D={case.head},S={case.keys},A={case.keys},B={case.head}"
        )
        request = ["--op", "attention", "--set", f"{sizes},transposed=0,factor={case.head**-0.5}"]
        request += ["--type", f"k={cache},v={cache}"]
        if masked:
            closed = np.full((case.tokens, case.keys), -np.inf, np.float16)
            request += self.saved("mask", np.triu(closed, case.keys - case.tokens + 1))
        else:
            request += ["--set", f"P=0,causal={int(case.causal)}", "--type", "q=f16,y=f16"]
        self.row(f"{case}{', dense mask' if masked else ''}{'' if cache == 'f16' else ', ' + cache}", request, *peers)

    def paged(self, label: str, lengths: list[int], tokens: list[int]) -> None:
        """The pages are shuffled, and all in use."""
        counts = [-(-length // PAGE) for length in lengths]
        table = np.full((len(lengths), max(counts)), -1, np.int32)
        table[np.arange(max(counts)) < np.array(counts)[:, None]] = np.random.default_rng(0).permutation(sum(counts))
        sizes = f"T={sum(tokens)},G=8,Q=4,D=128,DV=128,N={sum(counts)},L={PAGE},factor={128**-0.5}"
        request = ["--op", "paged_attention", "--set", sizes, "--type", "q=f16,y=f16", *self.saved("pages", table)]
        request += self.saved("lengths", np.array(lengths, np.int32))
        self.row(label, request + self.saved("starts", np.cumsum([0, *tokens], dtype=np.int32)))


def main() -> None:
    parts = ["prefill", "decode", "paged", "untuned", "portable", "product"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tenon", help="the tenon program")
    parser.add_argument("--only", choices=parts, action="append", help="only this part; may be repeated")
    arguments = parser.parse_args()
    wanted = arguments.only or parts
    if not torch.cuda.is_available():
        parser.error("PyTorch finds no GPU")
    torch.cuda.set_stream(torch.cuda.Stream())  # the default stream cannot be captured
    print(f"{torch.cuda.get_device_name()}, cuDNN {torch.backends.cudnn.version()}")
    print("| case | Tenon, µs | floor | peer (Tenon ÷ peer) |\n| --- | --- | --- | --- |")

    with tempfile.TemporaryDirectory() as folder:
        bench = Bench([arguments.tenon, "bench"], Path(folder))
        for case in [replace(each, head=head) for head in (64, 128, 256) for each in PREFILL if "prefill" in wanted]:
            cudnn = time_peer(SDPBackend.CUDNN_ATTENTION, case)
            bench.attention(case, cudnn)
            bench.attention(case, cudnn, masked=True)
        for case in DECODE if "decode" in wanted else []:
            bench.attention(case, time_peer(SDPBackend.CUDNN_ATTENTION, case))
            bench.attention(case, masked=True)
            bench.attention(case, cache="q8_0")
        if "paged" in wanted:
            lengths = [int(each) for each in np.random.default_rng(0).integers(64, 8192, 32)]
            bench.paged("32 paged sequences of 64 to 8,192 keys", lengths, [1] * 32)
            bench.paged("4096 x 4096, causal, paged", [4096], [4096])
        for case in UNTUNED if "untuned" in wanted else []:
            bench.attention(case, time_peer(SDPBackend.CUDNN_ATTENTION, case))
        for arch in ["sm_80", "sm_89"] if "portable" in wanted else []:
            print(f"| the code for {arch}, beside FlashAttention-2 | | | |")
            for case in PREFILL + DECODE:
                Bench([*bench.tenon, "--arch", arch], bench.folder).attention(
                    case, time_peer(SDPBackend.FLASH_ATTENTION, case)
                )
        if "product" in wanted:
            cublas = time_call(linear, cold_copies((random_f16(4096, 4096), random_f16(4096, 4096))))
            bench.row("dense product, 4096³, beside cuBLAS", [str(PRODUCT), "--set", "M=4096,N=4096,K=4096"], cublas)


if __name__ == "__main__":
    main()
