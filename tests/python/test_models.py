"""Tiny models with random weights, against transformers on the decoded ones."""

import gc
import json
import re
import weakref
from functools import partial

import gguf
import numpy as np
import pytest
import torch
from makers import awq, compressed, gptq
from safetensors.torch import load_file, save_file
from transformers import AutoConfig, AutoModelForCausalLM, StaticCache

import tenon
from tenon.torch import Linear, load_model

SIZES = {
    "vocab_size": 64,
    "hidden_size": 64,
    "intermediate_size": 64,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "head_dim": 32,
    "initializer_range": 0.15,
}
EXPERTS = {"num_local_experts": 3, "num_experts": 3, "num_experts_per_tok": 2, "moe_intermediate_size": 32}
TOKENS = torch.tensor([[0, 0, 5, 9, 3], [7, 1, 60, 2, 8]])
MASK = (TOKENS != 0).long()


def write_model(folder, kind, make=None, **sizes):
    """In two shards. Gives transformers' model on the decoded weights."""
    torch.manual_seed(0)
    AutoModelForCausalLM.from_config(AutoConfig.for_model(kind, **(SIZES | sizes))).save_pretrained(folder / "plain")
    config = json.loads((folder / "plain/config.json").read_text())
    decoded, stored = load_file(folder / "plain/model.safetensors"), {}
    for name, weight in list(decoded.items()):
        if weight.ndim == 1:
            decoded[name] = weight + 0.2 * torch.randn_like(weight)
        if make is not None and re.search(r"(_proj|\.w\d)\.weight$", name):
            parts, config["quantization_config"], decoded[name] = make(weight)
            stored |= {f"{name.removesuffix('weight')}{last}": part.contiguous() for last, part in parts.items()}
        else:
            stored[name] = decoded[name]
    save_file(
        {name: each.clone().contiguous() for name, each in decoded.items()},
        folder / "plain/model.safetensors",
        {"format": "pt"},
    )
    shards = {name: f"model-{index % 2}.safetensors" for index, name in enumerate(stored)}
    for shard in set(shards.values()):
        save_file({name: each for name, each in stored.items() if shards[name] == shard}, folder / shard)
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": shards}))
    (folder / "config.json").write_text(json.dumps(config))
    return AutoModelForCausalLM.from_pretrained(folder / "plain", attn_implementation="eager")


def assert_alike(model, reference):
    with torch.no_grad():
        for tokens, mask in ((TOKENS, MASK), (TOKENS[1:], MASK[1:])):
            expected = reference(tokens, attention_mask=mask).logits[mask.bool()]
            actual = model(tokens.to(model.device), attention_mask=mask.to(model.device)).logits.cpu()[mask.bool()]
            assert (actual - expected).norm() < 5e-3 * expected.norm()


fp8 = partial(compressed, layout="float-quantized", type="float", num_bits=8, strategy="channel")


@pytest.mark.filterwarnings("ignore:.*(do not run on Tenon|one by one)")
@pytest.mark.parametrize(
    ("kind", "make", "sizes", "left_alone"),
    [
        ("llama", partial(gptq, group=32, permuted=True), {"tie_word_embeddings": True}, []),
        ("qwen2", partial(awq, group=64), {}, []),
        ("gemma2", None, {"sliding_window": 2, "num_hidden_layers": 2, "attn_logit_softcapping": 1.0}, []),
        ("mistral", None, {"sliding_window": 2, "layer_types": ["full_attention"]}, []),
        ("mixtral", partial(awq, group=32), EXPERTS, ["model.layers.0.mlp.gate"]),
        ("qwen3_moe", fp8, EXPERTS, ["model.layers.0.mlp.gate"]),
        ("gpt_oss", None, EXPERTS, ["model.layers.0.mlp.router", "model.layers.0.mlp.experts"]),
    ],
)
def test_a_folder_runs_and_is_saved_as_it_was(tmp_path, device, kind, make, sizes, left_alone):
    reference = write_model(tmp_path, kind, make, **sizes)
    model = load_model(tmp_path, device=device)
    assert isinstance(model.lm_head, Linear)
    assert list(model.left_alone) == left_alone
    assert_alike(model, reference)
    model.save_pretrained(tmp_path / "saved")
    for name in ("config.json", "model-0.safetensors", "model-1.safetensors"):
        if name.endswith(".json"):
            assert (tmp_path / "saved" / name).read_bytes() == (tmp_path / name).read_bytes()
        else:
            torch.testing.assert_close(load_file(tmp_path / "saved" / name), load_file(tmp_path / name), rtol=0, atol=0)


