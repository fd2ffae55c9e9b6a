"""A folder with config.json and safetensors."""

import json
import re
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from safetensors.torch import save_file
from transformers import CONFIG_MAPPING, AutoConfig, GenerationConfig
from transformers.conversion_mapping import get_model_conversion_mapping
from transformers.core_model_loading import WeightRenaming

from tenon.errors import CheckpointError
from tenon.torch.checkpoint import Checkpoint, reading, replacing
from tenon.torch.matrices import Source, blaming
from tenon.torch.quantization import chooser_for
from tenon.torch.schemes import Dense

_INDEX = "model.safetensors.index.json"
_EXPERT_NAMES = (("gate_proj", "w1"), ("up_proj", "w3"), ("down_proj", "w2"))
# Tenon quantizes no cache, and transformers computes the others.
_UNNEEDED = (r"\.[qkv]_scale$", r"\.[qkv]_zero_point$", r"rotary_emb\.inv_freq$", r"\.position_ids$")


def _json(path: Path) -> dict[str, Any]:
    with reading(path):
        return dict(json.loads(path.read_bytes()))


def _config_from(path: Path, described: dict[str, Any]) -> Any:
    if (kind := described.get("model_type")) not in CONFIG_MAPPING:
        raise CheckpointError(f"{path} has the model type {kind!r}, which this version of transformers does not know")
    # Only from a file does transformers amend the type and decode infinities, and it takes no byte order mark.
    with reading(path), tempfile.TemporaryDirectory() as folder:
        Path(folder, path.name).write_text(json.dumps(described))
        config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
    config.name_or_path = str(path.parent)
    return config


