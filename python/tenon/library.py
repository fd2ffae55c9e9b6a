"""A set of ops, with a context for each device that they run on."""

import threading

from tenon import _native

HOST = -1

# A CUDA graph may hold their kernels, and nothing says when it is gone.
_gpu_contexts: list[_native.Context] = []


class Library:
    def __init__(self, *, batch_invariant: bool = False) -> None:
        self.batch_invariant = batch_invariant
        self.host = _native.Context(HOST, batch_invariant)
        self.paths: list[str] = []
        self.keeps: object = None  # the folder of sources that came as text
        self._contexts = {HOST: self.host}
        self._lock = threading.Lock()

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