@pytest.mark.parametrize("cache", ["dynamic", "static"])
def test_it_generates_as_transformers_does(tmp_path, device, cache):
    reference = write_model(tmp_path, "llama", partial(gptq, group=32))
    model = load_model(tmp_path, device=device)
    options = {"max_new_tokens": 4, "do_sample": False, "pad_token_id": 0, "eos_token_id": None}
    expected = reference.generate(TOKENS, attention_mask=MASK, **options)
    actual = model.generate(TOKENS.to(device), attention_mask=MASK.to(device), cache_implementation=cache, **options)
    assert torch.equal(actual.cpu(), expected)


@torch.no_grad()
def test_it_compiles_whole_with_a_static_cache(tmp_path, device):
    reference = write_model(tmp_path, "mixtral", partial(gptq, group=32), **EXPERTS)
    with pytest.warns(UserWarning, match="mlp.gate"):
        model = load_model(tmp_path, device=device)
    cache, tokens = StaticCache(config=model.config, max_cache_len=16), TOKENS.to(device)
    model(tokens[:, :1], past_key_values=cache)
    compiled = torch.compile(model, fullgraph=True, dynamic=True, backend="aot_eager")
    logits = torch.cat([compiled(part, past_key_values=cache).logits for part in tokens[:, 1:].split(2, 1)], 1)
    expected = reference(TOKENS).logits[:, 1:]
    assert (logits.cpu() - expected).norm() < 5e-3 * expected.norm()


