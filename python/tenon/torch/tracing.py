"""Calls an op through PyTorch's dispatcher. `torch.compile` traces this, so all that it asks of Tenon is a constant."""

from typing import Any

import torch
from torch.autograd import forward_ad

from tenon.arrays import DTYPES, Tensor, type_name
from tenon.inference import infer, infer_types
from tenon.op import BY_KEY
from tenon.torch.registry import registration_of


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _outline(key: str) -> tuple[Any, ...]:
    op = BY_KEY[key]
    parameters = tuple(
        (each.keyword, each.is_output, each.is_written, each.takes_formats, each.is_optional, each.default)
        for each in op.declaration.parameters
    )
    return registration_of(op).namespace, op.__name__, parameters


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _name_of(dtype: Any) -> str:
    return type_name(dtype)


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _gives_formats(key: str, types: tuple[tuple[str, str], ...], dtype: str | None) -> bool:
    declaration = BY_KEY[key].declaration
    given = {each.name: kind for each in declaration.parameters for keyword, kind in types if keyword == each.keyword}
    inferred = infer_types(declaration, given, dtype)
    return any(inferred[each.name] not in DTYPES for each in declaration.outputs)


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _outputs(
    key: str, views: tuple[tuple[str, str, tuple[int, ...]], ...], others: tuple[tuple[str, Any], ...]
) -> tuple[Any, ...]:
    declaration = BY_KEY[key].declaration
    arguments = declaration.bind((), {name: Tensor(None, kind, shape) for name, kind, shape in views} | dict(others))
    return tuple(
        tuple(operand)
        for each, operand in zip(declaration.parameters, infer(declaration, arguments), strict=True)
        if each.is_output
    )


def _with_formats(key: str, results: list[Any], values: dict[str, Any]) -> list[Any]:
    arrays = {name: value for name, value in values.items() if isinstance(value, Tensor | torch.Tensor)}
    types = {
        name: value.format if isinstance(value, Tensor) else _name_of(value.dtype) for name, value in arrays.items()
    }
    if not _gives_formats(key, tuple(types.items()), values.get("dtype")):
        return results
    views = tuple(
        (name, types[name], tuple(size.__index__() for size in value.shape)) for name, value in arrays.items()
    )
    outputs = _outputs(key, views, tuple((name, value) for name, value in values.items() if name not in arrays))
    return [
        result if kind in DTYPES else Tensor(result, kind, shape)
        for result, (kind, shape) in zip(results, outputs, strict=True)
    ]


def _bind(name: str, parameters: tuple[Any, ...], args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    inputs = [each for each in parameters if not each[1]]
    values = {each[0]: value for each, value in zip(inputs, args, strict=False)}
    if len(args) > len(inputs) or any(keyword in kwargs for keyword in values):
        raise TypeError(f"{name} has more arguments than parameters")
    values.update({keyword: value for keyword, value in kwargs.items() if keyword != "out"})
    for keyword, _, _, _, is_optional, default in inputs:
        if keyword not in values and not is_optional:
            raise TypeError(f"{name} is missing its argument {keyword}")
        values.setdefault(keyword, default)
    if values.get("dtype") is not None:
        values["dtype"] = _name_of(values["dtype"])
    return values


def _dispatch(function: Any, parameters: list[Any], values: dict[str, Any], extras: dict[str, Any]) -> Any:
    listed = []
    for keyword, _, _, takes_formats, _, _ in parameters:
        value = values[keyword]
        if isinstance(value, Tensor) and takes_formats:
            extras = {**extras, f"{keyword}_format": value.format, f"{keyword}_shape": list(value.shape)}
            value = value.data
        elif isinstance(value, Tensor):
            value = value.data.view(-1).view(getattr(torch, DTYPES[value.format])).view(value.shape)
        listed.append(value)
    is_tracked = torch.is_grad_enabled() and any(
        isinstance(each, torch.Tensor) and each.requires_grad for each in listed
    )
    if is_tracked and any(each[2] for each in parameters):
        raise RuntimeError(
            "a Tenon op that writes to its arguments has no gradient, but one of them requires it; use torch.no_grad()"
        )
    if forward_ad._current_level >= 0 and any(
        isinstance(each, torch.Tensor) and forward_ad.unpack_dual(each).tangent is not None for each in listed
    ):
        raise RuntimeError("a Tenon op has no forward-mode gradient")
    return function(*listed, **extras)


def call(key: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    namespace, name, parameters = _outline(key)
    functions = getattr(torch.ops, namespace)
    values = _bind(name, parameters, args, kwargs)
    outputs = [each for each in parameters if each[1]]
    given = kwargs.get("out")
    results = [None] * len(outputs) if given is None else list(given) if isinstance(given, tuple | list) else [given]
    if len(results) != len(outputs):
        raise TypeError(f"out= of {name} needs {len(outputs)} arrays")

    if outputs and all(each is not None for each in results):
        values.update({each[0]: result for each, result in zip(outputs, results, strict=True)})
        _dispatch(
            getattr(functions, f"{name}_out"), list(parameters), values, {"dependent": values.get("dependent", False)}
        )
    elif any(each is not None for each in results):
        raise TypeError(f"where PyTorch traces or tracks gradients, out= of {name} needs all outputs or none")
    else:
        keywords = [each[0] for each in parameters]
        extras = {keyword: value for keyword, value in values.items() if keyword not in keywords}
        returned = _dispatch(getattr(functions, name), [each for each in parameters if not each[1]], values, extras)
        if not outputs:
            return None
        results = list(returned) if len(outputs) > 1 else [returned]
        if any(each[3] for each in outputs):
            results = _with_formats(key, results, values)
    return results[0] if len(results) == 1 else tuple(results)
