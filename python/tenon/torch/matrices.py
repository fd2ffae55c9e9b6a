"""Weights on their device, which can give back the tensors that they came from."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch

from tenon import ops
from tenon.arrays import Tensor
from tenon.errors import CheckpointError
from tenon.library import BUILT_IN
from tenon.torch.layouts import Layout, bytes_of
from tenon.torch.schemes import Scheme


@dataclass
class Source:
    """A matrix, or a stack of them, as a checkpoint has it."""

    name: str  # there; empty if it is the copy of a tied one
    scheme: Scheme
    parts: dict[str, torch.Tensor]
    shape: tuple[int, ...]

    def read(self, device: torch.device) -> Layout:
        with blaming(self.name):
            if unknown := set(self.parts) - {self.scheme.bulk, *self.scheme.others}:
                raise CheckpointError(f"Tenon does not know its {', '.join(sorted(unknown))}")
            return self.scheme.read({name: part.to(device) for name, part in self.parts.items()}, self.shape)


@contextlib.contextmanager
def blaming(name: str) -> Iterator[None]:
    try:
        yield
    except CheckpointError as error:
        raise CheckpointError(f"{name or 'the weight'}: {error}") from None


def common_format(layouts: Sequence[Layout]) -> str | None:
    """None if they cannot be one stack."""
    if len(layouts) > 1 and not all(each.can_stack for each in layouts):
        return None
    return next((name for name in layouts[0].formats if all(name in each.formats for each in layouts)), None)


class Matrix(torch.nn.Module):
    """One source, or a stack of several. Its buffers are integers, so that `.half()` leaves them alone."""

    tiles: torch.Tensor
    columns: torch.Tensor | None
    scales: torch.Tensor | None

    def __init__(self, sources: Sequence[Source], layouts: Sequence[Layout], *, packs: bool = True) -> None:
        super().__init__()
        self.packs = packs
        self._hold(sources, layouts)

    def _hold(self, sources: Sequence[Source], layouts: Sequence[Layout]) -> None:
        stored_format = common_format(layouts)
        if stored_format is None:
            raise CheckpointError(f"{sources[0].name} and the other experts have no format in common")
        self.sources = [
            replace(
                each,
                parts={
                    name: part.to("cpu", copy=True) for name, part in each.parts.items() if name != each.scheme.bulk
                },
            )
            for each in sources
        ]
        self.shape = sources[0].shape if len(sources) == 1 else (len(sources), *sources[0].shape)
        first = layouts[0]
        # The tensor cores would round f32, and scaled FP8 is read as it is.
        self.is_packed = self.packs and stored_format != "f32" and first.scales is None
        self.format = f"{stored_format}_packed" if self.is_packed else stored_format
        pieces = []
        for source, layout in zip(sources, layouts, strict=True):
            data = layout.encode(stored_format)
            # A file's tensors may lie at any address, and change with it.
            data = data.clone() if data.device.type == "cpu" or not self.is_packed else data
            pieces.append(ops.pack(Tensor(data, stored_format, source.shape)).data if self.is_packed else data)
        size = BUILT_IN.host.bytes_of(self.format, self.shape)
        if len(pieces) > 1:
            pitch = size // len(pieces)
            pieces = [torch.cat([torch.nn.functional.pad(each, (0, pitch - len(each))) for each in pieces])]
        self.register_buffer("tiles", pieces[0], persistent=False)
        self.register_buffer("columns", first.columns, persistent=False)
        self.register_buffer(
            "scales", None if first.scales is None else first.scales.view(torch.int32), persistent=False
        )
        if self.tiles.is_cuda:
            # A product may read its weights before the stream's earlier work has ended.
            torch.cuda.current_stream(self.tiles.device).synchronize()

    def weights(self) -> Tensor:
        return Tensor(self.tiles, self.format, self.shape)

    def stored(self) -> Iterator[Source]:
        """With all of their parts again, on the host."""
        size = BUILT_IN.host.bytes_of(self.format, self.sources[0].shape)
        for source, data in zip(self.sources, self.tiles.view(len(self.sources), -1), strict=True):
            own = Tensor(data[:size], self.format, source.shape)
            own = ops.unpack(own) if self.is_packed else own
            own = (
                own
                if isinstance(own, Tensor)
                else Tensor(bytes_of(own), self.format.removesuffix("_packed"), source.shape)
            )
            yield replace(
                source,
                parts=source.parts | {source.scheme.bulk: source.scheme.write(own, self.columns).contiguous().cpu()},
            )

    def _prefixes(self, prefix: str) -> list[str]:
        return [prefix] if len(self.sources) == 1 else [f"{prefix}{index}." for index in range(len(self.sources))]

    def _save_to_state_dict(self, destination: dict[str, Any], prefix: str, keep_vars: bool) -> None:
        super()._save_to_state_dict(destination, prefix, keep_vars)
        for own, source in zip(self._prefixes(prefix), self.stored(), strict=True):
            destination.update({own + name: part for name, part in source.parts.items()})

    def _load_from_state_dict(
        self, state: dict[str, Any], prefix: str, metadata: Any, strict: bool, missing: list[str], *others: Any
    ) -> None:
        keys = [
            {name: own + name for name in (*each.parts, each.scheme.bulk)}
            for own, each in zip(self._prefixes(prefix), self.sources, strict=True)
        ]
        absent = [key for each in keys for key in each.values() if key not in state]
        taken = [{name: state.pop(key) for name, key in each.items() if key in state} for each in keys]
        missing += absent
        if not absent:
            sources = [replace(source, parts=parts) for source, parts in zip(self.sources, taken, strict=True)]
            self._hold(sources, [each.read(self.tiles.device) for each in sources])
        super()._load_from_state_dict(state, prefix, metadata, strict, missing, *others)

    def extra_repr(self) -> str:
        return f"{self.format}{list(self.shape)}"
