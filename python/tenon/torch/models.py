"""Builds a transformers model without its weights, and then gives it one layer after another."""

import threading
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from transformers import MODEL_FOR_CAUSAL_LM_MAPPING

from tenon.errors import CheckpointError
from tenon.torch.attention import register
from tenon.torch.checkpoint import Checkpoint
from tenon.torch.folder import Folder
from tenon.torch.gguf_file import GgufFile
from tenon.torch.layers import Embedding, Experts, Linear, OneByOne, experts_of
from tenon.torch.matrices import Source
from tenon.torch.saver import Saver
from tenon.torch.schemes import FLOATS, Dense


def _without_weights(checkpoint: Checkpoint, dtype: torch.dtype) -> Any:
    """Its buffers are real, since many are computed and never stored."""
    config = checkpoint.config
    if type(config) not in MODEL_FOR_CAUSAL_LM_MAPPING:
        raise CheckpointError(
            f"{checkpoint.path} has the model type {config.model_type!r}, which is no causal language model"
        )
    kind = MODEL_FOR_CAUSAL_LM_MAPPING[type(config)]
    thread = threading.get_ident()

    def drop(module: torch.nn.Module, name: str, value: torch.nn.Parameter | None) -> torch.nn.Parameter | None:
        if threading.get_ident() != thread or value is None or value.is_meta:
            return None
        return torch.nn.Parameter(value.to("meta"), requires_grad=False)

    attention = "tenon" if kind._supports_attention_backend else "eager"
    try:
        with torch.nn.modules.module.register_module_parameter_registration_hook(drop):
            return kind._from_config(config, dtype=dtype, attn_implementation=attention)
    except KeyError as error:
        raise CheckpointError(f"{checkpoint.path} asks for {error}, which {kind.__name__} does not know") from error


def _why_not_experts(module: Any) -> str | None:
    if module.has_bias or module.is_transposed or not module.has_gate or not module.is_concatenated:
        return "its experts have biases, lack a gate, or are transposed or interleaved"
    return None


