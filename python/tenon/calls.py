"""Prepares what the extension needs to repeat a call without Python."""

from collections.abc import Callable
from enum import IntEnum
from functools import partial
from typing import Any, NamedTuple

from tenon import _native
from tenon.arrays import Place, Tensor, place_of, scalar_bits
from tenon.declaration import Declaration, Parameter
from tenon.inference import Operand, infer
from tenon.library import Library


class Role(IntEnum):
    """As in the extension's `Caller`."""

    INPUT = 0
    UPDATED = 1
    OUTPUT = 2
    SCALAR = 3
    SHAPING_SCALAR = 4


class Slot(NamedTuple):
    keyword: str
    role: Role
    is_optional: bool
    default: Any


class Recipe(NamedTuple):
    """It holds for all calls with the same classes, devices, types and shapes of arrays, and the same shaping ints."""

    context: _native.Context
    gpu: int
    stream: Any
    allocate: Callable[[int], Any]
    operands: list[tuple[str, tuple[int, ...], Callable[..., Any] | None]]


def caller_of(declaration: Declaration) -> _native.Caller:
    def role_of(each: Parameter) -> Role:
        if each.is_scalar:
            return Role.SHAPING_SCALAR if declaration.is_shaping(each) else Role.SCALAR
        return Role.OUTPUT if each.is_output else Role.UPDATED if each.is_written else Role.INPUT

    slots = [Slot(each.keyword, role_of(each), each.is_optional, each.default) for each in declaration.parameters]
    return _native.Caller(declaration.name, slots)


def _maker(context: _native.Context, place: Place, operand: Operand) -> Callable[[], Any]:
    if (empty := place.empty(*operand)) is not None:
        return empty
    size = context.bytes_of(*operand)
    return lambda: Tensor(place.allocate(size), *operand)


def recipe_for(library: Library, declaration: Declaration, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Recipe:
    arguments = declaration.bind(args, kwargs)
    for each in declaration.inputs:
        if each.is_scalar and not hasattr(value := arguments[each.keyword], "__float__"):
            raise TypeError(f"{each.keyword} must be a number, not {type(value).__name__}")
    operands = infer(declaration, arguments)
    arrays = {}
    for each, operand in zip(declaration.parameters, operands, strict=True):
        value = arguments[each.keyword]
        if isinstance(value, Tensor) and operand.type in each.types:
            size = library.host.bytes_of(*operand)
            if value.data.nbytes != size:
                raise ValueError(
                    f"{each.keyword} is {operand.type}{list(operand.shape)}, which takes {size} bytes, "
                    f"but has {value.data.nbytes}"
                )
        if not each.is_scalar and value is not None:
            arrays[each.keyword] = value.data if isinstance(value, Tensor) else value
    place = place_of(arrays)

    listed: list[tuple[str, tuple[int, ...], Callable[..., Any] | None]] = []
    for each, operand in zip(declaration.parameters, operands, strict=True):
        if each.is_scalar:
            kind = "i64" if operand.type == "int" else operand.type
            listed.append((kind, (), None if kind in ("i64", "f32") else partial(scalar_bits, kind)))
        elif each.keyword in arrays:
            listed.append(("", (), None))
        elif min(operand.shape) < 0:
            raise ValueError(f"{each} would have the shape {list(operand.shape)}")
        else:
            listed.append((*operand, _maker(library.host, place, operand) if each.is_output else None))
    return Recipe(library.on(place.gpu), place.gpu, place.stream, place.allocate, listed)
