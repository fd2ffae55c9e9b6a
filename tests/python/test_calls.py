"""Ops as functions of NumPy arrays, in the simulator. It needs only the wheel and pytest."""

import ast
import inspect
import os
import pickle
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import tenon
from tenon.extents import evaluate

RANDOM = np.random.default_rng(0)


def normal(*shape, dtype=np.float32):
    return RANDOM.standard_normal(shape).astype(dtype)


def q8_0(n, k):
    """Random weights, and their values."""
    blocks = np.zeros(n * k // 32, [("scale", np.float16), ("codes", np.int8, 32)])
    blocks["scale"] = RANDOM.uniform(0.01, 0.02, len(blocks))
    blocks["codes"] = RANDOM.integers(-128, 128, (len(blocks), 32))
    values = blocks["scale"][:, None].astype(np.float32) * blocks["codes"]
    return tenon.Tensor(blocks.tobytes(), "q8_0", (n, k)), values.reshape(n, k)


def assert_close(actual, expected, limit=1e-3):
    assert actual.shape == expected.shape
    assert np.linalg.norm(actual - expected) <= limit * np.linalg.norm(expected)


def test_a_quantized_product_stored_and_packed():
    w, values = q8_0(24, 96)
    packed = tenon.ops.pack(w)
    assert (packed.format, packed.shape) == ("q8_0_packed", (24, 96))
    assert tenon.ops.unpack(packed).data.tobytes() == w.data.tobytes()
    for tokens in (1, 3, 20, 0):
        x = normal(tokens, 96)
        for weights in (w, packed, tenon.Tensor(w.data, "Q8_0", w.shape)):
            assert_close(tenon.ops.mul_mat(weights, x), x @ values.T)


def test_outputs_take_the_type_of_the_activations_or_the_one_asked_for():
    w, x = normal(4, 8, dtype=np.float16), normal(2, 8)
    assert tenon.ops.mul_mat(w, x).dtype == np.float32
    assert tenon.ops.mul_mat(w.astype(np.float32), x.astype(np.float16)).dtype == np.float16
    assert tenon.ops.mul_mat(w, x, dtype=np.float16).dtype == np.float16
    assert tenon.ops.mul_mat(w, x, dtype="bf16").format == "bf16"
    assert tenon.ops.get_rows(q8_0(4, 32)[0], np.array([1], np.int32)).dtype == np.float32


def test_out_is_written_and_returned():
    w, x = normal(4, 8), normal(2, 8)
    room = np.zeros((2, 6), np.float32)
    y = room[:, :4]
    assert tenon.ops.mul_mat(x=x, w=w, out=y) is y
    assert_close(y, x @ w.T)
    assert not room[:, 4:].any()
    assert tenon.ops.mul_mat_add(w, x, y) is None
    assert_close(y, 2 * x @ w.T)
    total = np.empty_like(x)
    first, second = tenon.ops.add_rms_norm(x, x, None, 1e-5, out=(total, None))
    assert first is total
    assert_close(second, x / np.sqrt((x * x).mean(1, keepdims=True)))


def test_batches_omitted_axes_and_dimensions_of_outputs():
    w, x = normal(2, 4, 8), normal(6, 3, 8)
    assert_close(tenon.ops.mul_mat(w, x), x @ w.repeat(3, 0).transpose(0, 2, 1))
    ids = np.array([[1], [0], [1]], np.int32)
    assert_close(tenon.ops.mul_mat_id(w, x[0], ids), np.einsum("tunk,tk->tun", w[ids], x[0]))
    for count in (2, 3):
        assert np.array_equal(tenon.ops.top_k(x[0], N=count), np.argsort(-x[0])[:, :count])
    with pytest.raises(TypeError, match="pass N= or out="):
        tenon.ops.top_k(x[0])


def test_extents_may_read_ints_and_constants():
    mine = tenon.load_text("""
        const EXTRA = 2;
        kernel fill(count: int, value: f16, out y: view<f16>[2 * count + EXTRA])
          where count >= 0, count < 99 launch grid(1) block(1) {
          for i in 0 .. extent(y, 0) { y[i] = value; }
        }""")
    assert mine.fill(1, 0.5).tolist() == [0.5] * 4
    assert mine.fill(2, -3).tolist() == [-3] * 6


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("A + B * 2", 13),
        ("(A + B) * 2", 20),
        ("A - B - 1", 3),
        ("ceil_div(A, B)", 3),
        ("A / B % 2", 0),
        ("min(A, max(B, 5))", 5),
        ("A > 9 ? 1 : B == 3 && A != 0 ? 2 : 3", 2),
        ("C", None),
        ("A << 1", None),
        ("-A", None),
        ("010", None),
        ("W.BLOCK", None),
    ],
)
def test_extents_are_right_or_left_to_the_library(text, value):
    assert evaluate(text, {"A": 7, "B": 3}) == value


