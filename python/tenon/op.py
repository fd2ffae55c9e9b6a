"""An op, as a function."""

import inspect
import itertools
import sys
import weakref
from functools import cached_property, partial
from typing import Any

from tenon import _native
from tenon.arrays import Tensor, adopted, is_from
from tenon.calls import caller_of, recipe_for
from tenon.declaration import Declaration
from tenon.library import Library

# Code that PyTorch traces can name an op only by a constant.
BY_KEY: "weakref.WeakValueDictionary[str, Op]" = weakref.WeakValueDictionary()
_serials = itertools.count()


class _Doc:
    def __init__(self, own: str) -> None:
        self.own = own

    def __get__(self, op: "Op | None", owner: type) -> str:
        return self.own if op is None else f"{op.__name__}{op.__signature__}\n\n{op.declaration.doc()}"


def _has_torch_tensor(value: Any) -> bool:
    if isinstance(value, tuple | list):
        return any(_has_torch_tensor(each) for each in value)
    return is_from("torch", value.data if isinstance(value, Tensor) else value)


class Op:
    __doc__ = _Doc(
        """Takes an op's inputs in their order or by name, and returns its outputs.

        Outputs are allocated, unless `out=` has them. Arrays on a GPU run on their framework's current stream, and
        those on the host in the simulator.
        """
    )

    def __init__(self, library: Library, name: str) -> None:
        self.library = library
        self.__name__ = name
        self.key = f"{name} {next(_serials)}"
        BY_KEY[self.key] = self

    @cached_property
    def declaration(self) -> Declaration:
        return Declaration(self.library.host, self.__name__)

    @property
    def __signature__(self) -> inspect.Signature:
        return self.declaration.signature

    @cached_property
    def _call(self) -> Any:
        caller: _native.Caller = caller_of(self.declaration)
        return partial(caller.call, partial(recipe_for, self.library, self.declaration))

    def __repr__(self) -> str:
        return f"<tenon op {self.__name__}({', '.join(map(str, self.declaration.parameters))})>"

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        torch = sys.modules.get("torch")
        if torch is None or not torch.compiler.is_dynamo_compiling():
            # A dispatch mode, a tracer or a forward-mode gradient would not see a direct launch.
            if torch is None or not (
                torch._C._len_torch_dispatch_stack()
                or torch._C._is_tracing()
                or torch.autograd.forward_ad._current_level >= 0
            ):
                result = self._call(args, kwargs)
                if result is not NotImplemented:
                    return result
            if not _has_torch_tensor([*args, *kwargs.values()]):
                return self.run(adopted(args), {name: adopted(value) for name, value in kwargs.items()})
        from tenon.torch.tracing import call

        return call(self.key, args, kwargs)

    def run(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """On plain arrays, unseen by PyTorch."""
        result = self._call(args, kwargs)
        if result is NotImplemented:
            recipe_for(self.library, self.declaration, args, kwargs)
            raise TypeError(f"{self.__name__} takes dense arrays of plain types, in this machine's byte order")
        return result
