"""Works out the type and the shape of each operand that a call leaves out."""

from typing import Any, NamedTuple

from tenon.arrays import Tensor, type_name
from tenon.declaration import FLOATS, Declaration, Parameter
from tenon.extents import evaluate


class Operand(NamedTuple):
    type: str
    shape: tuple[Any, ...]


def operand_of(parameter: Parameter, value: Any) -> Operand:
    if not isinstance(value, Tensor) and not hasattr(value, "__dlpack__"):
        raise TypeError(f"{parameter.keyword} must be an array or a tenon.Tensor, not {type(value).__name__}")
    given = value.format if isinstance(value, Tensor) else type_name(value.dtype)
    return Operand(parameter.as_listed(given), tuple(value.shape))


def _related_type(parameter: Parameter, bound: dict[str, str]) -> str | None:
    """That of its type parameter. A layout's format and its base tell each other."""
    written = parameter.written_type
    if written in bound:
        return bound[written]
    if written.removesuffix(".Base") in bound:
        return bound[written.removesuffix(".Base")].rpartition("_")[0]
    return next((each for each in parameter.types if each.rpartition("_")[0] == bound.get(f"{written}.Base")), None)


def infer_types(declaration: Declaration, given: dict[str, str], dtype: Any) -> dict[str, str]:
    """A free output takes `dtype`, or else the type of the activations: the first generic input that is no weight."""
    generic = [each for each in declaration.parameters if each.is_generic and each.name in given]
    bound = {each.written_type: given[each.name] for each in reversed(generic)}
    models = [
        given[each.name] for each in sorted(generic, key=lambda each: each.is_stable) if set(each.types) & set(FLOATS)
    ]
    types = dict(given)
    for each in declaration.parameters:
        if each.name in types:
            continue
        related = _related_type(each, bound) if each.is_generic else each.written_type
        if each in declaration.free_outputs and dtype is not None:
            types[each.name] = each.as_listed(type_name(dtype))
        else:
            # What the op does not take, it refuses by the name of the operand that was given.
            candidates = [related] if related is not None else models if each.is_output else []
            types[each.name] = next((kind for kind in candidates if kind in each.types), each.types[0])
        bound.setdefault(each.written_type, types[each.name])
    return types


def _read_dimensions(parameter: Parameter, shape: tuple[Any, ...], values: dict[str, Any]) -> tuple[Any, ...]:
    """Gives the axes in front of its own."""
    missing = len(parameter.extents) - len(shape)
    omitted = [axis for axis, extent in enumerate(parameter.extents[:-1]) if extent.endswith("_OR_1")]
    if missing == 1 and omitted:
        shape = (*shape[: omitted[0]], 1, *shape[omitted[0] :])
    elif missing > 0:
        raise ValueError(f"{parameter} needs {len(parameter.extents)} axes, but has the shape {list(shape)}")
    leading = len(shape) - len(parameter.extents)
    for extent, size in zip(parameter.extents, shape[leading:], strict=True):
        if extent.isidentifier():
            values.setdefault(extent, size)
    return shape[:leading]


def _check_outputs(declaration: Declaration, arguments: dict[str, Any], given: dict[str, Operand]) -> None:
    """Keywords must agree with the arrays of `out=`."""
    for each in declaration.outputs:
        if each.name not in given:
            continue
        kind, shape = given[each.name]
        stated = {"dtype": kind} if each in declaration.free_outputs else {}
        extents = dict(zip(reversed(each.extents), reversed(shape), strict=False))
        stated |= {keyword: extents[name] for keyword, name in declaration.free_dimensions.items() if name in extents}
        for keyword, actual in stated.items():
            wanted = arguments[keyword]
            if wanted is not None and (each.as_listed(type_name(wanted)) if keyword == "dtype" else wanted) != actual:
                raise ValueError(f"{keyword} is {wanted}, but {each.name} of out= is {kind}{list(shape)}")


def infer(declaration: Declaration, arguments: dict[str, Any]) -> list[Operand]:
    """For each parameter, from what `Declaration.bind` gave."""
    views = [each for each in declaration.parameters if not each.is_scalar]
    given = {
        each.name: operand_of(each, arguments[each.keyword]) for each in views if arguments[each.keyword] is not None
    }
    types = infer_types(declaration, {name: operand.type for name, operand in given.items()}, arguments.get("dtype"))
    values = {each.name: arguments[each.keyword] for each in declaration.inputs if each.types == ("int",)}
    values |= {
        name: arguments[keyword]
        for keyword, name in declaration.free_dimensions.items()
        if arguments[keyword] is not None
    }
    _check_outputs(declaration, arguments, given)
    leading = {each: _read_dimensions(each, given[each.name].shape, values) for each in views if each.name in given}
    # An op without batch axes still takes leading axes of 1, and its outputs keep them.
    batched = [each for each in views if each.is_batched] or views
    batch = max((leading[each] for each in batched if each in leading), key=len, default=())
    absent = [each for each in views if each.name not in given]
    for each in absent:
        if not each.is_output and (
            each.is_written or not each.extents[0].isidentifier() or values.setdefault(each.extents[0], 0) != 0
        ):
            raise TypeError(f"{each.keyword} of {declaration.name} cannot be None")

    shapes = {name: operand.shape for name, operand in given.items()}
    for each in absent:
        shapes[each.name] = (
            *(batch if each in batched else ()),
            *(evaluate(extent, values) for extent in each.extents),
        )
    for each in absent:
        if any(size is None for size in shapes[each.name]):
            shapes[each.name] = _ask_library(declaration, each, types, shapes, values)
    return [Operand(types[each.name], shapes.get(each.name, ())) for each in declaration.parameters]


def _ask_library(
    declaration: Declaration,
    wanted: Parameter,
    types: dict[str, str],
    shapes: dict[str, tuple[Any, ...]],
    values: dict[str, Any],
) -> tuple[int, ...]:
    operands: list[tuple[str, Any]] = []
    for each in declaration.parameters:
        if each.is_scalar:
            operands.append(("i64", int(values[each.name])) if each.types == ("int",) else (types[each.name], 0))
        else:
            operands.append((types[each.name], [-1 if size is None else int(size) for size in shapes[each.name]]))
    try:
        return declaration.context.infer_shape(declaration.name, operands, declaration.parameters.index(wanted))
    except ValueError:
        missing = [
            keyword
            for keyword, name in declaration.free_dimensions.items()
            if name not in values and name in wanted.extents
        ]
        if not missing:
            raise
        raise TypeError(
            f"no input of {declaration.name} tells the shape of {wanted}; pass {'=, '.join(missing)}= or out="
        ) from None
