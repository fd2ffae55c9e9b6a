"""The arrays that ops take, and the frameworks that own them."""

import operator
import sys
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from tenon.library import HOST

# As NumPy and PyTorch spell them.
DTYPES = {
    "f32": "float32",
    "f16": "float16",
    "bf16": "bfloat16",
    "f8_e4m3": "float8_e4m3fn",
    "f8_e5m2": "float8_e5m2",
    "i8": "int8",
    "u8": "uint8",
    "i16": "int16",
    "u16": "uint16",
    "i32": "int32",
    "u32": "uint32",
    "i64": "int64",
}
_ELEMENTS = {spelling: element for element, spelling in DTYPES.items()}
_NOT_IN_NUMPY = ("bf16", "f8_e4m3", "f8_e5m2")
_CUDA = 2  # in DLPack


class Tensor:
    """Bytes in a format that no array has, such as `Tensor(blocks, "q4_K", (4096, 4096))`.

    `data` is a contiguous array of any type, on any device, or `bytes`. `shape` counts values.
    """

    __slots__ = ("data", "format", "shape")

    def __init__(self, data: Any, format: str, shape: Sequence[int]) -> None:
        self.data: Any = np.frombuffer(data, np.uint8) if isinstance(data, bytes | bytearray | memoryview) else data
        self.format = format
        self.shape = tuple(shape)

    def __repr__(self) -> str:
        return f"tenon.Tensor({self.format}{list(self.shape)}, {self.data.nbytes} bytes in {type(self.data).__name__})"


def type_name(dtype: Any) -> str:
    """Tenon's name for a dtype of any framework. Another name stays as it is."""
    text = dtype if isinstance(dtype, str) else dtype.__name__ if isinstance(dtype, type) else str(dtype)
    return _ELEMENTS.get(text.removeprefix("torch."), text.removeprefix("torch."))


def is_from(framework: str, array: Any) -> bool:
    module = sys.modules.get(framework)
    return module is not None and isinstance(array, module.Tensor if framework == "torch" else module.ndarray)


def classify(kind: type) -> tuple[Any, ...] | None:
    """How the extension reads arrays of this class; None if it cannot. See `ArrayKind` there."""
    torch = sys.modules.get("torch")
    if torch is not None and kind in (torch.Tensor, torch.nn.Parameter):
        if not hasattr(kind, "__dlpack_c_exchange_api__"):
            raise TypeError(f"Tenon needs PyTorch 2.10 or newer, not {torch.__version__}")
        return kind.__dlpack_c_exchange_api__, torch.is_grad_enabled, torch._C._increment_version
    masked = sys.modules.get("numpy.ma")
    if masked is not None and issubclass(kind, masked.MaskedArray):
        raise TypeError("an op would not see the mask of a masked array; pass what its filled() gives")
    cupy = sys.modules.get("cupy")
    return () if issubclass(kind, np.ndarray) or (cupy is not None and kind is cupy.ndarray) else None


def adopted(value: Any) -> Any:
    """An array of another framework, as one of NumPy or PyTorch with the same memory."""
    if isinstance(value, Tensor):
        return Tensor(adopted(value.data), value.format, value.shape)
    if isinstance(value, tuple | list):
        return (tuple if isinstance(value, tuple) else list)(adopted(each) for each in value)
    if not hasattr(value, "__dlpack__") or classify(type(value)) is not None:
        return value
    if value.__dlpack_device__()[0] != _CUDA:
        return np.from_dlpack(value)
    import torch

    return torch.from_dlpack(value)


class Place(NamedTuple):
    """Where a call runs, and its outputs are made."""

    gpu: int
    empty: Callable[[str, tuple[int, ...]], Callable[[], Any] | None]  # None for a type that its arrays lack
    allocate: Callable[[int], Any]  # bytes
    stream: Any = None


def gpu_of(array: Any) -> int:
    if is_from("torch", array):
        if array.device.type not in ("cpu", "cuda"):
            raise ValueError(f"Tenon runs on CUDA devices and on the CPU, not on {array.device}")
        return int(array.device.index) if array.is_cuda else HOST
    return int(array.device.id) if is_from("cupy", array) else HOST


def _empty_like_numpy(empty: Any, element: str, shape: tuple[int, ...]) -> Callable[[], Any] | None:
    return partial(empty, shape, DTYPES[element]) if element in DTYPES and element not in _NOT_IN_NUMPY else None


def _empty_in_cupy(gpu: int, shape: Any, dtype: str) -> Any:
    cupy = sys.modules["cupy"]
    with cupy.cuda.Device(gpu):
        return cupy.empty(shape, dtype)


def _empty_in_torch(device: Any, element: str, shape: tuple[int, ...]) -> Callable[[], Any] | None:
    # PyTorch parses loose extents a microsecond sooner than a tuple of them.
    return partial(_allocator_in_torch(device, element), *(shape or [()])) if element in DTYPES else None


@cache
def _allocator_in_torch(device: Any, element: str) -> Any:
    """It is a microsecond quicker than `torch.empty` with keywords."""
    torch = sys.modules["torch"]
    with torch.inference_mode(False):
        return torch.empty(0, dtype=getattr(torch, DTYPES[element]), device=device).new_empty


def place_of(arrays: dict[str, Any]) -> Place:
    """Of a call's arrays, by their names."""
    gpus = {name: gpu_of(array) for name, array in arrays.items()}
    if len(set(gpus.values())) > 1:
        places = ", ".join(f"{name} is on {'the CPU' if gpu == HOST else f'GPU {gpu}'}" for name, gpu in gpus.items())
        raise ValueError(f"all arrays must be on one device, but {places}")
    gpu = next(iter(gpus.values()), HOST)
    for array in arrays.values():
        if is_from("torch", array):
            torch = sys.modules["torch"]
            allocate = _allocator_in_torch(array.device, "u8")
            return Place(gpu, partial(_empty_in_torch, array.device), allocate, torch.Tensor.__dlpack_c_exchange_api__)
    if gpu == HOST:
        return Place(gpu, partial(_empty_like_numpy, np.empty), partial(np.empty, dtype="uint8"))
    empty = partial(_empty_in_cupy, gpu)
    current = partial(sys.modules["cupy"].cuda.get_current_stream, gpu)
    return Place(gpu, partial(_empty_like_numpy, empty), partial(empty, dtype="uint8"), lambda: current().ptr)


def scalar_bits(element: str, value: Any) -> int:
    """Of a scalar that is neither an int nor an f32."""
    if element == "bool":
        return int(bool(value))
    if element == "f16":
        return int(np.float16(value).view(np.uint16))
    if element == "bf16":
        bits = int(np.float32(value).view(np.uint32))
        return 0x7FC0 if value != value else (bits + 0x7FFF + (bits >> 16 & 1)) >> 16
    if element in _NOT_IN_NUMPY:
        raise TypeError(f"a scalar of the type {element} cannot come from Python")
    limits = np.iinfo(DTYPES[element])
    if not limits.min <= operator.index(value) <= limits.max:
        raise OverflowError(f"{value} does not fit {element}")
    return operator.index(value)
