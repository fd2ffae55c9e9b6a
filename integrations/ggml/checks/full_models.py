"""Models of a real model's size, with random weights, for timing.

Matrices repeat one slab of random blocks, so a model takes seconds to write.
"""

from pathlib import Path

import gguf
import make_tiny as tiny
import numpy as np
from make_tiny import Model, Tensor, Type

SLAB_SHAPE = (251, 4096)


def start(architecture: str, layers: int, width: int, inner: int, vocabulary: int, *, is_tied: bool = False) -> Model:
    tiny.WIDTH, tiny.INNER, tiny.VOCABULARY, tiny.CONTEXT = width, inner, vocabulary, 131072
    model = Model(architecture, layers, is_tied=is_tied)
    model.norms("output_norm")
    return model


def llama_8b(layers: int = 32) -> Model:
    model = start("llama", layers, 4096, 14336, 128256)
    tiny.heads(model, 32, 8, 128)
    for _ in model.layers():
        model.norms("attn_norm", "ffn_norm")
        tiny.attention(model, 32, 8, 128)
        tiny.feed_forward(model)
    return model


def qwen3_30b(layers: int = 48) -> Model:
    model = start("qwen3moe", layers, 2048, 768, 151936)
    tiny.EXPERTS = 128
    tiny.heads(model, 32, 4, 128)
    for _ in model.layers():
        model.norms("attn_norm", "ffn_norm")
        tiny.attention(model, 32, 4, 128, normed=True)
        tiny.experts(model)
    model.set(expert_used_count=8)
    return model


def gemma3_12b(layers: int = 48) -> Model:
    model = start("gemma3", layers, 3840, 15360, 262144, is_tied=True)
    tiny.heads(model, 16, 8, 256)
    model.set("attention", sliding_window=1024, sliding_window_pattern=6)
    for _ in model.layers():
        model.norms("attn_norm", "post_attention_norm", "ffn_norm", "post_ffw_norm")
        tiny.attention(model, 16, 8, 256, normed=True)
        tiny.feed_forward(model)
    return model


def gpt_oss_20b(layers: int = 24) -> Model:
    model = start("gpt-oss", layers, 2880, 2880, 201088)
    tiny.EXPERTS = 32
    tiny.heads(model, 64, 8, 64)
    tiny.yarn(model, 32.0)
    model.set("attention", sliding_window=128)
    for _ in model.layers():
        model.norms("attn_norm", "post_attention_norm")
        tiny.attention(model, 64, 8, 64, bias=True)
        model.floats("attn_output.bias", 2880)
        model.floats("attn_sinks.weight", 64, deviation=1)
        tiny.experts(model, bias=True)
        model.floats("ffn_gate_inp.bias", 32)
    model.set(expert_used_count=4)
    return model


def qwen35_27b(layers: int = 64) -> Model:
    width, size, key_count, count = 5120, 128, 16, 48
    channels = (2 * key_count + count) * size
    model = start("qwen35", layers, width, 17408, 248320)
    tiny.heads(model, 24, 4, 256, rotated=64)
    model.set(full_attention_interval=4)
    model.set("rope", dimension_sections=[11, 11, 10, 0])
    model.set(
        "ssm", conv_kernel=4, inner_size=count * size, state_size=size, time_step_rank=count, group_count=key_count
    )
    for layer in model.layers():
        model.norms("attn_norm", "post_attention_norm")
        if layer % 4 < 3:
            model.matrix("attn_qkv", channels, width)
            model.matrix("attn_gate", count * size, width)
            model.floats("ssm_conv1d.weight", channels, 4, deviation=0.5)
            model.floats("ssm_dt.bias", count, mean=-2)
            model.floats("ssm_a", count, mean=-1)
            model.matrix("ssm_beta", count, width)
            model.matrix("ssm_alpha", count, width)
            model.norms("ssm_norm", size=size)
            model.matrix("ssm_out", width, count * size)
        else:
            tiny.attention(model, 24, 4, 256, normed=True)
            model.matrix("attn_q", 2 * 24 * 256, width)
        tiny.feed_forward(model)
    return model


