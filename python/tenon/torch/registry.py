"""Makes two `torch.library` ops of an op: NAME returns its outputs, and NAME_out takes them in their places."""

import collections
import hashlib
import math
import threading
from typing import Any, NamedTuple

import torch

from tenon.arrays import DTYPES, Tensor
from tenon.inference import infer
from tenon.library import BUILT_IN
from tenon.op import Op

_SCALARS = {bool: "bool", float: "float", int: "SymInt"}


class Registration(NamedTuple):
    namespace: str
    returning: Any
    writing: Any


_registered: dict[str, Registration] = {}
_namesakes: collections.Counter[str] = collections.Counter()
_lock = threading.Lock()


class _Form:
    """One of the two. A `tenon.Tensor` becomes its bytes, and the keywords NAME_format and NAME_shape."""

    def __init__(self, op: Op, *, takes_outputs: bool) -> None:
        self.op = op
        self.declaration = op.declaration
        self.parameters = self.declaration.parameters if takes_outputs else self.declaration.inputs
        self.returned = [] if takes_outputs else self.declaration.outputs

    def schema(self) -> str:
        can_default = all(math.isfinite(each.fallback) for each in self.parameters)
        listed = []
        for index, each in enumerate(self.parameters):
            kind = (
                _SCALARS[each.scalar_class]
                if each.is_scalar
                else f"Tensor(a{index}!)"
                if each.is_written
                else "Tensor?"
            )
            listed.append(f"{kind} {each.keyword}" + (f"={each.default}" if each.is_optional and can_default else ""))
        listed.append("*")
        for each in self.parameters:
            if each.takes_formats:
                listed += [f'str {each.keyword}_format=""', f"SymInt[]? {each.keyword}_shape=None"]
        if self.returned:
            listed += [f"SymInt? {keyword}=None" for keyword in self.declaration.free_dimensions]
            listed += ["str? dtype=None"] * bool(self.declaration.free_outputs)
        listed.append("bool dependent=False")
        results = ", ".join(["Tensor"] * len(self.returned))
        return f"({', '.join(listed)}) -> {results if len(self.returned) == 1 else f'({results})'}"

    def _as_call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        values = dict(zip((each.keyword for each in self.parameters), args, strict=False)) | kwargs
        for each in self.parameters:
            if each.takes_formats:
                name, shape = values.pop(f"{each.keyword}_format", ""), values.pop(f"{each.keyword}_shape", None)
                if name:
                    values[each.keyword] = Tensor(values[each.keyword], name, shape or ())
        if outs := [values.pop(each.keyword) for each in self.parameters if each.is_output]:
            values["out"] = tuple(outs)
        return values

    def _as_returned(self, results: list[Any]) -> Any:
        return None if not self.returned else results[0] if len(self.returned) == 1 else tuple(results)

    def run(self, *args: Any, **kwargs: Any) -> Any:
        result = self.op.run((), self._as_call(args, kwargs))
        results = [] if not self.returned else result if isinstance(result, tuple) else [result]
        return self._as_returned([each.data if isinstance(each, Tensor) else each for each in results])

    def fake(self, *args: Any, **kwargs: Any) -> Any:
        if not self.returned:
            return None
        operands = infer(self.declaration, self.declaration.bind((), self._as_call(args, kwargs)))
        like = next(each for each in args if isinstance(each, torch.Tensor))
        results = []
        for each, (kind, shape) in zip(self.declaration.parameters, operands, strict=True):
            if each.is_output and kind in DTYPES:
                results.append(like.new_empty(shape, dtype=getattr(torch, DTYPES[kind])))
            elif each.is_output:
                size = self.declaration.context.bytes_of(kind, [int(extent) for extent in shape])
                results.append(like.new_empty(size, dtype=torch.uint8))
        return self._as_returned(results)

    def define(self, name: str) -> Any:
        written = [each.keyword for each in self.parameters if each.is_written]

        def run(*args: Any, **kwargs: Any) -> Any:
            return self.run(*args, **kwargs)

        definition = torch.library.custom_op(name, run, mutates_args=written, schema=self.schema())
        definition.register_fake(self.fake)
        return definition


def _namespace_for(op: Op) -> str:
    """PyTorch's caches know an op only by its name, so that of a user's op stands for its signature too."""
    if op.library is BUILT_IN:
        return "tenon"
    digest = hashlib.sha256(repr((op.__name__, op.declaration.parameters)).encode()).hexdigest()[:8]
    _namesakes[digest] += 1
    return f"tenon_{digest}_{_namesakes[digest]}"


def registration_of(op: Op) -> Registration:
    with _lock:
        if op.key not in _registered:
            namespace = _namespace_for(op)
            returning = _Form(op, takes_outputs=False).define(f"{namespace}::{op.__name__}")
            writing = (
                _Form(op, takes_outputs=True).define(f"{namespace}::{op.__name__}_out")
                if op.declaration.outputs
                else None
            )
            _registered[op.key] = Registration(namespace, returning, writing)
        return _registered[op.key]


def custom_op_of(op: Op, *, out: bool = False) -> Any:
    """The op as `torch.library.custom_op` gave it, for `register_autograd` or `opcheck`. With `out`, its NAME_out."""
    if out and not op.declaration.outputs:
        raise ValueError(f"{op.__name__} has no outputs")
    return registration_of(op).writing if out else registration_of(op).returning
