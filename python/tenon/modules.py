"""Loads the user's own ops."""

import os
import tempfile
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from tenon.library import BUILT_IN, Library
from tenon.op import Op

PathLike = str | os.PathLike[str]


class Module:
    """The ops of some files, as attributes. The built-in ops are there too, and take the formats that the files add."""

    def __init__(self, library: Library) -> None:
        self._library = library
        vars(self).update({name: Op(library, name) for name in library.names()})

    def __repr__(self) -> str:
        added = sorted(set(self._library.names()) - set(BUILT_IN.names()))
        return f"<tenon.Module of {', '.join(self._library.paths)}{': ' if added else ''}{', '.join(added)}>"

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Op: ...


def load(*paths: PathLike, batch_invariant: bool = False) -> Module:
    """Reads route files and .tn files. A route file gives its op, and a .tn file an op for each kernel.

    It proves nothing: that is for `tenon.lint`. With `batch_invariant`, a token has the same bits in every batch of up
    to 16.
    """
    library = Library(batch_invariant=batch_invariant)
    for path in paths:
        for warning in library.load(Path(path).absolute()):
            warnings.warn(warning, stacklevel=2)
    return Module(library)


def load_text(text: str | Mapping[str, str], *, batch_invariant: bool = False) -> Module:
    """As `load`, for the text of one .tn file, or for texts by their file names.

    Of several files it loads the route files, or all if there is none.
    """
    texts = {"source.tn": text} if isinstance(text, str) else dict(text)
    folder = tempfile.TemporaryDirectory(prefix="tenon-")
    for name, content in texts.items():
        if Path(name).name != name:
            raise ValueError(f"{name!r} is no plain file name")
        Path(folder.name, name).write_text(content, encoding="utf-8")
    routes = [name for name in texts if name.lower().endswith((".yaml", ".yml"))]
    module = load(*(Path(folder.name, name) for name in routes or texts), batch_invariant=batch_invariant)
    module._library.keeps = folder
    return module
