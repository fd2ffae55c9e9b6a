"""Tenon's attention, as the implementation "tenon" of transformers."""

from typing import Any

import torch
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.masking_utils import sdpa_mask

from tenon import ops

_MASK_PITCH = 8  # values, so that the fast kernels can copy its rows


def _additive(is_open: torch.Tensor) -> torch.Tensor:
    keys = is_open.shape[-1]
    padded = torch.nn.functional.pad(is_open, (0, -keys % _MASK_PITCH))
    return torch.where(padded, 0.0, -torch.inf).to(torch.float16)[..., :keys]


def make_mask(*args: Any, **kwargs: Any) -> torch.Tensor | None:
    """Once for all layers."""
    is_open = sdpa_mask(*args, **kwargs)
    return None if is_open is None else _additive(is_open)


def _with_rows(tensor: torch.Tensor) -> torch.Tensor:
    return tensor if tensor.stride(-1) == 1 else tensor.contiguous()


def attend(
    module: torch.nn.Module,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: torch.Tensor | None,
    dropout: float = 0.0,
    scaling: float | None = None,
    is_causal: bool | None = None,
    softcap: float | None = None,
    s_aux: torch.Tensor | None = None,
    **kwargs: Any,
) -> tuple[torch.Tensor, None]:
    batch, heads, tokens, size = query.shape
    groups = key.shape[1]
    if (
        dropout
        or any(kwargs.get(name) is not None for name in ("position_bias", "indices", "block_indices"))
        or kwargs.get("output_attentions")
        or (attention_mask is not None and attention_mask.shape[1] != 1)
    ):
        raise NotImplementedError(
            "Tenon's attention has no dropout, no bias for each head and no selection of keys, and gives no weights; "
            "use model.set_attn_implementation('eager')"
        )
    mask, causal = None, 0
    if attention_mask is not None:
        mask = attention_mask[:, 0, :, : key.shape[2]]
        mask = _additive(mask) if mask.dtype == torch.bool else mask if mask.dtype == torch.float16 else mask.float()
        mask = _with_rows(mask.expand(batch, tokens, -1))
    elif tokens > 1 and (getattr(module, "is_causal", True) if is_causal is None else is_causal):
        # Without a mask, further keys are the empty part of a static cache.
        key, value, causal = key[:, :, :tokens], value[:, :, :tokens], 1
    y = ops.attention(
        _with_rows(query).transpose(1, 2).unflatten(2, (groups, heads // groups)),
        _with_rows(key),
        _with_rows(value),
        mask,
        size**-0.5 if scaling is None else scaling,
        0,
        causal=causal,
        cap=softcap or 0.0,
        sinks=None if s_aux is None else s_aux.float().view(groups, -1),
        slices=batch,
    )
    return y.flatten(2, 3), None


def register() -> None:
    AttentionInterface.register("tenon", attend)
    AttentionMaskInterface.register("tenon", make_mask)