class Folder(Checkpoint):
    def __init__(self, path: Path) -> None:
        self.path = path
        described = _json(path / "config.json")
        names = ("config.json", "generation_config.json", "quantize_config.json", _INDEX)
        self._texts = {name: (path / name).read_bytes() for name in names if (path / name).is_file()}
        quantization = described.get("quantization_config") or described.get("compression_config")
        if quantization is None and "quantize_config.json" in self._texts:
            quantization = {"quant_method": "gptq"} | _json(path / "quantize_config.json")
        with blaming(str(path)):
            self._choose = chooser_for(quantization)
        self.config = _config_from(path / "config.json", described)
        self.dtype = self.config.dtype or torch.float32
        self._open_shards()
        self._extras: dict[str, torch.Tensor] = {}

    def _open_shards(self) -> None:
        listed: dict[str, str] = _json(self.path / _INDEX).get("weight_map", {}) if _INDEX in self._texts else {}
        unlisted = sorted(each.name for each in self.path.glob("*.safetensors"))
        shards = sorted(set(listed.values())) or (unlisted if len(unlisted) == 1 else ["model.safetensors"])
        self._files: dict[str, Any] = {}
        self._shards: dict[str, str] = {}
        for shard in shards:
            if Path(shard).name != shard:
                raise CheckpointError(f"{self.path / _INDEX} names {shard!r}, which is no file of its folder")
            with reading(self.path / shard):
                self._files[shard] = safe_open(self.path / shard, "pt")
            self._shards |= dict.fromkeys(self._files[shard].keys(), shard)
        for name, shard in listed.items():
            if name not in self._shards:
                raise CheckpointError(f"{self.path / shard} lacks {name}, which {_INDEX} lists")

    def meet(self, model: Any) -> None:
        renamings = [each for each in get_model_conversion_mapping(model) if isinstance(each, WeightRenaming)]
        tops = {name for name, _ in model.named_children()}
        # By the layer in the model, and then by the last name.
        self._left: dict[str, dict[str, str]] = {}
        for stored in self._shards:
            name = stored
            for renaming in renamings:
                name = renaming.rename_source_key(name)[0]
            if name.partition(".")[0] not in tops:
                name = f"{model.base_model_prefix}.{name}"
            layer, _, last = name.rpartition(".")
            self._left.setdefault(layer, {})[last] = stored

    def _tensor(self, stored: str) -> torch.Tensor:
        with reading(self.path / self._shards[stored]):
            tensor: torch.Tensor = self._files[self._shards[stored]].get_tensor(stored)
        return tensor

    def take_tensor(self, name: str, shape: torch.Size) -> tuple[str, torch.Tensor] | None:
        layer, _, last = name.rpartition(".")
        stored = self._left.get(layer, {}).pop(last, None)
        return None if stored is None else (stored, self._tensor(stored))

    def take_matrix(self, layer: str, shape: tuple[int, ...]) -> Source | None:
        left = self._left.get(layer, {})
        names = {last: left.pop(last) for last in list(left) if last != "bias"}
        if not names:
            return None
        name = next(iter(names.values())).rpartition(".")[0]
        parts = {last: self._tensor(stored) for last, stored in names.items()}
        with blaming(name):
            return Source(name, self._choose(parts, shape[-1]), parts, shape)

    def take_experts(self, layer: str, count: int, inner: int, hidden: int) -> list[list[Source]] | None:
        if {"gate_up_proj", "down_proj"} == set(self._left.get(layer, {})):
            stacks = [
                (self._left[layer].pop(last), shape)
                for last, shape in (("gate_up_proj", (count, 2 * inner, hidden)), ("down_proj", (count, hidden, inner)))
            ]
            return [[Source(stored, Dense(), {"weight": self._tensor(stored)}, shape)] for stored, shape in stacks]
        result = []
        for spellings, shape in zip(_EXPERT_NAMES, ((inner, hidden), (inner, hidden), (hidden, inner)), strict=True):
            last = next((each for each in spellings if f"{layer}.0.{each}" in self._left), spellings[0])
            sources = [self.take_matrix(f"{layer}.{index}.{last}", shape) for index in range(count)]
            if None in sources:
                raise CheckpointError(f"{self.path} lacks {layer}.{sources.index(None)}.{last}")
            result.append([each for each in sources if each is not None])
        return result

    def finish(self, model: Any) -> None:
        patterns = (*_UNNEEDED, *(model._keys_to_ignore_on_load_unexpected or ()))
        for stored in (stored for layer in self._left.values() for stored in layer.values()):
            self._extras[stored] = self._tensor(stored).clone()
            # GPTQ writes a bias of zeros for a layer that has none.
            if not any(re.search(each, stored) for each in patterns) and not (
                stored.endswith(".bias") and not self._extras[stored].any()
            ):
                raise CheckpointError(
                    f"{self.path} has {stored}, for which Tenon knows no place in {type(model).__name__}"
                )
        if "generation_config.json" in self._texts:
            model.generation_config = GenerationConfig.from_dict(_json(self.path / "generation_config.json"))
        self._files = {}
        del self._choose

    def save(self, path: Path, sources: Iterable[Source], tensors: dict[str, torch.Tensor]) -> None:
        written = {*self._shards.values(), *self._texts}
        for other in (*path.glob("*.safetensors"), path / _INDEX, path / "quantize_config.json"):
            # What a loader would pass over, as beside the shards of an index, may stay.
            is_read = (
                other.suffix == ".json"
                or other.name == "model.safetensors"
                or not written & {_INDEX, "model.safetensors"}
            )
            if other.exists() and other.name not in written and is_read:
                raise CheckpointError(f"{other} is another model's, and would be loaded in this one's place; remove it")
        everything = self._extras | tensors
        for source in sources:
            everything |= {
                source.name if source.name in self._shards else f"{source.name}.{last}": part
                for last, part in source.parts.items()
            }
        for shard in sorted(set(self._shards.values())):
            with replacing(path / shard) as partial:
                save_file(
                    {name: everything[name] for name, own in self._shards.items() if own == shard},
                    partial,
                    {"format": "pt"},
                )
        for name, text in self._texts.items():
            with replacing(path / name) as partial:
                partial.write_bytes(text)
