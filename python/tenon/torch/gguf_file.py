"""A GGUF file, or the first of its parts."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import torch
from transformers import AutoConfig

from tenon import ops
from tenon.errors import CheckpointError
from tenon.torch.checkpoint import Checkpoint, reading, replacing
from tenon.torch.layouts import bytes_of
from tenon.torch.matrices import Source
from tenon.torch.schemes import Dense, Scheme, Stored

# Others change their tensors in further ways, or need keys that transformers does not read.
_ARCHITECTURES = ("llama", "qwen2", "qwen3", "qwen2moe", "qwen3moe")
_FLOATS = {"F32": torch.float32, "F16": torch.float16, "BF16": torch.bfloat16}
# After the architecture's name. Any other key could change the results, unless it has its neutral value.
_KNOWN_KEYS = re.compile(
    r"block_count|vocab_size|pooling_type|(context|embedding|(expert_(shared_)?)?feed_forward)_length|expert(_used)?_count"
    r"|attention\.(head_count(_kv)?|layer_norm_rms_epsilon|(key|value)_length)"
    r"|rope\.(freq_base|dimension_count|scale_linear|scaling\.(type|factor|original_context_length|finetuned))"
)
_NEUTRAL = {
    "attention.causal": True,
    "attention.sliding_window": 0,
    "rope.scaling.attn_factor": 1,
    "rope.scaling.yarn_beta_fast": 32,
    "rope.scaling.yarn_beta_slow": 1,
}


def _reader(path: Path) -> gguf.GGUFReader:
    with reading(path):
        reader = gguf.GGUFReader(path)
    if reader.byte_order != "I":
        raise CheckpointError(f"{path} has another machine's byte order")
    return reader


class GgufFile(Checkpoint):
    dtype = torch.float32

    def __init__(self, path: Path) -> None:
        self.path = path
        first = _reader(path)
        with reading(path):
            self._keys = {
                name: (field.contents(), field.types)
                for name, field in first.fields.items()
                if not name.startswith("GGUF.")
            }
        self._left = {
            tensor.name: tensor for reader in (first, *map(_reader, self._other_parts())) for tensor in reader.tensors
        }
        self._stored = {
            name: (tensor.tensor_type, tuple(int(size) for size in reversed(tensor.shape)))
            for name, tensor in self._left.items()
        }
        self._architecture = self._key("general.architecture")
        if self._architecture not in _ARCHITECTURES:
            raise CheckpointError(
                f"{path} has the architecture {self._architecture!r}; of GGUF, Tenon knows {', '.join(_ARCHITECTURES)}"
            )
        for name, (value, _) in self._keys.items():
            owner, _, key = name.partition(".")
            if owner == self._architecture and not _KNOWN_KEYS.fullmatch(key) and _NEUTRAL.get(key) != value:
                raise CheckpointError(f"{path} has {name} = {value}, which Tenon does not know")
        with reading(path):
            self.config = AutoConfig.from_pretrained(path.parent, gguf_file=path.name)
        self._complete_config()
        self._extras: dict[str, torch.Tensor] = {}

    def _key(self, name: str, default: Any = None) -> Any:
        return self._keys[name][0] if name in self._keys else default

    def _other_parts(self) -> list[Path]:
        count = self._key("split.count", 1)
        if count <= 1:
            return []
        named = re.fullmatch(r"(.*)-00001-of-(\d{5})\.gguf", self.path.name)
        if named is None:
            raise CheckpointError(
                f"{self.path} is one of {count} parts; name the first, which ends in -00001-of-{count:05}.gguf"
            )
        return [self.path.with_name(f"{named[1]}-{number:05}-of-{named[2]}.gguf") for number in range(2, count + 1)]

    def _complete_config(self) -> None:
        """With what transformers passes over."""
        own = self._architecture
        config = self.config
        config.tie_word_embeddings = "output.weight" not in self._left
        if own in ("llama", "qwen3", "qwen3moe"):
            config.attention_bias = "blk.0.attn_q.bias" in self._left
        config.head_dim = self._key(f"{own}.attention.key_length", config.hidden_size // config.num_attention_heads)
        if self._key(f"{own}.rope.dimension_count", config.head_dim) != config.head_dim:
            raise CheckpointError(f"{self.path} rotates only a part of each head")
        for key, name in (
            ("expert_feed_forward_length", "moe_intermediate_size"),
            ("expert_shared_feed_forward_length", "shared_expert_intermediate_size"),
        ):
            if f"{own}.{key}" in self._keys:
                setattr(config, name, self._key(f"{own}.{key}"))
        factor = self._key(f"{own}.rope.scaling.factor", self._key(f"{own}.rope.scale_linear", 1.0))
        scaling = self._key(f"{own}.rope.scaling.type", "linear")
        if scaling not in ("none", "linear", "yarn"):
            raise CheckpointError(f"{self.path} scales its rotations by {scaling!r}, which Tenon does not know")
        if scaling != "none" and factor not in (0, 1):
            config.rope_parameters |= {"rope_type": scaling, "factor": factor}
            if scaling == "yarn":
                config.rope_parameters["original_max_position_embeddings"] = self._key(
                    f"{own}.rope.scaling.original_context_length", config.max_position_embeddings
                )

    def meet(self, model: Any) -> None:
        architecture = next(key for key, name in gguf.MODEL_ARCH_NAMES.items() if name == self._architecture)
        self._names = gguf.get_tensor_name_map(architecture, self.config.num_hidden_layers)

    def _reordered(self, name: str, rows: torch.Tensor, *, for_file: bool) -> torch.Tensor:
        """llama.cpp's Llama rotates neighbouring rows of q and k, and transformers' the two halves of a head."""
        if self._architecture != "llama" or not re.search(r"\.attn_[qk]\.", name):
            return rows
        half = self.config.head_dim // 2
        return rows.unflatten(0, (-1, 2, half) if for_file else (-1, half, 2)).transpose(1, 2).flatten(0, 2)

    def _take(self, name: str, shape: tuple[int, ...]) -> Source | None:
        if name not in self._left:
            return None
        kind, stored_shape = self._stored[name]
        if [size for size in stored_shape if size != 1] != [size for size in shape if size != 1]:
            raise CheckpointError(
                f"{name} of {self.path} has the shape {list(stored_shape)}, but the model needs {list(shape)}"
            )
        data = torch.from_numpy(np.array(self._left.pop(name).data).reshape(-1).view(np.uint8))
        weights = ops.mul_mat.declaration.parameters[0]
        scheme: Scheme
        if kind.name in _FLOATS:
            scheme, rows = Dense(), data.view(_FLOATS[kind.name]).view(shape)
        elif (listed := weights.as_listed(kind.name)) in weights.types:
            scheme, rows = Stored(listed), data.view(shape[0], -1)
        else:
            raise CheckpointError(f"{name} of {self.path} has the type {kind.name}, which Tenon does not know")
        return Source(name, scheme, {"weight": self._reordered(name, rows, for_file=False)}, shape)

    def _name_of(self, layer: str, last: str) -> str:
        return f"{self._names.get_name(layer)}.{last}"

    def take_tensor(self, name: str, shape: torch.Size) -> tuple[str, torch.Tensor] | None:
        source = self._take(self._name_of(*name.rsplit(".", 1)), tuple(shape))
        if source is not None and not isinstance(source.scheme, Dense):
            raise CheckpointError(f"{source.name} of {self.path} is quantized, but is no product's matrix")
        return None if source is None else (source.name, source.parts["weight"])

    def take_matrix(self, layer: str, shape: tuple[int, ...]) -> Source | None:
        return self._take(self._name_of(layer, "weight"), shape)

    def take_experts(self, layer: str, count: int, inner: int, hidden: int) -> list[list[Source]] | None:
        block = re.findall(r"\d+", layer)[0]
        shapes = {"gate": (count, inner, hidden), "up": (count, inner, hidden), "down": (count, hidden, inner)}
        sources = [self._take(f"blk.{block}.ffn_{role}_exps.weight", shape) for role, shape in shapes.items()]
        return None if None in sources else [[each] for each in sources if each is not None]

    def finish(self, model: Any) -> None:
        # Llama 3's scaling of the rotations is a divisor for each frequency.
        if (divisors := self._take("rope_freqs.weight", (self.config.head_dim // 2,))) is not None:
            self._extras[divisors.name] = divisors.parts["weight"]
            rotary = model.base_model.rotary_emb
            rotary.inv_freq = rotary.original_inv_freq = rotary.inv_freq / divisors.parts["weight"].to(
                rotary.inv_freq.device
            )
        if self._left:
            raise CheckpointError(
                f"{self.path} has {next(iter(self._left))}, for which Tenon knows no place in {type(model).__name__}"
            )

    def save(self, path: Path, sources: Iterable[Source], tensors: dict[str, torch.Tensor]) -> None:
        everything = self._extras | tensors | {each.name: each.parts["weight"] for each in sources}
        with replacing(
            path if path.suffix.lower() == ".gguf" else path / re.sub(r"-00001-of-\d{5}", "", self.path.name)
        ) as partial:
            writer = gguf.GGUFWriter(partial, self._architecture)
            writer.data_alignment = self._key("general.alignment", writer.data_alignment)
            for name, (value, types) in self._keys.items():
                if name != "general.architecture" and not name.startswith("split."):
                    writer.add_key_value(name, value, types[0], sub_type=types[-1] if len(types) > 1 else None)
            for name, (kind, shape) in self._stored.items():
                rows = self._reordered(name, bytes_of(everything[name]).view(shape[0], -1), for_file=True)
                writer.add_tensor(
                    name, rows.numpy().reshape(gguf.quant_shape_to_byte_shape(shape, kind)), raw_dtype=kind
                )
            writer.write_header_to_file()
            writer.write_kv_data_to_file()
            writer.write_tensors_to_file()
            writer.close()
