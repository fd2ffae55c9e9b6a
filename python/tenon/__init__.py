"""GPU kernels with shape contracts. `tenon.ops` has the built-in ops, and `tenon.load` gives your own."""

import importlib
from types import ModuleType

from tenon import _native, ops
from tenon.arrays import Tensor
from tenon.errors import CheckpointError, DeviceError, Error, Failed, Failure, Fault, Refused, SourceError
from tenon.modules import Module, load, load_text
from tenon.op import Op
from tenon.tools import bench, check, lint, sweep

__version__ = _native.version
__all__ = [
    "CheckpointError",
    "DeviceError",
    "Error",
    "Failed",
    "Failure",
    "Fault",
    "Module",
    "Op",
    "Refused",
    "SourceError",
    "Tensor",
    "bench",
    "check",
    "lint",
    "load",
    "load_text",
    "ops",
    "sweep",
]


def __getattr__(name: str) -> ModuleType:
    """`tenon.torch` is imported at its first use, since PyTorch takes seconds."""
    if name != "torch":
        raise AttributeError(f"module 'tenon' has no attribute {name!r}")
    return importlib.import_module("tenon.torch")
