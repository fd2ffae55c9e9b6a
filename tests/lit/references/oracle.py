"""Computes each built-in op with NumPy, from the manual's formulas.

References share their front end with the kernels, and some of their motifs. So one run of each op must pass both
`--check` and this oracle, which shares nothing.

usage: oracle.py KERNELS_FOLDER WORK_FOLDER
"""

import math
import subprocess
import sys
from collections.abc import Callable, Sequence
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
        counts = np.isfinite(wanted)
        assert np.array_equal(got[~counts], wanted[~counts]), f"{op}: {name} is finite where it must not be"
        error = np.linalg.norm(got[counts] - wanted[counts].astype(np.float64)) / np.linalg.norm(wanted[counts])
        assert error <= limit, f"{op}: {name} is off by {error}"
    TESTED.add(op)


def check_elementwise() -> None:
    a, b = normal(3, 40), normal(1, 40)
    for op, y in {"add": a + b, "mul": a * b, "div": a / b, "swiglu": silu(a) * b}.items():
        check(op, {"a": a, "b": b}, {"y": y})
    check("scale", {"x": a}, {"y": np.clip(3 * a + 1, -2, 4)}, "factor=3,bias=1,least=-2,most=4")
    check("copy", {"x": a[None]}, {"y": a[None].astype(np.float16)}, limit=0, options=["--type", "y=f16"])


def check_formulas() -> None:
    x, b = 2 * normal(1, 3, 40), normal(1, 1, 40)
    sigmoid, hard, capped = 1 / (1 + np.exp(-x)), np.clip((x + 3) / 6, 0, 1), np.minimum(x, 1.5)
    swish = capped / (1 + np.exp(-0.75 * capped))
    xielu = 0.5 * x + np.where(x > 0, 1.5 * x * x, 0.75 * (np.expm1(np.minimum(x, -0.125)) - x))
    results = [x, abs(x), np.sign(x), -x, x > 0, x * x, np.sqrt(abs(x)), np.exp(x), np.expm1(x), np.log(abs(x))]
    results += [np.sin(x), np.cos(x), np.tanh(x), np.floor(x), np.ceil(x), np.round(x), np.trunc(x), x * (x > 0)]
    results += [np.where(x < 0, 0.75 * x, x), np.where(x > 0, x, np.expm1(x)), xielu, sigmoid, hard]
    results += [np.logaddexp(x, 0), silu(x), x * hard, swish]
    results += [x / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))]
    results += [x / 2 * (1 + np.vectorize(math.erf)(x / np.sqrt(2))), silu(1.702 * x) / 1.702]
    coefficients = "alpha=0.75,beta=1.5,gamma=0.5,delta=-0.125"
    for function, y in enumerate(results):
        check("unary", {"x": abs(x) if function in (6, 9) else x}, {"y": y}, f"function={function},{coefficients}")
    for operation, y in enumerate([swish + b, swish - b, swish * b, swish / b, swish * (np.clip(b, -1.5, 1.5) + 0.5)]):
        check("binary", {"a": x, "b": b}, {"y": y}, f"operation={operation},function=26,{coefficients}")


def check_slots() -> None:
    x, other, table, ids, weights = (
        normal(2, 3, 8),
        normal(2, 3, 8),
        normal(4, 8),
        integers([0, 3, 3], [2, 1, 0]),
        normal(2, 3),
    )
    biased = x + table[ids]
    check("add_rows", {"x": x, "table": table, "ids": ids}, {"y": biased})
    inputs = {"a": x, "b": other, "a_biases": table, "b_biases": -table, "ids": ids}
    check("gate_slots", inputs, {"y": silu(biased) * (other - table[ids])}, "operation=2,function=24")
    check(
        "sum_slots",
        {"x": x, "weights": weights, "biases": table, "ids": ids},
        {"y": np.einsum("tu,tuk->tk", weights, biased)},
    )

    logits, biases, preferences = normal(3, 9), normal(9), normal(9)
    scores = 1 / (1 + np.exp(-logits - biases))
    ids = np.argsort(-scores - preferences)[:, :4]
    chosen = np.take_along_axis(scores, ids, -1)
    outputs = {"ids": ids, "weights": 2 * chosen / chosen.sum(-1, keepdims=True)}
    check(
        "choose_experts",
        {"logits": logits, "biases": biases, "preferences": preferences},
        outputs,
        "U=4,scoring=2,weighting=2,least=0,factor=2",
    )


