"""Each checkpoint's layer gives its makers' values, and gives its own tensors back."""

from functools import partial

import pytest
import torch
from makers import awq, compressed, gptq

import tenon
from tenon.torch import Linear

integers = partial(compressed, layout="pack-quantized", type="int")
fp8 = partial(compressed, layout="float-quantized", type="float", num_bits=8)
fp4 = partial(compressed, type="float", num_bits=4)
CASES = {
    "awq": (awq, "q4_z64_packed"),
    "awq 32": (partial(awq, group=32), "q4_z32_packed"),
    "gptq": (gptq, "q4_g128_packed"),
    "gptq permuted": (partial(gptq, group=64, permuted=True), "q4_g64_packed"),
    "gptq ragged": (partial(gptq, group=96), "q4_0_packed"),
    "gptq zeros": (partial(gptq, symmetric=False, permuted=True), "q4_z64_packed"),
    "gptq v2": (partial(gptq, symmetric=False, version="gptq_v2", group=-1), "q4_z64_packed"),
    "gptq 8": (partial(gptq, bits=8), "q8_g32_packed"),
    "gptq 8 zeros": (partial(gptq, bits=8, symmetric=False), "q8_z32_packed"),
    "int4": (partial(integers, num_bits=4, strategy="group", group_size=128), "q4_g128_packed"),
    "int4 f32": (partial(integers, num_bits=4, strategy="group", group_size=32, dtype=torch.float32), "q4_z32_packed"),
    "int4 zeros": (partial(integers, num_bits=4, strategy="group", group_size=64, symmetric=False), "q4_z64_packed"),
    "int8 zeros": (partial(integers, num_bits=8, strategy="channel", symmetric=False), "q8_z32_packed"),
    "int8 bytes": (
        partial(integers, layout="int-quantized", num_bits=8, strategy="tensor", symmetric=False),
        "q8_z32_packed",
    ),
    "fp8 tensor": (partial(fp8, strategy="tensor"), "f8_e4m3"),
    "fp8 channel": (partial(fp8, strategy="channel"), "f8_e4m3"),
    "fp8 block": (partial(fp8, strategy="block", block_structure=[128, 128]), "f8_e4m3"),
    "mxfp4": (
        partial(fp4, layout="mxfp4-pack-quantized", strategy="group", group_size=32, scale_dtype=torch.uint8),
        "mxfp4_packed",
    ),
    "nvfp4": (
        partial(
            fp4, layout="nvfp4-pack-quantized", strategy="tensor_group", group_size=16, scale_dtype=torch.float8_e4m3fn
        ),
        "nvfp4_swizzled_packed",
    ),
}


def same_bytes(one, other):
    return (
        one.dtype == other.dtype
        and one.shape == other.shape
        and torch.equal(*(each.contiguous().view(-1).view(torch.uint8) for each in (one, other)))
    )


@pytest.mark.parametrize("name", CASES)
def test_a_layer_has_its_makers_values(name, device):
    make, held = CASES[name]
    n, k = (256 if "block" in name else 136 if name == "nvfp4" else 24), 256
    weight = torch.randn(n, k) * torch.linspace(0.5, 2, n)[:, None] * torch.linspace(2, 1, k)
    # This row's zero points are 0, which in GPTQ's first version borrow from the next row's.
    weight[1] = weight[1].abs()
    tensors, config, values = make(weight)
    linear = Linear.from_checkpoint(tensors, config, k, n, device=device)
    assert linear.format == held
    for tokens in (1, 20):
        x = torch.randn(tokens, k)
        spread = (x * x @ (values * values).T).sqrt()
        # The makers decode NVFP4 in bf16.
        assert ((linear(x.to(device)).cpu() - x @ values.T).abs() <= (2e-2 if name == "nvfp4" else 3e-3) * spread).all()
    state = linear.half().state_dict()
    assert state.keys() == tensors.keys()
    assert all(same_bytes(state[each], tensors[each]) for each in tensors)


def test_scales_below_f16_stay_exact():
    tensors, config, values = integers(torch.randn(8, 64) * 1e-6, num_bits=4, strategy="group", group_size=64)
    x = torch.randn(1, 64)
    torch.testing.assert_close(Linear.from_checkpoint(tensors, config, 64, 8)(x), x @ values.T, rtol=1e-4, atol=1e-10)


def test_a_state_dict_loads_into_another_layer():
    first, second = (
        Linear.from_checkpoint(
            gptq(torch.randn(8, 64), group=32, permuted=True)[0] | {"bias": torch.randn(8)},
            {"quant_method": "gptq", "bits": 4},
            64,
            8,
        )
        for _ in range(2)
    )
    second.load_state_dict(first.state_dict())
    x = torch.randn(2, 3, 64)
    assert torch.equal(first(x), second(x))


@pytest.mark.parametrize(
    ("edit", "tensors", "cause"),
    [
        ({"quant_method": "hqq"}, {}, "'hqq'"),
        ({"bits": 3}, {}, "bits = 3"),
        ({"checkpoint_format": "marlin"}, {}, "'marlin'"),
        ({}, {"g_idx": torch.arange(64).int() % 3 // 2}, "multiples of 32"),
        ({}, {"g_idx": torch.arange(64).int()}, "do not fit"),
        ({}, {"qzeros": torch.zeros(2, 2).int()}, "qzeros"),
        ({}, {"lora": torch.zeros(2)}, "lora"),
    ],
)
def test_what_is_not_understood_is_named(edit, tensors, cause):
    good, config, _ = gptq(torch.randn(8, 64), group=32)
    with pytest.raises(tenon.CheckpointError, match=cause):
        Linear.from_checkpoint(good | tensors, config | edit, 64, 8)


def test_permuted_columns_need_their_order():
    weight = torch.randn(16, 64)
    tensors, config, _ = gptq(weight, group=32, permuted=True)
    del tensors["g_idx"]
    with pytest.raises(tenon.CheckpointError, match="g_idx is missing"):
        Linear.from_checkpoint(tensors, config, 64, 16)
    tensors, config, _ = integers(weight, num_bits=4, strategy="group", group_size=32)
    next(iter(config["config_groups"].values()))["weights"]["actorder"] = "group"
    with pytest.raises(tenon.CheckpointError, match="weight_g_idx is missing"):
        Linear.from_checkpoint(tensors, config, 64, 16)
