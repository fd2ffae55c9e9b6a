"""GPU kernels with shape contracts. `tenon.ops` has the built-in ops, and `tenon.load` gives your own."""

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