def check_streams() -> None:
    x, one, weights, mixing = normal(2, 4, 8), normal(2, 8), normal(2, 4), normal(2, 4, 4)
    check("join_streams", {"x": x, "weights": x}, {"y": 3 * silu(x).sum(1)}, "is_gated=1,factor=3")
    y = one[:, None] * weights[..., None] + np.einsum("tmk,tmn->tnk", x, mixing)
    check("spread_streams", {"x": one, "residual": x, "weights": weights, "mixing": mixing}, {"y": y})
    factor, biases = normal(1), normal(16)
    y = softmax(mixing * factor + biases.reshape(4, 4)) + 0.01
    for axis in [1, 2, 1, 2, 1]:
        y /= y.sum(axis, keepdims=True) + 0.01
    check(
        "sinkhorn", {"x": mixing.reshape(2, 16), "factor": factor, "biases": biases}, {"y": y}, "epsilon=0.01,rounds=3"
    )


def check_recurrences() -> None:
    """One sequence of two heads, with square states."""
    q, k, v, a, b = (normal(1, 5, 2, 8) / 3 for _ in range(5))
    decay, betas, state = np.exp(-abs(normal(1, 5, 2, 8))), abs(normal(1, 5, 2)) / 2, normal(1, 2, 8, 8)

    def run(op: str, inputs: Arrays, step: Callable[[Array, int], tuple[Array, Array]], settings: str = "") -> None:
        own, outputs, states = state[0], [], []
        for t in range(5):
            own, y = step(own, t)
            outputs.append(y)
            states.append(own[None])
        expected = {"y": np.stack(outputs)[None], "states": np.stack(states[:-3:-1])}
        check(op, inputs | {"state": state}, expected, f"S=2{settings}")

    def outer(left: Array, right: Array) -> Array:
        return left[..., None] * right[:, None]

    def times(own: Array, vector: Array) -> Array:
        return np.einsum("hjd,hd->hj", own, vector)

    def delta(own: Array, t: int) -> tuple[Array, Array]:
        own = own * decay[0, t][:, None]
        own = own + outer(betas[0, t][:, None] * (v[0, t] - times(own, k[0, t])), k[0, t])
        return own, 2 * times(own, q[0, t])

    def mamba(own: Array, t: int) -> tuple[Array, Array]:
        interval = np.logaddexp(betas[0, t], 0)[:, None]
        own = own * np.exp(-interval * decay[0, 0])[:, None] + outer(interval * v[0, t], k[0, t])
        return own, times(own, q[0, t])

    def rwkv(own: Array, t: int) -> tuple[Array, Array]:
        own = own * decay[0, t][:, None] + outer(times(own, a[0, t]), b[0, t]) + outer(v[0, t], k[0, t])
        return own, times(own, q[0, t])

    def linear(own: Array, t: int) -> tuple[Array, Array]:
        added = outer(k[0, t], v[0, t])
        y = 2 * np.einsum("hdj,hd->hj", own + a[0, 0][..., None] * added, q[0, t])
        return own * decay[0, t][..., None] + added, y

    run("delta_rule", {"q": q, "k": k, "v": v, "gates": np.log(decay), "betas": betas}, delta, ",factor=2")
    run("selective_scan", {"x": v, "steps": betas, "rates": -decay[0, 0], "inputs": k, "outputs": q}, mamba)
    run("rwkv7", {"r": q, "decay": decay, "k": k, "v": v, "a": a, "b": b}, rwkv)
    run("linear_attention", {"q": q, "k": k, "v": v, "decay": decay, "bonus": a[0, 0]}, linear, ",factor=2")

    past, x, taps, biases = normal(1, 6, 3), normal(1, 5, 6), normal(6, 4), normal(6)
    samples = np.concatenate([past.transpose(0, 2, 1), x], 1)
    y = silu(sum(taps[:, tap] * samples[:, tap : tap + 5] for tap in range(4)) + biases)
    outputs = {"y": y, "next": samples[:, -3:].transpose(0, 2, 1)}
    check("short_conv", {"past": past, "x": x, "taps": taps, "biases": biases}, outputs, "function=24,U=5,N=3")