def test_a_refusal_has_predicates_values_and_lines():
    with pytest.raises(tenon.Refused) as raised:
        tenon.ops.mul_mat(normal(4, 8), normal(2, 9))
    failure = pickle.loads(pickle.dumps(raised.value)).failures[0]
    assert {8, 9} <= set(failure.values.values())
    assert failure.line > 0
    assert failure.predicate in str(raised.value)
    with pytest.raises(tenon.Refused, match="x in"):
        tenon.ops.mul_mat(normal(4, 8), normal(2, 8, dtype=np.float64))
    with pytest.raises(tenon.Refused, match="stride"):
        tenon.ops.mul_mat(normal(8, 4).T, normal(2, 8))


def test_malformed_calls_name_their_cause():
    w, x = normal(4, 32), normal(2, 32)
    frozen = np.zeros((2, 4), np.float32)
    frozen.flags.writeable = False
    short = tenon.Tensor(bytes(135), "q8_0", (4, 32))
    gapped = tenon.Tensor(np.zeros(272, np.uint8)[::2], "q8_0", (4, 32))
    for error, cause, args, kwargs in [
        (TypeError, "missing", (w,), {}),
        (TypeError, "too many", (w, x, x), {}),
        (TypeError, "colour", (w, x), {"colour": 1}),
        (TypeError, "x must be an array", (w, [1.0]), {}),
        (TypeError, "byte order", (w, x.astype(">f4")), {}),
        (TypeError, "masked array", (w, np.ma.masked_less(x, 0)), {}),
        (tenon.Refused, "x = float64", (w, x.astype(np.float64)), {}),
        (ValueError, "but y of out= is f32", (w, x), {"out": frozen.copy(), "dtype": "f16"}),
        (ValueError, "needs 2 axes", (w, x[0]), {}),
        (ValueError, "read-only", (w, x), {"out": frozen}),
        (ValueError, "takes 136 bytes, but has 135", (short, x), {}),
        (ValueError, "contiguous", (gapped, x), {}),
    ]:
        with pytest.raises(error, match=cause):
            tenon.ops.mul_mat(*args, **kwargs)


def test_arrays_of_other_frameworks_go_through_dlpack():
    class Foreign:
        def __init__(self, array):
            self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__

    w, x = normal(4, 8), normal(2, 8)
    assert_close(tenon.ops.mul_mat(Foreign(w), Foreign(x)), x @ w.T)


