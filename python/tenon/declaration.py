"""An op's parameters, as Python sees them."""

import inspect
import keyword
import os
import re
import types
from dataclasses import dataclass
from typing import Any

from tenon import _native
from tenon.arrays import DTYPES, Tensor

_READ, _WRITTEN, _OPTIONAL, _STABLE, _BATCHED = 1, 2, 4, 8, 16
_OWN_KEYWORDS = ("out", "dtype", "dependent", "self")
FLOATS = ("f32", "f16", "bf16")


def _keyword_for(name: str) -> str:
    return f"{name}_" if keyword.iskeyword(name) or name in _OWN_KEYWORDS else name


@dataclass(frozen=True)
class Parameter:
    name: str
    written_type: str  # "f32", or a type parameter that others may share
    types: tuple[str, ...]
    extents: tuple[str, ...]
    flags: int
    fallback: float

    @property
    def keyword(self) -> str:
        return _keyword_for(self.name)

    @property
    def is_scalar(self) -> bool:
        return not self.extents

    @property
    def is_output(self) -> bool:
        return not self.flags & _READ

    @property
    def is_written(self) -> bool:
        return bool(self.flags & _WRITTEN)

    @property
    def is_optional(self) -> bool:
        return bool(self.flags & _OPTIONAL)

    @property
    def is_stable(self) -> bool:
        return bool(self.flags & _STABLE)

    @property
    def is_batched(self) -> bool:
        return bool(self.flags & _BATCHED)

    @property
    def is_generic(self) -> bool:
        return self.written_type not in self.types

    @property
    def takes_formats(self) -> bool:
        return not self.is_scalar and any(each not in DTYPES for each in self.types)

    @property
    def scalar_class(self) -> type:
        return bool if self.types == ("bool",) else float if self.types[0] in FLOATS else int

    @property
    def default(self) -> Any:
        if not self.is_scalar:
            return None
        return self.scalar_class(self.fallback)

    def as_listed(self, name: str) -> str:
        """One of its types, named in any case. Another name stays as it is."""
        return name if name in self.types else next((each for each in self.types if each.lower() == name.lower()), name)

    def __str__(self) -> str:
        access = "out " if self.is_output else "inout " if self.is_written else ""
        shape = "" if self.is_scalar else f"[{', '.join(self.extents)}]"
        return f"{access}{self.keyword}: {self.written_type}{shape}"


class Declaration:
    def __init__(self, context: _native.Context, name: str) -> None:
        described = context.describe(name)
        self.context = context
        self.name = name
        self.file = os.fsdecode(described["file"])
        self.comment: str = described["doc"]
        self.parameters = [Parameter(*each) for each in described["parameters"]]
        self.inputs = [each for each in self.parameters if not each.is_output]
        self.outputs = [each for each in self.parameters if each.is_output]
        told = {extent for each in self.inputs for extent in (each.name, *each.extents)}
        named = (extent for each in self.outputs for extent in each.extents if extent.isidentifier())
        # Those that only outputs have, by their keywords.
        self.free_dimensions = {_keyword_for(extent): extent for extent in named if extent not in told}
        bound = {each.written_type.removesuffix(".Base") for each in self.inputs}
        self.free_outputs = [
            each for each in self.outputs if each.is_generic and each.written_type.removesuffix(".Base") not in bound
        ]
        self.signature = self._signature()

    @property
    def is_built_in(self) -> bool:
        return self.file.startswith("<tenon>/")

    def is_shaping(self, parameter: Parameter) -> bool:
        """Whether it is an int that some extent reads."""
        extents = " ".join(extent for each in self.parameters for extent in each.extents)
        return parameter.is_scalar and parameter.name in re.findall(r"\w+", extents)

    def _signature(self) -> inspect.Signature:
        listed = []
        for each in self.inputs:
            annotation: Any = each.scalar_class if each.is_scalar else Tensor | Any if each.takes_formats else Any
            default = each.default if each.is_optional else inspect.Parameter.empty
            listed.append(
                inspect.Parameter(
                    each.keyword, inspect.Parameter.POSITIONAL_OR_KEYWORD, default=default, annotation=annotation
                )
            )
        keywords: dict[str, tuple[Any, Any]] = dict.fromkeys(self.free_dimensions, (None, int | None))
        if self.outputs:
            keywords["out"] = (None, Any)
        if self.free_outputs:
            keywords["dtype"] = (None, Any)
        keywords["dependent"] = (False, bool)
        for name, (default, annotation) in keywords.items():
            listed.append(
                inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
            )
        several = types.GenericAlias(tuple, (Any,) * len(self.outputs))
        returned = None if not self.outputs else Any if len(self.outputs) == 1 else several
        return inspect.Signature(listed, return_annotation=returned)

    def bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        """Every argument by its keyword, and each output under its own."""
        try:
            bound = self.signature.bind(*args, **kwargs)
        except TypeError as error:
            raise TypeError(f"{self.name}({', '.join(self.signature.parameters)}): {error}") from None
        bound.apply_defaults()
        values = dict(bound.arguments)
        given = values.pop("out", None)
        outs = [None] * len(self.outputs) if given is None else given if isinstance(given, tuple | list) else [given]
        if len(outs) != len(self.outputs):
            raise TypeError(
                f"out= of {self.name} "
                f"needs an array or None for each of {', '.join(each.name for each in self.outputs)}"
            )
        return values | {each.keyword: out for each, out in zip(self.outputs, outs, strict=True)}

    def doc(self) -> str:
        lines = [self.comment, ""] if self.comment else []
        lines += [f"    {each}" for each in self.parameters]
        generics = {each.written_type: each.types for each in self.parameters if each.is_generic}
        lines += ["", *(f"{name} is one of {', '.join(kinds)}." for name, kinds in generics.items())]
        return "\n".join(lines).strip("\n")
