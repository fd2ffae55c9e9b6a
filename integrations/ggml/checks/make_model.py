#!/usr/bin/env python3
"""Writes a model that llama.cpp can run: a Llama from Hugging Face, or one of a known shape with random weights.

Needs the packages in scripts/requirements.txt.
"""

import argparse
import json
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import gguf
import numpy as np
from numpy.typing import NDArray

Type = gguf.GGMLQuantizationType


@dataclass(frozen=True)
class Shape:
    architecture: str
    layers: int
    width: int
    heads: int
    key_heads: int
    head_size: int
    feed_forward: int
    vocabulary: int
    rope_base: float = 500000.0
    epsilon: float = 1e-5
    experts: int = 0
    used_experts: int = 0


SHAPES = {
    "llama-3-8b": Shape("llama", 32, 4096, 32, 8, 128, 14336, 128256),
    "qwen3-30b-a3b": Shape("qwen3moe", 48, 2048, 32, 4, 128, 768, 151936, experts=128, used_experts=8),
    "small-llama-moe": Shape("llama", 2, 256, 4, 2, 64, 256, 512, experts=4, used_experts=2),
    "small-qwen3": Shape("qwen3", 2, 256, 4, 2, 128, 512, 512),
    "small-qwen3-moe": Shape("qwen3moe", 2, 256, 8, 2, 32, 256, 512, experts=16, used_experts=4),
}


def start(path: Path, shape: Shape) -> gguf.GGUFWriter:
    writer = gguf.GGUFWriter(path, shape.architecture)
    writer.add_context_length(8192)
    writer.add_block_count(shape.layers)
    writer.add_embedding_length(shape.width)
    writer.add_feed_forward_length(shape.feed_forward)
    writer.add_head_count(shape.heads)
    writer.add_head_count_kv(shape.key_heads)
    writer.add_key_length(shape.head_size)
    writer.add_value_length(shape.head_size)
    writer.add_rope_dimension_count(shape.head_size)
    writer.add_rope_freq_base(shape.rope_base)
    writer.add_layer_norm_rms_eps(shape.epsilon)
    if shape.experts:
        writer.add_expert_count(shape.experts)
        writer.add_expert_used_count(shape.used_experts)
        writer.add_expert_feed_forward_length(shape.feed_forward)
    return writer


def list_tensors(shape: Shape) -> Iterator[tuple[str, tuple[int, ...], Type]]:
    """With the types of Q4_K_M, which gives two matrices more bits in half of the layers."""
    width, inner = shape.width, shape.feed_forward
    yield "token_embd", (shape.vocabulary, width), Type.Q4_K
    yield "output_norm", (width,), Type.F32
    yield "output", (shape.vocabulary, width), Type.Q6_K
    experts, suffix = ((shape.experts,), "_exps") if shape.experts else ((), "")
    for layer in range(shape.layers):
        edge = shape.layers // 8
        is_fine = layer < edge or layer >= 7 * shape.layers // 8 or (layer - edge) % 3 == 2
        fine = Type.Q6_K if is_fine else Type.Q4_K
        tensors: dict[str, tuple[tuple[int, ...], Type]] = {
            "attn_norm": ((width,), Type.F32),
            "attn_q": ((shape.heads * shape.head_size, width), Type.Q4_K),
            "attn_k": ((shape.key_heads * shape.head_size, width), Type.Q4_K),
            "attn_v": ((shape.key_heads * shape.head_size, width), fine),
            "attn_output": ((width, shape.heads * shape.head_size), Type.Q4_K),
            "ffn_norm": ((width,), Type.F32),
            f"ffn_gate{suffix}": ((*experts, inner, width), Type.Q4_K),
            f"ffn_up{suffix}": ((*experts, inner, width), Type.Q4_K),
            f"ffn_down{suffix}": ((*experts, width, inner), fine),
        }
        if shape.experts:
            tensors["ffn_gate_inp"] = ((shape.experts, width), Type.F32)
        if shape.architecture != "llama":
            tensors["attn_q_norm"] = tensors["attn_k_norm"] = ((shape.head_size,), Type.F32)
        for name, (extents, kind) in tensors.items():
            yield f"blk.{layer}.{name}", extents, kind


