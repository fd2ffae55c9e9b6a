#!/usr/bin/env python3
"""Writes the weights of a Llama-style Hugging Face model as a GGUF file, under llama.cpp's tensor names.

The file is input for `tenon run --in w=FILE.gguf:TENSOR`. It is no model that an engine can run: it has no tokenizer
or hyperparameters, and the rows of the query and key matrices keep their original order.

Needs the packages in scripts/requirements.txt.
"""

import argparse
import json
import sys
from collections.abc import Iterator
from pathlib import Path

import gguf
import ml_dtypes  # noqa: F401  (teaches NumPy bfloat16, which safetensors asks it for)
import numpy as np
from huggingface_hub import snapshot_download
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TYPES = {
    "q4_0": gguf.GGMLQuantizationType.Q4_0,
    "q8_0": gguf.GGMLQuantizationType.Q8_0,
    "bf16": gguf.GGMLQuantizationType.BF16,
}


def find_model(model: str) -> Path:
    """The folder of a local model, or of a downloaded one."""
    if Path(model).is_dir():
        return Path(model)
    return Path(snapshot_download(model, allow_patterns=["config.json", "*.safetensors"]))


def read_tensors(folder: Path, layers: int | None) -> Iterator[tuple[str, NDArray[np.float32]]]:
    """Every tensor, or only the matrices of the first `layers` layers."""
    config = json.loads((folder / "config.json").read_text())
    if "num_hidden_layers" not in config:
        raise ValueError(f"{folder} is no Llama-style model: its config.json lacks num_hidden_layers")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    shards = sorted(folder.glob("*.safetensors"))
    if not shards:
        raise ValueError(f"{folder} holds no .safetensors file")
    for shard in shards:
        with safe_open(shard, framework="numpy") as tensors:
            for source in sorted(tensors.keys()):
                name = names.get_name(source, try_suffixes=(".weight", ".bias"))
                if name is None:
                    raise ValueError(f"{source} is no tensor of a Llama-style model")
                if layers is None or is_layer_matrix(name, tensors.get_slice(source).get_shape(), layers):
                    yield name, tensors.get_tensor(source).astype(np.float32)


def is_layer_matrix(name: str, shape: list[int], layers: int) -> bool:
    return name.startswith("blk.") and int(name.split(".")[1]) < layers and len(shape) == 2


def write_gguf(output: Path, folder: Path, matrix_type: gguf.GGMLQuantizationType, layers: int | None) -> int:
    """Returns the number of tensors. Vectors stay f32."""
    writer = gguf.GGUFWriter(output, "llama")
    count = 0
    for name, values in read_tensors(folder, layers):
        stored_type = matrix_type if values.ndim == 2 else gguf.GGMLQuantizationType.F32
        writer.add_tensor(name, gguf.quantize(values, stored_type), raw_dtype=stored_type)
        count += 1
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("output", type=Path, help="the GGUF file to write")
    parser.add_argument("--model", default=DEFAULT_MODEL, help="a model's name or a folder (default: %(default)s)")
    parser.add_argument("--type", choices=TYPES, default="q4_0", help="of the matrices (default: %(default)s)")
    parser.add_argument("--layers", type=int, metavar="N", help="write only the matrices of the first N layers")
    args = parser.parse_args()
    if args.layers is not None and args.layers < 1:
        parser.error("--layers must be at least 1")
    try:
        count = write_gguf(args.output, find_model(args.model), TYPES[args.type], args.layers)
    except (OSError, ValueError, SafetensorError, gguf.QuantError) as error:
        sys.exit(f"error: {error}")
    print(f"wrote {count} tensors to {args.output}")


if __name__ == "__main__":
    main()