def check_rows() -> None:
    a, b, weights = normal(3, 40), normal(3, 40), normal(40)

    def norm(x: Array) -> Array:
        return x / np.sqrt((x * x).mean(-1, keepdims=True) + 0.25) * weights

    check("rms_norm", {"x": a, "weights": weights}, {"y": norm(a)}, "epsilon=0.25")
    check("add_rms_norm", {"a": a, "b": b, "weights": weights}, {"total": a + b, "y": norm(a + b)}, "epsilon=0.25")
    check("gated_rms_norm", {"x": a, "gates": b, "weights": weights}, {"y": norm(a) * silu(b)}, "epsilon=0.25")
    centred = {"y": norm(a - a.mean(-1, keepdims=True)) + b[0]}
    check("norm", {"x": a, "weights": weights, "biases": b[0]}, centred, "epsilon=0.25")
    check("l2_norm", {"x": a}, {"y": a / np.linalg.norm(a, axis=-1, keepdims=True)}, "epsilon=0.25")
    check("cumsum", {"x": a}, {"y": a.cumsum(-1)})
    check("top_k", {"x": a}, {"y": np.argsort(-a)[:, :5]}, "N=5", limit=0)
    windows = "kind=1,rows=3,columns=4,row_step=1,column_step=4,row_padding=0,column_padding=0,I=1,J=10"
    check("pool", {"x": a}, {"y": a.reshape(3, 10, 4).mean((0, 2))[None]}, windows)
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

    rows, empty = integers(2, 0, 1).astype(np.int64), np.zeros((3, 2, 12), np.float32)
    inputs |= {"q": x, "k": 2 * x, "v": x, "key_ids": rows, "value_ids": rows, "keys": empty, "values": empty}
    del inputs["x"]
    outputs = {"y": 3 * y, "keys": 2 * y[[1, 2, 0]], "values": x[[1, 2, 0]]}
    settings = "mode=2,magnitude=1.5,factor=3,epsilon=0,ZQ=0,ZK=0,ZV=0,CQ=0,CK=0,A=0,M=0"
    check("rope_and_store", inputs, outputs, settings, limit=1e-4)

    keys, weights, mask = normal(7, 12), normal(3, 2), normal(3, 7)
    y = np.einsum("ths,th->ts", np.maximum(x @ keys.T, 0), weights) + mask
    check("index_scores", {"q": x, "k": keys, "weights": weights, "mask": mask}, {"y": y})
    y = np.where([[0, 1, 0, 0, 0, 0, 1], [1, 0, 0, 0, 0, 0, 0], [0, 0, 0, 1, 0, 0, 0]], mask, -np.inf)
    settings = "P=0,PICKS=0,BLOCKS=0,MEMBERS=0,Z=0,X=0"
    check("keep_chosen", {"mask": mask, "picks": integers([6, 1], [0, 9], [3, 3])}, {"y": y}, settings, limit=0)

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
    b, gain, third = normal(3, 32), normal(32), normal(4, 32)
    normed = (x + b) / np.sqrt(((x + b) ** 2).mean(-1, keepdims=True) + 0.25) * gain
    inputs, outputs = {"a": x, "b": b, "weights": gain}, {"total": x + b, "normed": normed}
    gated = {"y": silu(normed @ w.T) * (normed @ up.T)}
    check("norm_swiglu", inputs | {"gate": w, "up": up}, outputs | gated, "epsilon=0.25,I=0")
    products = {"y0": normed @ w.T, "y1": normed @ up.T, "y2": normed @ third.T}
    check("norm_mul_mats", inputs | {"w0": w, "w1": up, "w2": third}, outputs | products, "epsilon=0.25,I=0")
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
    check("sparse_moe", inputs, {"ids": ids, "y": routed + shared}, "U=2,adds=0")


def check_scaled() -> None:
    # Whole numbers up to 16 are exact in FP8.
    w, x = (RANDOM.integers(-8, 9, (rows, 256)).astype(np.float32) for rows in (130, 3))
    w_scales, x_scales = normal(2, 2), normal(3, 2)
    weights = w * np.kron(w_scales, np.ones((128, 128)))[:130]
    inputs = {"w": w, "w_scales": w_scales, "x": x}
    check("mul_mat_scaled", inputs, {"y": x @ weights.T}, options=["--type", "w=f8_e4m3"])
    check(
        "mul_mat_f8",
        inputs | {"x_scales": x_scales},
        {"y": x * x_scales.repeat(128, 1) @ weights.T},
        options=["--type", "w=f8_e4m3,x=f8_e4m3"],
    )
    check("mul_mat_rounded", {"w": w, "x": x}, {"y": x @ w.T})
    x[:, ::128] = -448
    scales = 2.0 ** RANDOM.integers(-9, 9, (3, 2))
    check(
        "quantize_f8", {"x": (x * scales.repeat(128, 1)).astype(np.float32)}, {"codes": x, "scales": scales}, "B=2", 0
    )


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
    check_elementwise()
    check_formulas()
    check_slots()
    check_streams()
    check_recurrences()
    check_rows()
    check_attention()
    check_products()
    check_scaled()
    check_experts()
    check_projections()
    untested = {path.stem for path in Path(sys.argv[1]).glob("*/*.yaml")} - TESTED
    assert untested == {"pack", "unpack"}, f"only ops without a reference may lack an oracle: {untested}"