def test_a_users_op_from_a_route_file(tmp_path, layer_norm_text):
    (tmp_path / "layer_norm.tn").write_text(layer_norm_text)
    (tmp_path / "layer_norm.yaml").write_text(
        "op: layer_norm\nsources: [layer_norm.tn]\nroutes: [{kernel: layer_norm}]\n"
    )
    mine = tenon.load(tmp_path / "layer_norm.yaml")
    x, gain, bias = normal(3, 50), normal(50), normal(50)
    assert_close(mine.layer_norm(x, gain, bias), (x - x.mean(1, keepdims=True)) / x.std(1, keepdims=True) * gain + bias)
    assert_close(mine.layer_norm(x, gain, bias, epsilon=1e30), np.tile(bias, (3, 1)))
    assert list(inspect.signature(mine.layer_norm).parameters)[:5] == ["x", "gain", "bias", "epsilon", "out"]
    assert "times a gain" in mine.layer_norm.__doc__
    assert tenon.lint(mine)["status"] == "ok"
    assert tenon.check(mine.layer_norm, T=3, K=100, E=np.float16)["check"]["passed"]
    assert tenon.check(mine.layer_norm, x=x, epsilon=0.5)["values"]["K"] == 50
    assert tenon.sweep(mine.layer_norm, cases=5)["ops"][0]["cases"] == 5
    with pytest.raises(tenon.Refused, match="K >= 1"):
        tenon.check(mine.layer_norm, T=3, K=0)
    with pytest.raises(ValueError, match="pass K="):
        tenon.check(mine.layer_norm, T=3)
    with pytest.raises(TypeError, match="epsilon must be a number"):
        mine.layer_norm(x[:1], gain, bias, epsilon="1")
    assert mine.layer_norm(x[None], gain, bias).shape == (1, 3, 50)
    os.utime(tmp_path / "layer_norm.tn", (0, 0))
    with pytest.warns(UserWarning, match="layer_norm.tn has changed"):
        tenon.check(mine.layer_norm, T=1, K=1)


def test_faults_show_their_lines(layer_norm_text):
    with pytest.raises(tenon.SourceError, match=r"source\.tn:1:8(.|\n)*kernel \{"):
        tenon.load_text("kernel {")
    wrong = tenon.load_text(layer_norm_text.replace("* scale * gain[k]", "* scale"))
    with pytest.raises(tenon.Failed, match=r"y\["):
        tenon.check(wrong.layer_norm, T=2, K=40, epsilon=1e-5)
    with pytest.raises(tenon.Failed, match="reproduce"):
        tenon.sweep(wrong.layer_norm, cases=5)
    unsafe = tenon.load_text(layer_norm_text.replace("total += cast<f32>(row[k])", "total += cast<f32>(row[k + 1])"))
    with pytest.raises(tenon.Fault, match=r"row\[k \+ 1\]"):
        unsafe.layer_norm(normal(1, 8), normal(8), normal(8), 1e-5)
    with pytest.raises(tenon.Failed, match=r"out-of-bounds(.|\n)*row\[k \+ 1\]"):
        tenon.lint(unsafe)


@pytest.mark.parametrize(("blocks", "turns"), [("rounds", "1"), ("1", "rounds")])
def test_a_long_call_lets_other_threads_run_and_ends_at_ctrl_c(blocks, turns):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores it
    mine = tenon.load_text(f"""kernel spin(rounds: int, inout y: view<f32>[1]) launch grid({blocks}) block(1) {{
        for i in 0 .. {turns} {{ if block.x == 0 {{ y[0] += 1; }} }} }}""")
    y = np.zeros(1, np.float32)

    def interrupt():
        while y[0] == 0:
            time.sleep(0.01)
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        mine.spin(2**31 - 1, y)
    mine.spin(1, y)


def test_threads_share_an_op():
    w = normal(4, 8)
    xs = [normal(1 + i % 5, 8) for i in range(40)]
    with ThreadPoolExecutor(8) as pool:
        for x, y in zip(xs, pool.map(lambda x: tenon.ops.mul_mat(w, x), xs), strict=True):
            assert_close(y, x @ w.T)


def test_every_op_has_a_stub_with_its_parameters():
    stubs = ast.parse((Path(tenon.__file__).parent / "ops.pyi").read_text())
    declared = {
        each.name: [one.arg for one in each.args.args + each.args.kwonlyargs]
        for each in stubs.body
        if isinstance(each, ast.FunctionDef)
    }
    assert declared == {
        name: list(inspect.signature(getattr(tenon.ops, name)).parameters) for name in tenon.ops.__all__
    }
