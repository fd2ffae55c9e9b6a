#!/usr/bin/env python3
"""Decodes with a compiled transformers model of Llama-3-8B's shape and random weights. Prints Markdown.

The 4-bit model is a GPTQ checkpoint with groups of 128, and a head of bf16. Humming's row needs humming-kernels.
"""

import argparse
import json
import multiprocessing
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from transformers import AutoModelForCausalLM, LlamaConfig, StaticCache

import tenon.torch

VARIANTS = ("bf16", "bf16 with Tenon's attention", "Tenon", "Tenon with Humming's products")
GROUP, PROMPT, STEPS, ROUNDS, CONTEXT = 128, 128, 64, 5, 1024


def config_of(layers: int) -> Any:
    sizes: dict[str, Any] = {
        "hidden_size": 4096,
        "intermediate_size": 14336,
        "num_attention_heads": 32,
        "num_key_value_heads": 8,
    }
    return LlamaConfig(vocab_size=128256, num_hidden_layers=layers, dtype=torch.bfloat16, **sizes)


def random_words(*shape: int) -> torch.Tensor:
    return torch.randint(-(2**31), 2**31, shape, dtype=torch.int32, device="cuda")


def write_checkpoint(folder: Path, layers: int) -> None:
    config = config_of(layers)
    with torch.device("meta"):
        shapes = {name: each.shape for name, each in AutoModelForCausalLM.from_config(config).state_dict().items()}
    tensors: dict[str, torch.Tensor] = {}
    for name, shape in shapes.items():
        if name.endswith("_proj.weight"):
            n, k = shape
            parts = {
                "qweight": random_words(k // 8, n),
                "qzeros": torch.full((k // GROUP, n // 8), 0x77777777, dtype=torch.int32),
                "scales": (0.003 + 0.002 * torch.rand(k // GROUP, n)).half(),
            }
            tensors |= {name.removesuffix("weight") + last: part.cpu() for last, part in parts.items()}
        else:
            tensors[name] = (0.02 * torch.randn(shape, device="cuda") + (len(shape) == 1)).bfloat16().cpu()
    save_file(tensors, folder / "model.safetensors")
    quantization = {"quant_method": "gptq", "bits": 4, "group_size": GROUP}
    (folder / "config.json").write_text(json.dumps(config.to_dict() | {"quantization_config": quantization}))


humming_layers: list[Any] = []


# Humming's own op has a result on the host, which a compiled CUDA graph refuses.
@torch.library.custom_op("bench::humming", mutates_args=())  # type: ignore[untyped-decorator]
def humming_product(x: torch.Tensor, index: int, n: int) -> torch.Tensor:
    return humming_layers[index](x)


humming_product.register_fake(lambda x, index, n: x.new_empty(len(x), n))


class HummingLinear(torch.nn.Module):
    """With its own choice of tuning for one token, and dependent launches."""

    def __init__(self, n: int, k: int) -> None:
        from humming.layer import HummingLayer
        from humming.tune import get_heuristics_config

        super().__init__()
        layer = HummingLayer(
            shape_n=n, shape_k=k, weight_config={"dtype": "int4", "group_size": GROUP}, torch_dtype=torch.bfloat16
        ).cuda()
        layer.load_from_tensors(
            {
                "weight": random_words(n, k // 8),
                "weight_scale": torch.full((n, k // GROUP), 0.004, dtype=torch.bfloat16, device="cuda"),
            }
        )
        layer.transform()
        tuning = next(each for _, most, each in get_heuristics_config(layer.humming_config) if most >= 1)
        self.index, self.n = len(humming_layers), n
        humming_layers.append(partial(layer, tuning_config=json.dumps(tuning | {"use_pdl": True})))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return humming_product(x.flatten(0, 1), self.index, self.n).unflatten(0, x.shape[:2])


def model_of(variant: str, folder: Path, layers: int) -> Any:
    if variant.startswith("bf16"):
        tenon.torch.register_attention()
        with torch.device("cuda"):
            return AutoModelForCausalLM.from_config(
                config_of(layers), attn_implementation="tenon" if "Tenon" in variant else "sdpa"
            ).eval()
    model = tenon.torch.load_model(folder)
    for name, module in list(model.named_modules()):
        if "Humming" in variant and name.endswith("_proj"):
            model.set_submodule(name, HummingLinear(*module.shape))
    return model


@torch.no_grad()  # type: ignore[untyped-decorator]
def measure(variant: str, folder: Path, layers: int, ready: Any, turn: Any) -> None:
    try:
        model = model_of(variant, folder, layers)
        peak = torch.cuda.max_memory_allocated()
        cache = StaticCache(config=model.config, max_cache_len=CONTEXT)

        def next_token(tokens: torch.Tensor) -> torch.Tensor:
            logits: torch.Tensor = model(tokens, past_key_values=cache, use_cache=True).logits
            return logits[:, -1:].argmax(-1)

        token = next_token(torch.arange(PROMPT, device="cuda")[None])
        step = torch.compile(next_token, mode="reduce-overhead", fullgraph=True)
        for _ in range(4):
            token = step(token).clone()
        torch.cuda.synchronize()
    finally:
        ready.wait()
    times = []
    with turn:
        for _ in range(ROUNDS):
            start = time.perf_counter()
            for _ in range(STEPS):
                token = step(token).clone()
            torch.cuda.synchronize()
            times.append(time.perf_counter() - start)
        print(f"| {variant} | {STEPS / min(times):.0f} | {peak / 2**30:.1f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--layers", type=int, default=32, help="(default: %(default)s)")
    layers = parser.parse_args().layers
    spawn = multiprocessing.get_context("spawn")
    # They compile side by side, and are then timed one at a time.
    ready, turn = spawn.Barrier(len(VARIANTS)), spawn.Lock()
    with tempfile.TemporaryDirectory() as folder:
        write_checkpoint(Path(folder), layers)
        print(
            f"| on {torch.cuda.get_device_name()} | tokens a second | GiB at most while loading |\n| --- | --- | --- |",
            flush=True,
        )
        workers = [spawn.Process(target=measure, args=(each, Path(folder), layers, ready, turn)) for each in VARIANTS]
        for worker in workers:
            worker.start()
        for worker in workers:
            worker.join()
    raise SystemExit(any(worker.exitcode for worker in workers))


if __name__ == "__main__":
    main()
