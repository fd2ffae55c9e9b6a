"""A set of ops, with a context for each device that they run on."""

import os
import threading
from pathlib import Path

from tenon import _native

HOST = -1

# A CUDA graph may hold their kernels, and nothing says when it is gone.
_gpu_contexts: list[_native.Context] = []


class Library:
    def __init__(self, *, batch_invariant: bool = False) -> None:
        self.batch_invariant = batch_invariant
        self.host = _native.Context(HOST, batch_invariant)
        self.paths: list[str] = []
        self._stamps: dict[Path, int] = {}
        self.keeps: object = None  # the folder of sources that came as text
        self._contexts = {HOST: self.host}
        self._lock = threading.Lock()

    def load(self, path: Path) -> list[str]:
        """Gives the warnings."""
        self._stamps[path] = path.stat().st_mtime_ns
        self._stamps |= {each: each.stat().st_mtime_ns for each in path.parent.glob("*.tn") if each.is_file()}
        self.paths.append(str(path))
        return self.host.load(os.fsencode(path))

    def changed_files(self) -> list[Path]:
        """Of those that it loaded, and of the sources beside them."""
        return [path for path, stamp in self._stamps.items() if path.is_file() and path.stat().st_mtime_ns != stamp]

    def names(self) -> list[str]:
        return self.host.ops()

    def on(self, gpu: int) -> _native.Context:
        with self._lock:
            if gpu not in self._contexts:
                context = _native.Context(gpu, self.batch_invariant)
                context.copy_loads(self.host)
                _gpu_contexts.append(context)
                self._contexts[gpu] = context
            return self._contexts[gpu]


BUILT_IN = Library()
