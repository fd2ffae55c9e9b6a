#!/usr/bin/env python3
"""Checks a real model on the GPU: its logits must be within 1% of transformers' on the decoded weights. It then chats.

usage: check_real_model.py MODEL TOKENIZER
MODEL is a GGUF file or a folder of compressed-tensors' packed integers.
"""

import sys
from pathlib import Path

import torch
from compressed_tensors.compressors import BaseCompressor
from compressed_tensors.quantization import QuantizationScheme
from safetensors.torch import load_file
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

from tenon.torch import load_model


def decoded_model(path):
    if path.is_file():
        return AutoModelForCausalLM.from_pretrained(path.parent, gguf_file=path.name, dtype=torch.float32)
    config = AutoConfig.from_pretrained(path)
    quantization = vars(config).pop("quantization_config")
    (group,) = quantization["config_groups"].values()
    compressor = BaseCompressor.get_value_from_registry(quantization["format"])
    state = {
        name: each.float() if each.is_floating_point() else each
        for shard in path.glob("*.safetensors")
        for name, each in load_file(shard).items()
    }
    for layer in [name.removesuffix("weight_packed") for name in state if name.endswith("weight_packed")]:
        parts = {name.removeprefix(layer): state.pop(name) for name in list(state) if name.startswith(layer + "weight")}
        state[layer + "weight"] = compressor.decompress(parts, QuantizationScheme(**group))["weight"]
    model = AutoModelForCausalLM.from_config(config, dtype=torch.float32)
    assert set(model.load_state_dict(state, strict=False).missing_keys) <= {"lm_head.weight"}
    return model


@torch.no_grad()
def main(path, tokenizer):
    model = load_model(path)
    chat = [{"role": "user", "content": "What is the capital of France?"}]
    prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt").to(model.device)
    text = model.generate(**prompt, max_new_tokens=24, do_sample=False)
    print(repr(tokenizer.decode(text[0, prompt["input_ids"].shape[1] :])))
    reference = decoded_model(path).to(model.device).eval()
    expected = reference(text).logits

    def error_of(other):
        return float((other(text).logits - expected).norm() / expected.norm())

    print(f"in {model.dtype}: {error_of(model):.2%}, and transformers' own {error_of(reference.to(model.dtype)):.2%}")
    errors = {dtype: error_of(load_model(path, dtype=dtype)) for dtype in (torch.float32, torch.float16)}
    print(", ".join(f"in {dtype}: {error:.3%}" for dtype, error in errors.items()))
    return max(errors.values()) >= 0.01


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), AutoTokenizer.from_pretrained(sys.argv[2])))