def random_blocks(random: np.random.Generator, extents: tuple[int, ...], kind: Type) -> NDArray[np.uint8]:
    """Random bytes, under f16 scales that give values around zero, of about 1 / sqrt(K)."""
    values, size = gguf.GGML_QUANT_SIZES[kind]
    count = int(np.prod(extents)) // values
    blocks = np.frombuffer(bytearray(random.bytes(min(count, 1 << 16) * size)), np.uint8).reshape(-1, size)
    deviation = extents[-1] ** -0.5
    if kind == Type.Q4_K:
        blocks[:, :4] = (np.array([1, 7.5]) * deviation / 260).astype(np.float16).view(np.uint8)
    else:
        blocks[:, -2:] = np.array([deviation / 1400], np.float16).view(np.uint8)
    return np.resize(blocks, (*extents[:-1], extents[-1] // values * size))


def add_random(path: Path, shape: Shape) -> gguf.GGUFWriter:
    writer = start(path, shape)
    # Each byte of a text is a token.
    tokens = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]
    kinds = [gguf.TokenType.UNKNOWN, *[gguf.TokenType.CONTROL] * 2, *[gguf.TokenType.BYTE] * 256]
    unused = range(len(tokens), shape.vocabulary)
    writer.add_tokenizer_model("llama")
    writer.add_token_list(tokens + [f"<unused{index}>" for index in unused])
    writer.add_token_types(kinds + [gguf.TokenType.UNUSED] * len(unused))
    random = np.random.default_rng(0)
    for name, extents, kind in list_tensors(shape):
        if kind != Type.F32:
            writer.add_tensor(f"{name}.weight", random_blocks(random, extents, kind), raw_dtype=kind)
            continue
        values = random.standard_normal(extents)
        values = 1 + values / 8 if len(extents) == 1 else values * extents[-1] ** -0.5
        writer.add_tensor(f"{name}.weight", values.astype(np.float32))
    return writer


def add_pretrained(path: Path, model: str, layers: int | None) -> gguf.GGUFWriter:
    """As f16, for llama-quantize. The model must have SmolLM2's kind of tokenizer, and one file of weights."""
    # Random models need none of these.
    import ml_dtypes  # noqa: F401  (teaches NumPy bfloat16)
    from huggingface_hub import snapshot_download
    from safetensors.numpy import load_file

    files = ["config.json", "tokenizer.json", "model.safetensors"]
    folder = Path(model) if Path(model).is_dir() else Path(snapshot_download(model, allow_patterns=files))
    config, tokenizer = (json.loads((folder / name).read_text()) for name in files[:2])
    if config["model_type"] != "llama":
        raise ValueError(f"{model} is no Llama")
    shape = Shape(
        architecture="llama",
        layers=min(layers or config["num_hidden_layers"], config["num_hidden_layers"]),
        width=config["hidden_size"],
        heads=config["num_attention_heads"],
        key_heads=config["num_key_value_heads"],
        head_size=config["hidden_size"] // config["num_attention_heads"],
        feed_forward=config["intermediate_size"],
        vocabulary=config["vocab_size"],
        rope_base=config["rope_theta"],
        epsilon=config["rms_norm_eps"],
    )
    writer = start(path, shape)
    numbers = tokenizer["model"]["vocab"]
    tokens = sorted(numbers, key=numbers.get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if each in special else gguf.TokenType.NORMAL for each in tokens])
    writer.add_token_merges(
        [pair if isinstance(pair, str) else " ".join(pair) for pair in tokenizer["model"]["merges"]]
    )
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, shape.layers)
    for source, values in load_file(folder / files[2]).items():
        name = names.get_name(source, try_suffixes=(".weight",))
        if name is None and not source.startswith("model.layers."):
            raise ValueError(f"{source} is no tensor of a Llama")
        if name is None:
            continue
        if name.endswith(("attn_q.weight", "attn_k.weight")):
            # Hugging Face's rope pairs the halves of a head, and llama.cpp's pairs neighbours.
            values = values.reshape(-1, 2, shape.head_size // 2, shape.width).swapaxes(1, 2).reshape(values.shape)
        writer.add_tensor(name, values.astype(np.float16 if values.ndim == 2 else np.float32))
    return writer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help=f"a name on Hugging Face, a folder, or one of: {', '.join(SHAPES)}")
    parser.add_argument("output", type=Path, help="the GGUF file to write")
    parser.add_argument("--layers", type=int, metavar="N", help="only the first N layers")
    arguments = parser.parse_args()
    if arguments.layers is not None and arguments.layers < 1:
        parser.error("--layers must be at least 1")
    try:
        if shape := SHAPES.get(arguments.model):
            writer = add_random(arguments.output, replace(shape, layers=arguments.layers or shape.layers))
        else:
            writer = add_pretrained(arguments.output, arguments.model, arguments.layers)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
    except (OSError, ValueError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
