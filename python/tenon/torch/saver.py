"""A model's `save_pretrained`, in the files' own format and under their own names."""

from pathlib import Path
from typing import NamedTuple

import torch

from tenon.errors import CheckpointError
from tenon.torch.checkpoint import Checkpoint
from tenon.torch.layouts import bytes_of
from tenon.torch.matrices import Matrix


class _Plain(NamedTuple):
    """A parameter or a buffer."""

    stored_name: str
    stored_dtype: torch.dtype
    loaded_dtype: torch.dtype
    original: torch.Tensor | None  # if loading rounded it

    def as_stored(self, value: torch.Tensor) -> torch.Tensor:
        if value.dtype not in (self.stored_dtype, self.loaded_dtype, torch.float32):
            raise CheckpointError(
                f"{self.stored_name} was cast to {value.dtype}, which lost bits; give load_model that dtype instead"
            )
        if self.original is not None and torch.equal(self.original.to(self.loaded_dtype).to(value.dtype), value):
            return self.original
        return value.to(self.stored_dtype, copy=True)


class Saver:
    def __init__(self, model: torch.nn.Module, checkpoint: Checkpoint) -> None:
        # The model holds this. Holding only its members lets `del model` free the weights at once.
        self._members = torch.nn.Module()
        vars(self._members).update({name: vars(model)[name] for name in ("_modules", "_parameters", "_buffers")})
        self._checkpoint = checkpoint
        self._plain: dict[str, _Plain] = {}
        self.copies: dict[str, str] = {}  # for each tied head, its table's name in the files

    def note(self, name: str, stored_name: str, value: torch.Tensor, dtype: torch.dtype) -> None:
        is_rounded = dtype not in (value.dtype, torch.float32)
        self._plain[name] = _Plain(stored_name, value.dtype, dtype, value.clone() if is_rounded else None)

    def __call__(self, save_directory: str | Path) -> None:
        now: dict[str, torch.Tensor] = dict(self._members.named_parameters(remove_duplicate=False))
        now |= dict(self._members.named_buffers(remove_duplicate=False))
        tensors = {each.stored_name: each.as_stored(now[name].detach().cpu()) for name, each in self._plain.items()}
        matrices = [each for each in self._members.modules() if isinstance(each, Matrix) and each.sources[0].name]
        for path, name in self.copies.items():
            table = tensors.get(name, tensors.get(f"{name}.weight"))
            if table is None:
                table = next(next(each.stored()).parts["weight"] for each in matrices if each.sources[0].name == name)
            if not torch.equal(bytes_of(self._members.get_submodule(path).state_dict()["weight"]), bytes_of(table)):
                raise CheckpointError(f"{path} is tied to {name}, and the files hold one of them, but they now differ")
        self._checkpoint.save(Path(save_directory), (source for each in matrices for source in each.stored()), tensors)
