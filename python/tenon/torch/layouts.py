"""Puts a checkpoint's codes and scales into Tenon's stored formats, and takes the codes out again."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch.nn.functional import pad

from tenon.arrays import Tensor
from tenon.errors import CheckpointError

_PADDED = 128  # values, in a row of planes
_GROUPS = {"q4_g128": 128, "q4_g64": 64, "q4_0": 32, "q8_g32": 32, "q4_z64": 64, "q4_z32": 32, "q8_z32": 32}


@dataclass
class Layout:
    formats: list[str]  # that can hold the matrix, the best first
    encode: Callable[[str], torch.Tensor]  # its bytes in one of them
    columns: torch.Tensor | None = None  # the column of x that each of its own meets
    scales: torch.Tensor | None = None  # for `mul_mat_scaled`

    @property
    def can_stack(self) -> bool:
        return self.columns is None and self.scales is None


def bytes_of(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.contiguous().view(-1).view(torch.uint8)


def to_fields(words: torch.Tensor, bits: int) -> torch.Tensor:
    """Splits the last axis into unsigned fields of 4 or 8 bits, the lowest first."""
    octets = bytes_of(words).view(*words.shape[:-1], -1)
    return octets if bits == 8 else torch.stack([octets & 15, octets >> 4], -1).flatten(-2)


def from_fields(fields: torch.Tensor, bits: int, dtype: torch.dtype = torch.uint8) -> torch.Tensor:
    filled = pad(fields, (0, -fields.shape[-1] % (8 * dtype.itemsize // bits)))
    return (filled if bits == 8 else filled[..., 0::2] | filled[..., 1::2] << 4).contiguous().view(dtype)


def _planes(*planes: torch.Tensor) -> torch.Tensor:
    parts = [bytes_of(plane) for plane in planes]
    return torch.cat([pad(part, (0, -len(part) % 256)) for part in parts])


def _blocks(heads: torch.Tensor, codes: torch.Tensor) -> torch.Tensor:
    """As ggml's q4_0 and mxfp4: a scale, and then values i and i + 16 in byte i."""
    halves = codes.reshape(-1, 2, 16)
    return torch.cat([bytes_of(heads).view(len(halves), -1), halves[:, 0] | halves[:, 1] << 4], 1).view(-1)


def grouped(codes: torch.Tensor, bits: int, scales: torch.Tensor, zeros: torch.Tensor, groups: torch.Tensor) -> Layout:
    """Of the values scales[n, g] * (codes[n, k] - zeros[n, g]), with g = groups[k]. Codes and zeros are unsigned."""
    n, k = codes.shape
    if (
        scales.shape != zeros.shape
        or len(scales) != n
        or groups.shape != (k,)
        or groups.min() < 0
        or groups.max() >= scales.shape[1]
    ):
        raise CheckpointError(
            f"scales of {list(scales.shape)} and zero points of {list(zeros.shape)} "
            f"do not fit the groups of a matrix of {[n, k]}"
        )
    columns = None
    if (groups[1:] < groups[:-1]).any():
        groups, columns = groups.sort(stable=True)
        codes = codes[:, columns]
    middle = 1 << bits - 1
    is_plain = bool((zeros == middle).all()) and torch.equal(scales.half().float(), scales.float())
    formats = [
        name
        for name, size in _GROUPS.items()
        if name.startswith(f"q{bits}")
        and (is_plain or "_z" in name)
        and k % size == 0
        and torch.equal(groups[::size], groups[size - 1 :: size])
    ]
    if not formats:
        raise CheckpointError(
            f"its groups must be multiples of 32 columns, but the first has {int((groups == 0).sum())} of {k}"
        )

    def encode(name: str) -> torch.Tensor:
        own = groups[:: _GROUPS[name]].long()
        if name == "q4_0":
            return _blocks(scales[:, own].half(), codes)
        if "_z" in name:
            # The low byte of the f32 is zero for an f16 or a bf16. An f32 of its own is rounded to 16 bits.
            low, words = codes, (scales[:, own].float().view(torch.int32) + 128) & -256 | zeros[:, own].int()
        else:
            low, words = codes ^ middle, scales[:, own].half()
        return _planes(from_fields(pad(low, (0, -k % _PADDED)), bits), pad(words, (0, -k % _PADDED // _GROUPS[name])))

    return Layout(formats, encode, columns)


def mxfp4(codes: torch.Tensor, exponents: torch.Tensor) -> Layout:
    return Layout(["mxfp4"], lambda _: _blocks(exponents, codes))


def nvfp4(codes: torch.Tensor, scales: torch.Tensor, factor: torch.Tensor) -> Layout:
    bits = scales.view(torch.uint8)
    if (bits >= 0x7F).any():
        raise CheckpointError("one of its scales is negative or NaN")
    filled = pad(bits, (0, -bits.shape[1] % 4, 0, -len(bits) % 128))
    tiles = filled.view(-1, 4, 32, filled.shape[1] // 4, 4).permute(0, 3, 2, 1, 4)
    return Layout(["nvfp4_swizzled"], lambda _: _planes(from_fields(codes, 4), tiles, factor.float()))


def codes_of(stored: Tensor) -> torch.Tensor:
    """Those that the functions above were given, but with the columns in the matrix's own order."""
    n, k = stored.shape
    data: torch.Tensor = stored.data
    if stored.format in ("q4_0", "mxfp4"):
        halves = data.view(n, k // 32, -1)[..., -16:]
        return torch.cat([halves & 15, halves >> 4], -1).view(n, k)
    if stored.format == "nvfp4_swizzled":
        return to_fields(data[: n * k // 2].view(n, -1), 4)
    bits = int(stored.format[1])
    codes = to_fields(data[: n * (k + -k % _PADDED) * bits // 8].view(n, -1), bits)[:, :k]
    return codes if "_z" in stored.format else codes ^ 1 << bits - 1
