"""How each kind of checkpoint stores a matrix, as its makers' code defines it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch

from tenon.arrays import DTYPES, Tensor, type_name
from tenon.errors import CheckpointError
from tenon.torch import layouts
from tenon.torch.layouts import Layout, bytes_of, from_fields, to_fields

Parts = Mapping[str, torch.Tensor]
FLOATS = (torch.float16, torch.bfloat16, torch.float32)


def part(parts: Parts, name: str, dtypes: Sequence[torch.dtype], shape: Sequence[int] | None = None) -> torch.Tensor:
    if name not in parts:
        raise CheckpointError(f"its {name} is missing")
    found = parts[name]
    if found.dtype not in dtypes or (shape is not None and tuple(found.shape) != tuple(shape)):
        wanted = " or ".join(map(type_name, dtypes)) + ("" if shape is None else str(list(shape)))
        raise CheckpointError(f"its {name} is {type_name(found.dtype)}{list(found.shape)}, and should be {wanted}")
    return found


def _matrix(parts: Parts, name: str) -> torch.Tensor:
    """Scales, of which a lone one may have no axes, and those of rows only one."""
    found = part(parts, name, FLOATS)
    return found if found.ndim == 2 else found.reshape(-1, 1)


def _even_groups(k: int, count: int, sizes: Sequence[int], device: torch.device) -> torch.Tensor:
    size = k if count == 1 else next((size for size in sizes if size > 0 and -(-k // size) == count), None)
    if size is None:
        raise CheckpointError(
            f"it has {count} groups of {k} columns, but the configuration has groups of {list(sizes)}"
        )
    return torch.arange(k, device=device) // size


class Scheme(ABC):
    bulk = "weight"  # the part with the codes, which is all that Tenon's matrix has to give back
    others: tuple[str, ...] = ()  # that it may have

    @abstractmethod
    def read(self, parts: Parts, shape: tuple[int, ...]) -> Layout: ...

    @abstractmethod
    def write(self, stored: Tensor, columns: torch.Tensor | None) -> torch.Tensor: ...


class Dense(Scheme):
    def read(self, parts: Parts, shape: tuple[int, ...]) -> Layout:
        weight = part(parts, "weight", FLOATS, shape)
        return Layout([type_name(weight.dtype)], lambda _: bytes_of(weight))

    def write(self, stored: Tensor, columns: torch.Tensor | None) -> torch.Tensor:
        values: torch.Tensor = stored.data.view(getattr(torch, DTYPES[stored.format]))
        return values.view(stored.shape)


@dataclass
class Stored(Scheme):
    """The bytes of one of Tenon's own formats, which GGUF's blocks are."""

    format: str

    def read(self, parts: Parts, shape: tuple[int, ...]) -> Layout:
        return Layout([self.format], lambda _: bytes_of(parts["weight"]))

    def write(self, stored: Tensor, columns: torch.Tensor | None) -> torch.Tensor:
        return bytes_of(stored.data)


class Coded(Scheme):
    def write(self, stored: Tensor, columns: torch.Tensor | None) -> torch.Tensor:
        codes = layouts.codes_of(stored)
        return self.join(codes if columns is None else codes[:, columns.argsort()])

    @abstractmethod
    def join(self, codes: torch.Tensor) -> torch.Tensor: ...


@dataclass
class Awq(Coded):
    """A word has eight neighbouring rows of one column: the even ones, and then the odd ones."""

    group: int
    bulk = "qweight"
    others = ("qzeros", "scales")

    @staticmethod
    def _rows(words: torch.Tensor) -> torch.Tensor:
        return to_fields(words, 4).view(len(words), -1, 2, 4).transpose(2, 3).flatten(1).T

    def read(self, parts: Parts, shape: tuple[int, ...]) -> Layout:
        n, k = shape
        scales = _matrix(parts, "scales")
        codes = self._rows(part(parts, "qweight", [torch.int32], (k, n // 8)))
        zeros = self._rows(part(parts, "qzeros", [torch.int32], (len(scales), n // 8)))
        return layouts.grouped(codes, 4, scales.T, zeros, _even_groups(k, len(scales), [self.group], codes.device))

    def join(self, codes: torch.Tensor) -> torch.Tensor:
        return from_fields(codes.T.reshape(codes.shape[1], -1, 4, 2).transpose(2, 3).flatten(1), 4, torch.int32)


@dataclass
class Gptq(Coded):
    """A word has neighbouring columns of one row. Version 1 takes one from each zero point, in the whole word: a zero
    point of 0 borrows from its neighbour."""

    bits: int
    group: int
    is_version_1: bool
    is_permuted: bool
    bulk = "qweight"
    others = ("qzeros", "scales", "g_idx")

    def read(self, parts: Parts, shape: tuple[int, ...]) -> Layout:
        n, k = shape
        scales = _matrix(parts, "scales")
        codes = to_fields(part(parts, "qweight", [torch.int32], (k * self.bits // 32, n)).T, self.bits)
        words = part(parts, "qzeros", [torch.int32], (len(scales), -(-n * self.bits // 32)))
        ones = 0xFFFFFFFF // ((1 << self.bits) - 1)
        zeros = to_fields(words + ones * self.is_version_1, self.bits)[:, :n]
        if "g_idx" in parts or (self.is_permuted and len(scales) > 1):
            groups = part(parts, "g_idx", [torch.int32, torch.int64], (k,))
        else:
            groups = _even_groups(k, len(scales), [self.group], codes.device)
        return layouts.grouped(codes, self.bits, scales.T, zeros.T, groups)

    def join(self, codes: torch.Tensor) -> torch.Tensor:
        return from_fields(codes, self.bits, torch.int32).T


_ACTIVATION_SCALES = ("input_scale", "input_zero_point", "input_global_scale", "output_scale", "activation_scale")


@dataclass
class Integers(Coded):
    """compressed-tensors' signed codes, each in a byte, or packed into words after adding half of their range."""

    bits: int
    groups: Sequence[int]
    is_packed: bool
    needs_zeros: bool
    is_permuted: bool
    others = ("weight_scale", "weight_zero_point", "weight_g_idx", "weight_shape", *_ACTIVATION_SCALES)

    def __post_init__(self) -> None:
        self.bulk = "weight_packed" if self.is_packed else "weight"

    def _zeros(self, parts: Parts, scales: torch.Tensor) -> torch.Tensor:
        middle = 1 << self.bits - 1
        if "weight_zero_point" not in parts and not self.needs_zeros:
            return torch.full_like(scales, middle, dtype=torch.uint8)
        stored = part(parts, "weight_zero_point", [torch.int32, torch.int8])
        if stored.dtype == torch.int8 and stored.numel() == scales.numel():
            return (stored.view(torch.uint8) + middle).view(scales.shape)
        words = part(parts, "weight_zero_point", [torch.int32], (-(-len(scales) * self.bits // 32), scales.shape[1]))
        return to_fields(words.T, self.bits).T[: len(scales)]

    def read(self, parts: Parts, shape: tuple[int, ...]) -> Layout:
        n, k = shape
        if self.is_packed:
            codes = to_fields(part(parts, self.bulk, [torch.int32], (n, -(-k * self.bits // 32))), self.bits)[:, :k]
        else:
            codes = part(parts, self.bulk, [torch.int8], shape).view(torch.uint8) ^ 128
        scales = _matrix(parts, "weight_scale")
        zeros = self._zeros(parts, scales)
        if scales.numel() == 1:
            scales, zeros = scales.expand(n, 1), zeros.expand(n, 1)
        # Until it is calibrated, the order is all -1.
        groups = (
            part(parts, "weight_g_idx", [torch.int32, torch.int64]) if self.is_permuted else parts.get("weight_g_idx")
        )
        if groups is None or bool((groups == -1).all()):
            groups = _even_groups(k, scales.shape[1], self.groups, codes.device)
        return layouts.grouped(codes, self.bits, scales, zeros, groups)

    def join(self, codes: torch.Tensor) -> torch.Tensor:
        return from_fields(codes, self.bits, torch.int32) if self.is_packed else (codes ^ 128).view(torch.int8)


class Fp8(Dense):
    """`weight_scale_inv` multiplies too, whatever its name says."""

    others = ("weight_scale", "weight_scale_inv", *_ACTIVATION_SCALES)

    def read(self, parts: Parts, shape: tuple[int, ...]) -> Layout:
        n, k = shape
        weight = part(parts, "weight", [torch.float8_e4m3fn], shape)
        scales = _matrix(parts, "weight_scale_inv" if "weight_scale_inv" in parts else "weight_scale")
        if len(scales) not in (1, n, -(-n // 128)) or scales.shape[1] not in (1, -(-k // 128)) or k % 16 != 0:
            raise CheckpointError(
                "FP8 needs rows of a multiple of 16, and a scale for all, each row or each block of 128; "
                f"it has {list(scales.shape)} for {[n, k]}"
            )
        return Layout(["f8_e4m3"], lambda _: bytes_of(weight), scales=scales.float().contiguous())


class Fp4(Coded):
    """MXFP4, or with a global scale NVFP4, which divides by that."""

    bulk = "weight_packed"
    others = ("weight_scale", "weight_global_scale", *_ACTIVATION_SCALES)

    def read(self, parts: Parts, shape: tuple[int, ...]) -> Layout:
        n, k = shape
        codes = to_fields(part(parts, self.bulk, [torch.uint8], (n, k // 2)), 4)
        if "weight_global_scale" not in parts:
            return layouts.mxfp4(codes, part(parts, "weight_scale", [torch.uint8], (n, -(-k // 32))))
        scales = part(parts, "weight_scale", [torch.float8_e4m3fn], (n, -(-k // 16)))
        divisor = part(parts, "weight_global_scale", FLOATS)
        if divisor.numel() != 1:
            raise CheckpointError(f"it has {divisor.numel()} global scales")
        return layouts.nvfp4(codes, scales, 1 / divisor.float())

    def join(self, codes: torch.Tensor) -> torch.Tensor:
        return from_fields(codes, 4)