def write_gguf(path, architecture, **keys):
    random = np.random.default_rng(0)
    writer = gguf.GGUFWriter(path, architecture)
    writer.add_name("tiny")
    sizes = {
        "block_count": 1,
        "context_length": 64,
        "embedding_length": 64,
        "feed_forward_length": 96,
        "vocab_size": 64,
        "attention.head_count": 2,
        "attention.head_count_kv": 1,
        "attention.key_length": 32,
    }
    for key, value in (sizes | keys).items():
        writer.add_uint32(f"{architecture}.{key}", value)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_token_list([f"t{index}" for index in range(64)])
    shapes = {
        "attn_norm": (64,),
        "ffn_norm": (64,),
        "attn_q": (64, 64),
        "attn_k": (32, 64),
        "attn_v": (32, 64),
        "attn_output": (64, 64),
    }
    if "expert_count" in keys:
        shapes |= {
            "attn_q_norm": (32,),
            "attn_k_norm": (32,),
            "ffn_gate_inp": (3, 64),
            "ffn_gate_exps": (3, 768, 64),
            "ffn_up_exps": (3, 768, 64),
            "ffn_down_exps": (3, 64, 768),
        }
    else:
        shapes |= {"ffn_gate": (96, 64), "ffn_up": (96, 64), "ffn_down": (64, 96)}
    for name, shape in (
        {f"blk.0.{name}": shape for name, shape in shapes.items()} | {"token_embd": (64, 64), "output_norm": (64,)}
    ).items():
        values = (0.15 * random.standard_normal(shape) + (len(shape) == 1)).astype(np.float32)
        kind = gguf.GGMLQuantizationType[
            "F32"
            if len(shape) == 1 or "inp" in name
            else "F16"
            if "attn_k" in name
            else "Q8_0"
            if "embd" in name
            else "Q4_0"
        ]
        writer.add_tensor(f"{name}.weight", gguf.quantize(values, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@pytest.mark.filterwarnings("ignore:.*do not run on Tenon")
@pytest.mark.parametrize(
    ("architecture", "keys"),
    [("llama", {}), ("qwen3moe", {"expert_count": 3, "expert_used_count": 2, "expert_feed_forward_length": 768})],
)
def test_a_gguf_file_runs_and_is_saved_as_it_was(tmp_path, device, architecture, keys):
    write_gguf(tmp_path / "tiny.gguf", architecture, **keys)
    model = load_model(tmp_path / "tiny.gguf", device=device)
    reference = AutoModelForCausalLM.from_pretrained(
        tmp_path, gguf_file="tiny.gguf", head_dim=32, attn_implementation="eager"
    )
    assert_alike(model, reference)
    load_model(tmp_path / "tiny.gguf", device=device, dtype=torch.float16).save_pretrained(tmp_path / "saved.gguf")
    assert (tmp_path / "saved.gguf").read_bytes() == (tmp_path / "tiny.gguf").read_bytes()


def test_damaged_files_are_named(tmp_path):
    write_model(tmp_path, "llama", partial(awq, group=32))
    write_gguf(tmp_path / "tiny.gguf", "llama")
    for target, name in (
        (tmp_path, "model-1.safetensors"),
        (tmp_path, "config.json"),
        (tmp_path / "tiny.gguf", "tiny.gguf"),
    ):
        whole = (tmp_path / name).read_bytes()
        for length in (len(whole) - 40, 30, 0):
            (tmp_path / name).write_bytes(whole[:length])
            with pytest.raises(tenon.CheckpointError, match=f"{name} is damaged or cut short"):
                load_model(target, device="cpu")
        (tmp_path / name).unlink()
        with pytest.raises(tenon.CheckpointError, match=f"{name} is missing"):
            load_model(target, device="cpu")
        (tmp_path / name).write_bytes(whole)


@pytest.mark.filterwarnings("ignore:.*do not run on Tenon")
def test_attention_over_selected_keys_is_left_alone(tmp_path):
    selection = {"index_n_heads": 1, "index_head_dim": 32, "index_block_size": 2, "index_topk_blocks": 1}
    sizes = {"rotary_dim": 16, "dense_intermediate_size": 32, "shared_intermediate_size": 32}
    tokens = {"bos_token_id": 1, "eos_token_id": 2}
    reference = write_model(
        tmp_path, "minimax_m3_vl_text", layer_types=["minimax_m3_sparse"], **selection, **sizes, **tokens, **EXPERTS
    )
    model = load_model(tmp_path, device="cpu")
    assert "indexer" in model.left_alone["attention"]
    assert_alike(model, reference)
    reference.set_attn_implementation("tenon")
    with pytest.raises(NotImplementedError, match="selection of keys"):
        reference(TOKENS)


def test_a_gguf_key_that_is_not_understood_is_refused(tmp_path):
    write_gguf(tmp_path / "tiny.gguf", "llama", **{"rope.scaling.attn_factor": 1})
    assert not load_model(tmp_path, device="cpu").left_alone
    write_gguf(tmp_path / "tiny.gguf", "llama", **{"rope.scaling.attn_factor": 2})
    with pytest.raises(tenon.CheckpointError, match="attn_factor = 2"):
        load_model(tmp_path, device="cpu")


def test_an_unknown_model_or_activation_is_named(tmp_path):
    write_model(tmp_path, "llama")
    config = json.loads((tmp_path / "config.json").read_text())
    for key in ("model_type", "hidden_act"):
        (tmp_path / "config.json").write_text(json.dumps(config | {key: "novel"}), encoding="utf-8-sig")
        with pytest.raises(tenon.CheckpointError, match=r"'novel', which .* does not know"):
            load_model(tmp_path, device="cpu")


def test_a_save_that_would_lose_something_is_refused(tmp_path):
    write_model(tmp_path, "llama", tie_word_embeddings=True)
    with pytest.raises(tenon.CheckpointError, match=r"index\.json is another model's"):
        load_model(tmp_path / "plain", device="cpu").save_pretrained(tmp_path)
    model = load_model(tmp_path, device="cpu")
    with pytest.raises(tenon.CheckpointError, match=r"model\.safetensors is another model's"):
        model.save_pretrained(tmp_path / "plain")
    model.model.embed_tokens.weight[3] += 1
    with pytest.raises(tenon.CheckpointError, match="lm_head is tied"):
        model.save_pretrained(tmp_path / "saved")
    with pytest.raises(tenon.CheckpointError, match="lost bits"):
        load_model(tmp_path, device="cpu").bfloat16().save_pretrained(tmp_path / "saved")
    assert not (tmp_path / "saved").exists()


def test_dropping_a_model_frees_its_weights(tmp_path):
    write_model(tmp_path, "llama")
    model = load_model(tmp_path, device="cpu")
    weights = weakref.ref(model.lm_head.tiles)
    gc.collect()
    gc.disable()
    try:
        del model
        assert weights() is None
    finally:
        gc.enable()
