"""Computes each built-in op with NumPy, from the manual's formulas.

References share their front end with the kernels, and some of their motifs. So one run of each op must pass both
`--check` and this oracle, which shares nothing.

usage: oracle.py KERNELS_FOLDER WORK_FOLDER
"""

import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

RANDOM = np.random.default_rng(0)
TESTED: set[str] = set()

Array = Any
Arrays = dict[str, Array]


def normal(*shape: int, dtype: type = np.float32) -> Array:
    return RANDOM.standard_normal(shape).astype(dtype)


def integers(*values: int | list[int]) -> Array:
    return np.array(values, dtype=np.int32)


def silu(x: Array) -> Array:
    return x / (1 + np.exp(-x))


def softmax(logits: Array) -> Array:
    powers = np.exp(logits - logits.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def check(
    op: str, inputs: Arrays, expected: Arrays, settings: str = "", limit: float = 1e-5, options: Sequence[str] = ()
) -> None:
    command = ["tenon", "run", "--op", op, "--device", "sim", "--check", *options]
    command += ["--set", settings] if settings else []
    folder = Path(sys.argv[2])
    for name, values in inputs.items():
        np.save(folder / f"{name}.npy", values)
        command += ["--in", f"{name}={name}.npy"]
    for name in expected:
        command += ["--out", f"{name}={name}.out.npy"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, f"{op}: {done.stdout}{done.stderr}"
    for name, wanted in expected.items():
        got = np.load(folder / f"{name}.out.npy")
        assert got.shape == wanted.shape, f"{op}: {name} is {got.shape}, not {wanted.shape}"
        error = np.linalg.norm(got - wanted.astype(np.float64)) / np.linalg.norm(wanted)
        assert error <= limit, f"{op}: {name} is off by {error}"
    TESTED.add(op)


def check_elementwise() -> None:
    a, b = normal(3, 40), normal(1, 40)
    for op, y in {"add": a + b, "mul": a * b, "div": a / b, "swiglu": silu(a) * b}.items():
        check(op, {"a": a, "b": b}, {"y": y})
    check("scale", {"x": a}, {"y": np.clip(3 * a + 1, -2, 4)}, "factor=3,bias=1,least=-2,most=4")
    check("copy", {"x": a[None]}, {"y": a[None].astype(np.float16)}, limit=0, options=["--type", "y=f16"])


def check_rows() -> None:
    a, b, weights = normal(3, 40), normal(3, 40), normal(40)

    def norm(x: Array) -> Array:
        return x / np.sqrt((x * x).mean(-1, keepdims=True) + 0.25) * weights

    check("rms_norm", {"x": a, "weights": weights}, {"y": norm(a)}, "epsilon=0.25")
    check("add_rms_norm", {"a": a, "b": b, "weights": weights}, {"total": a + b, "y": norm(a + b)}, "epsilon=0.25")
    check("sum_rows", {"x": a}, {"y": a.sum(-1, keepdims=True)})
    mask = np.where(b > 0.5, -np.inf, b).astype(np.float32)
    check("soft_max", {"x": a, "mask": mask}, {"y": softmax(0.5 * a + mask)}, "factor=0.5")
    ties = np.round(a)
    check("argsort", {"x": ties}, {"y": np.argsort(-ties, kind="stable")}, "descending=1", limit=0)
    check("get_rows", {"w": a, "ids": integers(2, 7, 0)}, {"y": np.stack([a[2], 0 * a[0], a[0]])}, limit=0)
    rows = {"x": a, "ids": integers([2], [9], [0]), "y": b}
    check("set_rows", rows, {"y": np.stack([a[2], b[1], a[0]])}, limit=0)


def check_attention() -> None:
    x, positions = normal(3, 2, 12), integers(0, 5, 900)
    frequencies, divisors = np.abs(normal(4)), 1 + np.abs(normal(4))
    angles = positions[:, None, None] * (frequencies.astype(np.float64) / divisors)
    for mode, first, second in [(0, slice(0, 8, 2), slice(1, 8, 2)), (2, slice(0, 4), slice(4, 8))]:
        turned = 1.5 * (x[..., first] + 1j * x[..., second]) * np.exp(1j * angles)
        y = x.copy()
        y[..., first], y[..., second] = turned.real, turned.imag
        inputs = {"x": x, "positions": positions, "frequencies": frequencies, "divisors": divisors}
        check("rope", inputs, {"y": y}, f"mode={mode},magnitude=1.5", limit=1e-4)

    q, k, v = normal(3, 2, 2, 64), normal(2, 32, 64, dtype=np.float16), normal(2, 32, 64, dtype=np.float16)
    mask = np.where(normal(3, 32) > 0.5, -np.inf, normal(3, 32)).astype(np.float32)
    weights = softmax(0.125 * np.einsum("tgqd,gsd->tgqs", q, k, dtype=np.float64) + mask[:, None, None])
    for transposed, values in enumerate([v, v.transpose(0, 2, 1)]):
        inputs = {"q": q, "k": k, "v": values, "mask": mask}
        y = np.einsum("tgqs,gsd->tgqd", weights, v)
        check("attention", inputs, {"y": y}, f"factor=0.125,transposed={transposed}", limit=2e-3)

    # The last three of 32 keys, with a window, a cap, the slopes of four heads, and sinks.
    behind = np.arange(29, 32)[:, None, None, None] - np.arange(32)
    slopes, sinks = 2.0 ** -np.arange(1, 5).reshape(2, 2, 1), normal(2, 2)
    logits = 2 * np.tanh(0.125 * np.einsum("tgqd,gsd->tgqs", q, k, dtype=np.float64) / 2) - slopes * behind
    logits = np.where((behind >= 0) & (behind < 20), logits, -np.inf)
    weights = softmax(np.concatenate([logits, np.broadcast_to(sinks[..., None], (3, 2, 2, 1))], -1))[..., :-1]
    outputs, scoring = (
        {"y": np.einsum("tgqs,gsd->tgqd", weights, v)},
        "factor=0.125,causal=1,window=20,cap=2,max_bias=4",
    )
    check("attention", {"q": q, "k": k, "v": v, "sinks": sinks}, outputs, f"{scoring},P=0,transposed=0", limit=2e-3)
    pages = {name: cache.reshape(2, 2, 16, 64).transpose(1, 0, 2, 3)[::-1] for name, cache in {"k": k, "v": v}.items()}
    tables = {"pages": integers([0, 0], [1, 0]), "lengths": integers(9, 32), "starts": integers(0, 0, 3)}
    check("paged_attention", {"q": q, "sinks": sinks, **pages, **tables}, outputs, scoring, limit=2e-3)


def check_products() -> None:
    w, up, x, y, bias = normal(10, 32), normal(10, 32), normal(3, 32), normal(3, 10), normal(10)
    check("mul_mat", {"w": w, "x": x}, {"y": x @ w.T})
    check("mul_mat_add", {"w": w, "x": x, "y": y}, {"y": y + x @ w.T})
    check("mul_mat_bias", {"w": w, "x": x, "bias": bias}, {"y": bias + x @ w.T})
    check("mul_mat_swiglu", {"gate": w, "up": up, "x": x}, {"y": silu(x @ w.T) * (x @ up.T)})
    stack, ids = normal(4, 10, 32), integers([0, 3], [2, 2], [1, 0])
    check("mul_mat_id", {"w": stack, "x": x, "ids": ids}, {"y": np.einsum("tunk,tk->tun", stack[ids], x)})


def check_experts() -> None:
    x, y, router, shared_router = normal(3, 32), normal(3, 32), normal(5, 32) / 4, normal(1, 32) / 4
    gate, up, down = (normal(6, 32, 32) / 4 for _ in range(3))
    outputs = np.einsum("ehi,eti->teh", down, silu(x @ gate.transpose(0, 2, 1)) * (x @ up.transpose(0, 2, 1)))
    logits = x @ router.T
    ids = np.argsort(-logits)[:, :2]
    tokens = np.arange(3)[:, None]
    routed = np.einsum("tu,tuh->th", softmax(logits[tokens, ids]), outputs[tokens, ids])
    shared = outputs[:, 5] / (1 + np.exp(-x @ shared_router.T))
    inputs = {"router": router, "shared_router": shared_router, "x": x, "y": y}
    for name, stack in {"gate": gate, "up": up, "down": down}.items():
        inputs |= {name: stack[:5], f"shared_{name}": stack[5]}
    check("sparse_moe", inputs, {"ids": ids, "y": y + routed + shared}, "U=2")


def check_projections() -> None:
    first, second, x = normal(6, 32), normal(10, 32), normal(2, 3, 32)
    columns = np.concatenate([x @ first.T, x @ second.T], -1)
    parts = dict(zip(["q", "k", "gate", "v"], np.split(columns[0], [4, 6, 13], -1), strict=True))
    check("attn_input_proj", {"query_key": first, "gate_value": second, "x": x[0]}, parts, "NQ=4,NK=2,NG=7,NV=3")

    conv, state, valid = normal(4, 13), normal(6, 3, 13), integers(3, 2)
    is_real = (np.arange(3) < valid[:, None])[..., None]
    history = np.concatenate([np.stack([state[4], 0 * state[0]]), columns[..., :13]], 1)
    convolved = silu(sum(conv[tap] * history[:, tap : tap + 3] for tap in range(4)))
    outputs = dict(zip("qkv", np.split(convolved * is_real, [4, 6], -1), strict=True))
    outputs["z"] = columns[..., 13:] * is_real
    inputs = {"qk": first, "value_z": second, "x": x, "conv": conv, "state": state}
    inputs |= {"initial_slot": integers(4, -1), "valid": valid}
    sizes = "NQ=4,NK=2,NV=7,NZ=3"
    check("gdn_input_proj_record", inputs, outputs | {"record": columns[..., :13] * is_real}, sizes)
    after = state.copy()
    for slot, request, token in [(0, 0, 0), (1, 0, 1), (2, 0, 2), (4, 1, 0), (5, 1, 1)]:
        after[slot] = history[request, token + 1 : token + 4]
    check("gdn_input_proj_snapshot", inputs | {"snapshot_slot": integers(0, 4)}, outputs | {"state": after}, sizes)


if __name__ == "__main__":
    for group in [check_elementwise, check_rows, check_attention, check_products, check_experts, check_projections]:
        group()
    untested = {path.stem for path in Path(sys.argv[1]).glob("*/*.yaml")} - TESTED
    assert untested == {"pack", "unpack"}, f"only ops without a reference may lack an oracle: {untested}"
