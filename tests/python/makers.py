"""Quantizes matrices as checkpoints store them. Each function gives the tensors, the configuration and the values.

compressed-tensors packs and decodes its own. The others are written a field at a time, as AutoAWQ and GPTQModel
define them.
"""

import torch
from compressed_tensors.compressors import BaseCompressor
from compressed_tensors.quantization import QuantizationArgs, QuantizationScheme
from compressed_tensors.quantization.utils import calculate_qparams, generate_gparam


def _quantized(weight, bits, groups, symmetric):
    count, largest = int(groups.max()) + 1, 2**bits - 1
    least = torch.stack([weight[:, groups == each].amin(1) for each in range(count)], 1).clamp(max=0)
    most = torch.stack([weight[:, groups == each].amax(1) for each in range(count)], 1).clamp(min=0)
    scales = ((2 * torch.maximum(most, -least) if symmetric else most - least) / largest).half()
    zeros = torch.full_like(least, 2 ** (bits - 1)) if symmetric else (-least / scales).round().clamp(0, largest)
    codes = (weight / scales[:, groups] + zeros[:, groups]).round().clamp(0, largest)
    return codes.long(), scales, zeros.long(), (codes - zeros[:, groups]) * scales[:, groups].float()


def _words(fields, bits, order=None):
    """Along the last axis. Field i of a word is its value order[i]."""
    count = 32 // bits
    return sum(fields[:, source::count] << bits * place for place, source in enumerate(order or range(count))).to(
        torch.int32
    )


def awq(weight, group=128):
    codes, scales, zeros, values = _quantized(weight, 4, torch.arange(weight.shape[1]) // group, False)
    order = [0, 2, 4, 6, 1, 3, 5, 7]
    tensors = {"qweight": _words(codes.T, 4, order), "qzeros": _words(zeros.T, 4, order), "scales": scales.T}
    return (
        tensors,
        {"quant_method": "awq", "bits": 4, "group_size": group, "version": "GEMM", "zero_point": True},
        values,
    )


def gptq(weight, bits=4, group=128, symmetric=True, permuted=False, version="gptq"):
    k = weight.shape[1]
    groups = (torch.randperm(k) if permuted else torch.arange(k)) // (k if group < 0 else group)
    codes, scales, zeros, values = _quantized(weight, bits, groups, symmetric)
    # GPTQModel converts to version 1 by one subtraction from each word.
    ones = {4: 0x11111111, 8: 0x01010101}[bits] if version == "gptq" else 0
    tensors = {
        "qweight": _words(codes, bits).T,
        "qzeros": _words(zeros.T, bits) - ones,
        "scales": scales.T,
        "g_idx": groups.int(),
    }
    return (
        tensors,
        {
            "quant_method": "gptq",
            "bits": bits,
            "group_size": group,
            "sym": symmetric,
            "desc_act": permuted,
            "checkpoint_format": version,
        },
        values,
    )


def compressed(weight, layout, dtype=torch.bfloat16, **arguments):
    weights = QuantizationArgs(**arguments)
    scheme = QuantizationScheme(targets=["Linear"], weights=weights)
    weight = weight.to(dtype)
    n, k = weight.shape
    rows, columns = weights.block_structure or (n if weights.strategy == "tensor" else 1, weights.group_size or k)
    blocks = weight.view(n // rows, rows, k // columns, columns)
    state = {"weight": weight}
    if weights.strategy == "tensor_group":
        state["weight_global_scale"] = generate_gparam(weight.min(), weight.max())
    scales, zeros = calculate_qparams(
        blocks.amin((1, 3)), blocks.amax((1, 3)), weights, state.get("weight_global_scale")
    )
    state |= {"weight_scale": scales, "weight_zero_point": zeros}
    compressor = BaseCompressor.get_value_from_registry(layout)
    tensors = compressor.compress(state, scheme)
    # With scales of f32, its decoding does not round.
    wide = tensors | (
        {"weight_scale": tensors["weight_scale"].float()} if tensors["weight_scale"].dtype == dtype else {}
    )
    config = {
        "quant_method": "compressed-tensors",
        "format": layout,
        "quantization_status": "compressed",
        "config_groups": {"group_0": scheme.model_dump(mode="json")},
    }
    return tensors, config, compressor.decompress(wide, scheme)["weight"].float()
