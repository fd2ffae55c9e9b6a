"""Modules whose products run on Tenon. None has a gradient."""

from collections.abc import Callable, Mapping, Sequence
from itertools import takewhile
from typing import Any

import torch

from tenon import ops
from tenon.arrays import Tensor
from tenon.errors import CheckpointError
from tenon.library import BUILT_IN
from tenon.torch.matrices import Matrix, Source, common_format
from tenon.torch.quantization import chooser_for
from tenon.torch.schemes import Dense, Stored


def _source_of(weight: Tensor | torch.Tensor) -> Source:
    if not isinstance(weight, Tensor | torch.Tensor):
        raise TypeError(f"a Linear takes its weight as a torch.Tensor or a tenon.Tensor, not {type(weight).__name__}")
    if len(weight.shape) != 2:
        raise ValueError(f"a Linear's weight has two axes, not the shape {list(weight.shape)}")
    if not isinstance(weight, Tensor):
        return Source("", Dense(), {"weight": weight.detach()}, tuple(weight.shape))
    data = weight.data if isinstance(weight.data, torch.Tensor) else torch.tensor(weight.data)
    if weight.format.lower().endswith("_packed"):
        return _source_of(ops.unpack(Tensor(data, weight.format, weight.shape)))
    if (size := BUILT_IN.host.bytes_of(weight.format, weight.shape)) != data.nbytes:
        raise ValueError(f"{weight.format}{list(weight.shape)} takes {size} bytes, not {data.nbytes}")
    listed = ops.mul_mat.declaration.parameters[0].as_listed(weight.format)
    return Source("", Stored(listed), {"weight": data}, weight.shape)


class Linear(Matrix):
    """As `torch.nn.Linear`, with the matrix packed for the tensor cores. Its `state_dict` has the stored form.

    `weight` is a `tenon.Tensor` or a tensor of floats, of the shape [out_features, in_features].
    """

    def __init__(
        self,
        weight: Tensor | torch.Tensor | Source,
        bias: torch.Tensor | None = None,
        *,
        device: str | torch.device | None = None,
    ) -> None:
        source = weight if isinstance(weight, Source) else _source_of(weight)
        place = torch.device(device) if device is not None else next(iter(source.parts.values())).device
        super().__init__([source], [source.read(place)])
        self.out_features, self.in_features = source.shape
        if bias is not None and bias.shape != (self.out_features,):
            raise ValueError(
                f"{source.name or 'a Linear'} has {self.out_features} outputs, but a bias of {list(bias.shape)}"
            )
        self.bias = (
            None if bias is None else torch.nn.Parameter(bias.detach().to(place, copy=True), requires_grad=False)
        )

    @classmethod
    def from_checkpoint(
        cls,
        tensors: Mapping[str, torch.Tensor],
        quantization_config: Mapping[str, Any],
        in_features: int,
        out_features: int,
        *,
        device: str | torch.device | None = None,
    ) -> "Linear":
        """From one layer's tensors by their last names, such as "qweight", and that part of config.json."""
        parts = {name: tensor for name, tensor in tensors.items() if name != "bias"}
        if not parts:
            raise CheckpointError("the layer has no weights")
        source = Source("", chooser_for(quantization_config)(parts, in_features), parts, (out_features, in_features))
        return cls(source, tensors.get("bias"), device=device)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        if x.shape[-1] != self.in_features:
            raise ValueError(f"this Linear takes rows of {self.in_features} values, not of {x.shape[-1]}")
        rows = x.reshape(-1, self.in_features)
        rows = rows.contiguous() if self.columns is None else rows.index_select(1, self.columns)
        if self.scales is None:
            y = ops.mul_mat(self.weights(), rows, dependent=self.is_packed)
        else:
            y = ops.mul_mat_scaled(
                self.tiles.view(torch.float8_e4m3fn).view(self.shape), self.scales.view(torch.float32), rows
            )
        result: torch.Tensor = y.view(*x.shape[:-1], self.out_features)
        return result if self.bias is None else result + self.bias.to(result.dtype)


class Embedding(Matrix):
    """Looks up rows of a quantized table."""

    def __init__(self, source: Source, device: torch.device, dtype: torch.dtype) -> None:
        super().__init__([source], [source.read(device)], packs=False)
        self.num_embeddings, self.embedding_dim = source.shape
        self.register_buffer("like", torch.empty(0, dtype=dtype, device=device), persistent=False)

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        # An id outside the table would else give a row of zeros.
        torch._assert_async(((ids >= 0) & (ids < self.num_embeddings)).all(), "a token is outside the vocabulary")
        rows: torch.Tensor = ops.get_rows(self.weights(), ids.reshape(-1).contiguous(), dtype=self.like.dtype)
        return rows.view(*ids.shape, self.embedding_dim)


class Stack(Matrix):
    """One matrix of each expert."""

    def forward(self, x: torch.Tensor, ids: torch.Tensor) -> torch.Tensor:
        weights = self.weights() if len(self.shape) == 3 else Tensor(self.tiles, self.format, (1, *self.shape))
        y: torch.Tensor = ops.mul_mat_id(weights, x, ids, dependent=self.is_packed)
        return y


class OneByOne(torch.nn.ModuleList):
    """For experts that cannot be a stack. It waits for the ids, so no graph can hold it."""

    def forward(self, x: torch.Tensor, ids: torch.Tensor) -> torch.Tensor:
        slots = x.expand(-1, ids.shape[1], -1)
        y = x.new_zeros(*ids.shape, self[0].out_features)
        for expert in ids.unique().tolist():
            if 0 <= expert < len(self):
                y[ids == expert] = self[expert](slots[ids == expert])
        return y


def experts_of(sources: Sequence[Source], device: torch.device) -> Stack | OneByOne:
    # A Linear reads its source itself, so this stops at the first that rules a stack out.
    layouts = list(takewhile(lambda layout: layout.can_stack, (each.read(device) for each in sources)))
    if len(layouts) == len(sources) and common_format(layouts) is not None:
        return Stack(sources, layouts)
    return OneByOne(Linear(each, device=device) for each in sources)


class Experts(torch.nn.Module):
    """In the place of a transformers model's experts. `inputs` are the gate and the up, apart or as one."""

    def __init__(
        self, inputs: Sequence[torch.nn.Module], down: torch.nn.Module, activate: Callable[[torch.Tensor], torch.Tensor]
    ) -> None:
        super().__init__()
        self.inputs = torch.nn.ModuleList(inputs)
        self.down = down
        self.activate = activate

    def forward(
        self, hidden_states: torch.Tensor, top_k_index: torch.Tensor, top_k_weights: torch.Tensor
    ) -> torch.Tensor:
        ids = top_k_index.to(torch.int32).contiguous()
        x = hidden_states.contiguous().unsqueeze(1)
        both = torch.cat([each(x, ids) for each in self.inputs], -1)
        inner = self.activate(both.flatten(0, 1)).view(*ids.shape, -1)
        parts: torch.Tensor = self.down(inner.contiguous(), ids)
        return (parts.float() * top_k_weights.float().unsqueeze(-1)).sum(1).to(hidden_states.dtype)
