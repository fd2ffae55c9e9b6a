"""What a model needs of its files. Layers are named by their paths in the transformers model."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import torch

from tenon.errors import CheckpointError
from tenon.torch.matrices import Source


class Checkpoint(ABC):
    """Each tensor is taken once."""

    path: Path
    config: Any
    dtype: torch.dtype

    @abstractmethod
    def meet(self, model: Any) -> None:
        """Before anything is taken."""

    @abstractmethod
    def take_tensor(self, name: str, shape: torch.Size) -> tuple[str, torch.Tensor] | None:
        """Of a parameter or a buffer, with its name in the files."""

    @abstractmethod
    def take_matrix(self, layer: str, shape: tuple[int, ...]) -> Source | None: ...

    @abstractmethod
    def take_experts(self, layer: str, count: int, inner: int, hidden: int) -> list[list[Source]] | None:
        """The gates, the ups and the downs. The first two may be one."""

    @abstractmethod
    def finish(self, model: Any) -> None:
        """Fails if something is left that the model needs, and closes the files."""

    @abstractmethod
    def save(self, path: Path, sources: Iterable[Source], tensors: dict[str, torch.Tensor]) -> None: ...


@contextlib.contextmanager
def reading(path: Path) -> Iterator[None]:
    """The libraries report a damaged file by errors of many kinds, and without its name."""
    if not path.is_file():
        raise CheckpointError(f"{path} is missing")
    try:
        yield
    except (CheckpointError, MemoryError):
        raise
    except Exception as error:
        raise CheckpointError(f"{path} is damaged or cut short: {error}") from error


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A place to write to, which becomes `path` once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
