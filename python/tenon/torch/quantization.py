"""Reads a checkpoint's `quantization_config`, and tells each layer's scheme from its tensors."""

from collections.abc import Callable, Mapping
from typing import Any

import torch

from tenon.errors import CheckpointError
from tenon.torch.schemes import Awq, Dense, Fp4, Fp8, Gptq, Integers, Parts, Scheme

Config = Mapping[str, Any]
# Takes a layer's tensors and its columns.
Chooser = Callable[[Parts, int], Scheme]

_FORMATS = (
    "pack-quantized",
    "int-quantized",
    "float-quantized",
    "naive-quantized",
    "nvfp4-pack-quantized",
    "mxfp4-pack-quantized",
    "mixed-precision",
    "dense",
)


def _expect(method: str, key: str, value: Any, *known: Any) -> None:
    if (value.lower() if isinstance(value, str) else value) not in known:
        raise CheckpointError(
            f"Tenon does not know the scheme {method} with {key} = {value!r}; "
            f"it knows {', '.join(repr(each) for each in known if each is not None)}"
        )


def _awq(config: Config) -> Chooser:
    _expect("awq", "version", config.get("version") or config.get("format") or "gemm", "gemm")
    _expect("awq", "bits", config.get("bits", 4), 4)
    _expect("awq", "zero_point", config.get("zero_point", True), True)
    return lambda parts, k: Awq(config.get("group_size", 128)) if "qweight" in parts else Dense()


def _gptq(config: Config) -> Chooser:
    version = config.get("checkpoint_format") or config.get("format") or "gptq"
    _expect("gptq", "checkpoint_format", version, "gptq", "gptq_v2")
    _expect("gptq", "bits", config.get("bits"), 4, 8)
    _expect("gptq", "pack_dtype", config.get("pack_dtype", "int32"), "int32")
    _expect("gptq", "is_marlin_format", config.get("is_marlin_format", False), False)
    _expect("gptq", "rotation", config.get("rotation") or False, False)

    def choose(parts: Parts, k: int) -> Scheme:
        if "qweight" not in parts:
            return Dense()
        # Single layers may have other bits than the configuration's.
        bits = 32 * len(parts["qweight"]) // k
        _expect("gptq", "bits", bits, 4, 8)
        is_permuted = bool(config.get("desc_act") and not config.get("static_groups"))
        return Gptq(bits, config.get("group_size", -1), version.lower() == "gptq", is_permuted)

    return choose


def _fp8(config: Config) -> Chooser:
    _expect("fp8", "weight_block_size", config.get("weight_block_size"), [128, 128], None)
    return lambda parts, k: Fp8() if "weight" in parts and parts["weight"].itemsize == 1 else Dense()


def _check_weights(weights: Config) -> None:
    method, kind, bits = "compressed-tensors", weights.get("type", "int"), weights.get("num_bits", 8)
    _expect(method, "type", kind, "int", "float")
    _expect(method, "num_bits", bits, 4, 8)
    strategies = ("tensor", "channel", "group", None) + (() if kind == "int" else ("block", "tensor_group"))
    _expect(method, "strategy", weights.get("strategy"), *strategies)
    if kind == "float":
        _expect(method, "symmetric", weights.get("symmetric", True), True)
        _expect(method, "block_structure", weights.get("block_structure"), [128, 128], None)
        _expect(method, "group_size", weights.get("group_size"), *((16, 32) if bits == 4 else (128, -1, None)))


def _compressed_tensors(config: Config) -> Chooser:
    method = "compressed-tensors"
    _expect(method, "format", config.get("format"), *_FORMATS)
    _expect(method, "sparsity_config.format", (config.get("sparsity_config") or {}).get("format", "dense"), "dense")
    _expect(method, "transform_config", bool(config.get("transform_config")), False)
    _expect(method, "quantization_status", config.get("quantization_status", "compressed"), "compressed", "frozen")
    integers = []
    for group in (config.get("config_groups") or {}).values():
        _expect(method, "format", group.get("format"), *_FORMATS, None)
        if weights := group.get("weights"):
            _check_weights(weights)
            integers += [weights] * (weights.get("type", "int") == "int")

    def choose(parts: Parts, k: int) -> Scheme:
        bulk = parts.get("weight_packed", parts.get("weight"))
        if bulk is None or bulk.dtype not in (torch.uint8, torch.float8_e4m3fn, torch.int32, torch.int8):
            return Dense()
        if bulk.dtype in (torch.uint8, torch.float8_e4m3fn):
            return Fp4() if bulk.dtype == torch.uint8 else Fp8()
        is_packed = bulk.dtype == torch.int32
        bits = 32 * bulk.shape[-1] // k if is_packed else 8
        fitting = [each for each in integers if not is_packed or each.get("num_bits", 8) == bits]
        if not fitting:
            raise CheckpointError(f"it has codes of {bits} bits, which no group of the configuration has")
        sizes = [each.get("group_size") or -1 for each in fitting]
        needs_zeros = not any(each.get("symmetric", True) for each in fitting)
        is_permuted = all(each.get("actorder") in (True, "group", "dynamic") for each in fitting)
        return Integers(bits, sizes, is_packed, needs_zeros, is_permuted)

    return choose


_METHODS = {"awq": _awq, "gptq": _gptq, "fp8": _fp8, "compressed-tensors": _compressed_tensors}


def chooser_for(config: Config | None) -> Chooser:
    if not config:
        return lambda parts, k: Dense()
    method = str(config.get("quant_method")).lower().replace("_", "-")
    if method not in _METHODS:
        raise CheckpointError(
            f"Tenon does not know the scheme {config.get('quant_method')!r}; it knows {', '.join(_METHODS)}"
        )
    return _METHODS[method](config)
