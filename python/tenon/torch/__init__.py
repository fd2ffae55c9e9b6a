"""Tenon in PyTorch. Importing it puts the built-in ops in `torch.ops.tenon`."""

from pathlib import Path
from typing import Any

import torch

from tenon import ops
from tenon.arrays import DTYPES, type_name
from tenon.declaration import FLOATS
from tenon.errors import DeviceError
from tenon.torch.layers import Linear
from tenon.torch.registry import custom_op_of

__all__ = ["Linear", "custom_op_of", "load_model", "register_attention"]

for _name in ops.__all__:
    custom_op_of(getattr(ops, _name))


def load_model(
    path: str | Path, *, device: str | torch.device | None = None, dtype: str | torch.dtype | None = None
) -> Any:
    """A transformers model whose products, experts and attention run on Tenon, from a folder or a GGUF file.

    `device` is by default the GPU if there is one. `dtype` is that of the activations: by default the folder's own, or
    float32 for GGUF. `model.left_alone` says which layers do not run on Tenon, and why.
    """
    from tenon.torch.models import load

    place = torch.device(device or ("cuda" if torch.cuda.is_available() else "cpu"))
    if place.type == "cuda" and not torch.cuda.is_available():
        raise DeviceError("cannot use a GPU: PyTorch finds none")
    if dtype is None or dtype == "auto":
        return load(Path(path), place, None)
    if type_name(dtype) not in FLOATS:
        raise ValueError(f"dtype must be float32, float16 or bfloat16, not {dtype!r}")
    return load(Path(path), place, getattr(torch, DTYPES[type_name(dtype)]))


def register_attention() -> None:
    """Lets any transformers model take `attn_implementation="tenon"`. `load_model` calls it."""
    from tenon.torch.attention import register

    register()