def granite_h_small(layers: int = 40) -> Model:
    """Granite 4.0-H Small: nine Mamba-2 layers to one of attention, and experts in each."""
    model = start("granitehybrid", layers, 4096, 768, 100352, is_tied=True)
    tiny.EXPERTS = 72
    tiny.heads(model, 32, [8 * (layer % 10 == 5) for layer in range(layers)], 128)
    model.set(logit_scale=16.0, residual_scale=0.22, embedding_scale=12.0)
    model.set("attention", scale=1 / 128)
    model.set("rope.scaling", finetuned=False)
    for layer in model.layers():
        model.norms("attn_norm", "ffn_norm")
        if layer % 10 == 5:
            tiny.attention(model, 32, 8, 128)
        else:
            tiny.mamba2_mixer(model, groups=1)
        tiny.INNER = 1536
        tiny.feed_forward(model, "_shexp")
        tiny.INNER = 768
        tiny.experts(model)
    model.set(expert_used_count=10, expert_shared_feed_forward_length=1536)
    return model


def glm_flash(layers: int = 47) -> Model:
    """GLM-4.7-Flash: latent attention, and a sigmoid router."""
    width, count, latent, rotated, plain, value, rank = 2048, 20, 512, 64, 192, 256, 768
    model = start("deepseek2", layers, width, 10240, 154880)
    tiny.EXPERTS = 64
    tiny.heads(model, count, 1, latent + rotated, rotated)
    model.set("attention", value_length=latent, key_length_mla=plain + rotated, value_length_mla=value)
    model.set("attention", q_lora_rank=rank, kv_lora_rank=latent)
    model.set(leading_dense_block_count=1)
    for layer in model.layers():
        model.norms("attn_norm", "ffn_norm")
        tiny.latent_attention(
            model, width=width, count=count, rank=rank, latent=latent, rotated=rotated, plain=plain, value=value
        )
        if layer == 0:
            tiny.feed_forward(model)
            tiny.INNER = 1536
        else:
            tiny.experts(model, shared=True, sigmoid=True)
    model.set(expert_used_count=4)
    return model


MODELS = {
    "llama-3-8b": llama_8b,
    "qwen3-30b-a3b": qwen3_30b,
    "gemma-3-12b": gemma3_12b,
    "gpt-oss-20b": gpt_oss_20b,
    "qwen3.5-27b": qwen35_27b,
    "granite-4-h-small": granite_h_small,
    "glm-4.7-flash": glm_flash,
    "llama-3-8b-iq3_s": llama_8b,
}


def type_of(model: str, name: str, length: int) -> str:
    """Near Q4_K_M or IQ3_S; gpt-oss as it is published."""
    if model == "gpt-oss-20b":
        return "mxfp4" if "_exps" in name else "q8_0"
    if length % 256 != 0:
        return "q8_0"
    if model.endswith("iq3_s") and name != "output.weight":
        return "q4_K" if "attn_v." in name else "iq3_s"
    is_fine = name == "output.weight" or (
        ("ffn_down" in name or "attn_v." in name) and int(name.split(".")[1]) % 2 == 0
    )
    return "q6_K" if is_fine else "q4_K"


def add_full(path: Path, name: str, layers: int | None) -> gguf.GGUFWriter:
    model = MODELS[name](layers) if layers else MODELS[name]()
    writer = gguf.GGUFWriter(path, model.architecture)
    tiny.add_keys(writer, model)
    tiny.add_vocabulary(writer)
    slabs = {}
    for label, tensor in model.tensors.items():
        if not tensor.is_quantized:
            writer.add_tensor(label, tiny.draw(label, tensor, "f32", 0)[0])
            continue
        type_name = type_of(name, label, tensor.shape[-1])
        key = type_name, tensor.deviation
        if key not in slabs:
            slabs[key] = tiny.draw("slab", Tensor(SLAB_SHAPE, 0, tensor.deviation, True), type_name, 0)[0].ravel()
        kind = Type.__members__[type_name.upper()]
        blocks = np.resize(slabs[key], gguf.quant_shape_to_byte_shape(tensor.shape, kind))
        writer.add_tensor(label, blocks, raw_dtype=kind)
    return writer