class _Loader:
    def __init__(self, checkpoint: Checkpoint, device: torch.device, dtype: torch.dtype) -> None:
        self.checkpoint = checkpoint
        self.device = device
        self.dtype = dtype
        self.model = _without_weights(checkpoint, dtype)
        self.saver = Saver(self.model, checkpoint)
        self.left_alone: dict[str, str] = {}
        self.tables: dict[str, Source] = {}  # that a Linear may be tied to
        self.tied: dict[str, str] = dict(self.model.all_tied_weights_keys)

    def _place(self, name: str, stored: str, value: torch.Tensor, like: torch.Tensor) -> torch.Tensor:
        if value.shape != like.shape or (like.is_floating_point() and value.dtype not in FLOATS):
            raise CheckpointError(
                f"{stored} of {self.checkpoint.path} is {value.dtype}{list(value.shape)}, "
                f"but the model needs {like.dtype}{list(like.shape)}"
            )
        in_half = self.model._keep_in_fp32_modules if self.dtype == torch.float16 else None
        stays_wide = any(each in name for each in (*(self.model._keep_in_fp32_modules_strict or ()), *(in_half or ())))
        dtype = torch.float32 if stays_wide and like.is_floating_point() else like.dtype
        self.saver.note(name, stored, value, dtype)
        return value.to(self.device, dtype, copy=True)

    def _tensor(self, name: str, like: torch.Tensor) -> torch.Tensor | None:
        found = self.checkpoint.take_tensor(name, like.shape)
        return None if found is None else self._place(name, *found, like)

    def _missing(self, name: str) -> CheckpointError:
        return CheckpointError(f"{self.checkpoint.path} lacks {name}")

    def _linear(self, path: str, module: torch.nn.Linear) -> Linear:
        source = self.checkpoint.take_matrix(path, tuple(module.weight.shape))
        if source is None and self.tied.get(f"{path}.weight") in self.tables:
            table = self.tables[self.tied[f"{path}.weight"]]
            self.saver.copies[path] = table.name
            source = replace(table, name="")
        if source is None:
            raise self._missing(f"{path}.weight")
        bias = None if module.bias is None else self._tensor(f"{path}.bias", module.bias)
        if module.bias is not None and bias is None:
            raise self._missing(f"{path}.bias")
        return Linear(source, bias, device=self.device)

    def _embedding(self, path: str, module: torch.nn.Embedding) -> torch.nn.Module:
        source = self.checkpoint.take_matrix(path, tuple(module.weight.shape))
        if source is None:
            return module
        self.tables[f"{path}.weight"] = source
        if isinstance(source.scheme, Dense) and set(source.parts) == {"weight"}:
            stored = source.name if source.name.endswith(".weight") else f"{source.name}.weight"
            module.weight = torch.nn.Parameter(
                self._place(f"{path}.weight", stored, source.parts["weight"], module.weight), requires_grad=False
            )
            return module
        if type(module) is not torch.nn.Embedding or isinstance(self.checkpoint, Folder):
            raise CheckpointError(
                f"{source.name} of {self.checkpoint.path} is a quantized embedding, which Tenon reads only from GGUF"
            )
        return Embedding(source, self.device, self.dtype)

    def _experts(self, path: str, module: Any) -> Experts:
        count, hidden, inner = module.down_proj.shape
        sources = self.checkpoint.take_experts(path, count, inner, hidden)
        if sources is None:
            raise self._missing(path)
        *inputs, down = (experts_of(each, self.device) for each in sources)
        if any(isinstance(each, OneByOne) for each in (*inputs, down)):
            warnings.warn(
                "experts with FP8 scales, permuted columns or mixed formats run one by one, which is slow, "
                "and cannot be compiled",
                stacklevel=1,
            )
        del module.gate_up_proj, module.down_proj
        return Experts(inputs, down, module._apply_gate)

    def _fill(self, path: str, module: torch.nn.Module) -> None:
        prefix = f"{path}." if path else ""
        for name, like in list(module.named_parameters(recurse=False, remove_duplicate=False)):
            if like.is_meta:
                value = self._tensor(prefix + name, like)
                tied = self.tied.get(prefix + name)
                if value is None and (tied is None or self.model.get_parameter(tied).is_meta):
                    raise self._missing(prefix + name)
                setattr(
                    module,
                    name,
                    self.model.get_parameter(tied) if value is None else torch.nn.Parameter(value, requires_grad=False),
                )
            if like.ndim >= 2 and not isinstance(module, torch.nn.Embedding):
                self.left_alone.setdefault(path, f"a {type(module).__name__} is no plain Linear")
        for name, like in list(module.named_buffers(recurse=False, remove_duplicate=False)):
            value = None if name in module._non_persistent_buffers_set else self._tensor(prefix + name, like)
            if value is None and name not in module._non_persistent_buffers_set:
                raise self._missing(prefix + name)
            setattr(module, name, like.to(self.device) if value is None else value)

    def load(self) -> Any:
        model = self.model
        self.checkpoint.meet(model)
        modules = list(model.named_modules())
        for path, module in sorted(modules, key=lambda each: not isinstance(each[1], torch.nn.Embedding)):
            new = module
            if isinstance(module, torch.nn.Embedding):
                new = self._embedding(path, module)
            elif type(module) is torch.nn.Linear:
                new = self._linear(path, module)
            elif hasattr(module, "is_concatenated"):
                if reason := _why_not_experts(module):
                    self.left_alone[path] = reason
                else:
                    new = self._experts(path, module)
            if new is module:
                self._fill(path, module)
            else:
                model.set_submodule(path, new)
        self.checkpoint.finish(model)
        if any(getattr(each, "indexer", None) is not None for each in model.modules()):
            model.set_attn_implementation("eager")
            self.left_alone["attention"] = "an indexer selects its keys"
        elif model.config._attn_implementation != "tenon":
            self.left_alone["attention"] = f"{type(model).__name__} takes no other implementation than its own"
        model.left_alone = self.left_alone
        model.save_pretrained = self.saver
        return model.eval()


def _checkpoint_at(path: Path) -> Checkpoint:
    if not path.exists():
        raise CheckpointError(f"{path} is missing")
    if path.is_dir():
        files = [] if (path / "config.json").exists() or any(path.glob("*.safetensors")) else list(path.glob("*.gguf"))
        return GgufFile(files[0]) if len(files) == 1 else Folder(path)
    if path.suffix.lower() in (".safetensors", ".json"):
        raise CheckpointError(f"{path} is one file of a model; name its folder")
    return GgufFile(path)


def load(path: Path, device: torch.device, dtype: torch.dtype | None) -> Any:
    register()
    checkpoint = _checkpoint_at(path)
    with torch.no_grad():
        model = _Loader(checkpoint, device, dtype or checkpoint.dtype).load()
    if model.left_alone:
        path_name, reason = next(iter(model.left_alone.items()))
        warnings.warn(
            f"{len(model.left_alone)} layers do not run on Tenon, such as {path_name}: {reason}; "
            "model.left_alone has all",
            stacklevel=3,
        )
    return model
