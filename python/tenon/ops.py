"""The built-in ops. `help(tenon.ops.mul_mat)` describes one."""

from typing import TYPE_CHECKING

from tenon.library import BUILT_IN as _BUILT_IN
from tenon.op import Op as _Op

__all__ = _BUILT_IN.names()
globals().update({name: _Op(_BUILT_IN, name) for name in __all__})

if TYPE_CHECKING:

    def __getattr__(name: str) -> _Op: ...
