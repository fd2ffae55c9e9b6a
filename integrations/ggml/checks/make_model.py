#!/usr/bin/env python3
"""Writes a model that llama.cpp can run: a Llama from Hugging Face, or one of a known shape with random weights.

Needs the packages in scripts/requirements.txt.
"""

import argparse
import json
import sys
from dataclasses import dataclass
from pathlib import Path

import gguf
import numpy as np
from full_models import MODELS, add_full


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
    rope_base: float
    epsilon: float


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
    parser.add_argument("model", help=f"a name on Hugging Face, a folder, or one of: {', '.join(MODELS)}")
    parser.add_argument("output", type=Path, help="the GGUF file to write")
    parser.add_argument("--layers", type=int, metavar="N", help="only the first N layers")
    arguments = parser.parse_args()
    if arguments.layers is not None and arguments.layers < 1:
        parser.error("--layers must be at least 1")
    try:
        if arguments.model in MODELS:
            writer = add_full(arguments.output, arguments.model, arguments.layers)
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
