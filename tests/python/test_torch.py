"""Ops on PyTorch's tensors: eagerly, compiled, and in CUDA graphs."""

import pytest
import torch
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx

import tenon
import tenon.torch
from tenon.torch import Linear, custom_op_of


def assert_close(actual, expected, limit=2e-3):
    assert actual.shape == expected.shape
    assert (actual.float() - expected.float()).norm() <= limit * expected.float().norm()


@pytest.fixture(autouse=True)
def _fresh_compiler():
    torch.compiler.reset()


def test_results_are_tensors_on_the_device(device):
    w, x = torch.randn(24, 64, device=device).bfloat16(), torch.randn(3, 64, device=device)
    y = tenon.ops.mul_mat(w, x)
    assert (y.dtype, y.device) == (x.dtype, x.device)
    assert_close(y, x @ w.float().T, 5e-3)
    packed = tenon.ops.pack(w)
    assert torch.equal(tenon.ops.unpack(packed), w)
    assert_close(tenon.ops.mul_mat(packed, x, dtype=torch.float16), y, 5e-3)
    assert torch.equal(torch.ops.tenon.mul_mat(w, x), y)
    assert tenon.ops.mul_mat(w.to("meta"), x.to("meta")).shape == y.shape


def test_ops_pass_opcheck(device, layer_norm_text):
    w, x, y = (torch.randn(shape, device=device) for shape in ((8, 32), (3, 32), (3, 8)))
    packed = tenon.ops.pack(w.half())
    formatted = {"w_format": packed.format, "w_shape": packed.shape}
    q, k = torch.randn(2, 1, 2, 32, device=device), torch.randn(1, 5, 32, device=device).half()
    for op, args, kwargs in [
        (torch.ops.tenon.mul_mat, (w, x), {}),
        (torch.ops.tenon.mul_mat, (packed.data, x), formatted),
        (torch.ops.tenon.mul_mat_out, (w, x, y), {}),
        (torch.ops.tenon.mul_mat_add, (w, x, y), {}),
        (torch.ops.tenon.add_rms_norm, (x, x, None, 1e-5), {}),
        (torch.ops.tenon.top_k, (x,), {"N": 2}),
        (torch.ops.tenon.attention, (q, k, k, None, 0.2, 0, 1), {}),
        (custom_op_of(tenon.load_text(layer_norm_text).layer_norm), (x, w[0], w[1], 1e-5), {}),
    ]:
        torch.library.opcheck(op, args, kwargs)


def test_a_function_compiles_whole_and_once_for_all_token_counts(device, layer_norm_text):
    mine = tenon.load_text(layer_norm_text)
    w, gain = torch.randn(32, 32, device=device).half(), torch.randn(32, device=device)
    packed, linear = tenon.ops.pack(w), Linear(w)

    def layer(x):
        y = tenon.ops.mul_mat(packed, mine.layer_norm(x, gain, gain, epsilon=1e-5))
        tenon.ops.mul_mat_add(w, x, y)
        z = torch.empty_like(y)
        tenon.ops.mul_mat(tenon.ops.pack(w), linear(y), out=z)
        return tenon.ops.add_rms_norm(z, x, None, 1e-5)[1] + 1

    compiled = torch.compile(layer, fullgraph=True, backend="inductor" if device == "cuda" else "aot_eager")
    with torch._dynamo.config.patch(error_on_recompile=True):
        for tokens in (3, 7, 20):
            x = torch.randn(tokens, 32, device=device)
            torch._dynamo.mark_dynamic(x, 0)
            assert_close(compiled(x), layer(x), 1e-5)


def test_there_is_no_gradient_unless_the_user_gives_one():
    w, x = torch.randn(4, 8), torch.randn(2, 8, requires_grad=True)
    with pytest.raises(RuntimeError, match="no autograd formula"):
        tenon.ops.mul_mat(w, x).sum().backward()
    with pytest.raises(RuntimeError, match="has no gradient"):
        tenon.ops.mul_mat(w, x, out=torch.empty(2, 4))
    with torch.no_grad():
        assert not tenon.ops.mul_mat(w, x).requires_grad

    mine = tenon.load_text(
        "kernel twice(x: view<f32>[N], out y: view<f32>[N]) launch grid(N) block(1) { y[block.x] = 2 * x[block.x]; }"
    )
    custom_op_of(mine.twice).register_autograd(lambda context, gradient: mine.twice(gradient.contiguous()))
    mine.twice(x[0]).sum().backward()
    assert x.grad.tolist() == [[2] * 8, [0] * 8]


def test_autograd_sees_that_an_op_overwrote_what_it_saved():
    saved, leaf = torch.randn(2, 4), torch.randn(2, 4, requires_grad=True)
    product = (saved * leaf).sum()
    tenon.ops.mul_mat(torch.randn(4, 8), torch.randn(2, 8), out=saved)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        product.backward()


def test_arrays_on_two_devices_are_named(gpu):
    with pytest.raises(ValueError, match="w is on the CPU, x is on GPU 0"):
        tenon.ops.mul_mat(torch.randn(4, 8), torch.randn(2, 8, device=gpu))


def test_a_graph_holds_a_first_call_and_its_workspace(gpu):
    w = torch.randn(256, 512, device=gpu).half()
    packed, x = tenon.ops.pack(w), torch.randn(40, 512, device=gpu)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = tenon.ops.mul_mat(packed, x)
    for _ in range(2):
        x.normal_()
        graph.replay()
        assert_close(y, x @ w.float().T)


def test_an_op_runs_on_the_current_stream(gpu):
    w, x = torch.randn(64, 64, device=gpu), torch.zeros(4, 64, device=gpu)
    tenon.ops.mul_mat(w, x)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(100_000_000)
        x.fill_(1)
        assert_close(tenon.ops.mul_mat(w, x), x @ w.T)


def test_cupy_arrays_run_on_its_stream(gpu):
    cupy = pytest.importorskip("cupy")
    with cupy.cuda.Stream(non_blocking=True):
        w, x = cupy.random.randn(64, 256).astype("float16"), cupy.random.randn(40, 256, dtype="float32")
        y = tenon.ops.mul_mat(tenon.ops.pack(w), x)
        assert float(cupy.linalg.norm(y - x @ w.T.astype("float32")) / cupy.linalg.norm(y)) < 2e-3


def test_a_users_op_reaches_the_gpu_as_it_was_loaded(gpu, tmp_path, layer_norm_text):
    (tmp_path / "mine.tn").write_text(layer_norm_text)
    mine = tenon.load(tmp_path / "mine.tn")
    assert tenon.bench(mine.layer_norm, T=8, K=256, epsilon=1e-5)["us"] > 0
    (tmp_path / "mine.tn").unlink()
    x, gain = torch.randn(3, 100, device=gpu), torch.randn(100, device=gpu)
    assert_close(mine.layer_norm(x, gain, gain, 1e-5), torch.nn.functional.layer_norm(x, (100,), gain, gain))


def test_a_view_with_the_other_sign_keeps_it(device):
    w, x = torch.randn(4, 1, device=device), torch.randn(3, 1, device=device)
    negated = torch.complex(x, x).conj().imag
    assert negated.is_neg()
    assert_close(tenon.ops.mul_mat(w, negated), -x @ w.T)


@pytest.mark.filterwarnings("ignore:.*deprecated")
def test_other_tracers_see_an_op_and_forward_gradients_are_an_error():
    w, x, other = torch.randn(4, 8), torch.randn(3, 8), torch.randn(3, 8)

    def product(tokens):
        return tenon.ops.mul_mat(w, tokens)

    for traced in (make_fx(product)(x), torch.jit.trace(product, x, check_trace=False)):
        assert_close(traced(other), other @ w.T)
    with forward_ad.dual_level(), pytest.raises(RuntimeError, match="no forward-mode gradient"):
        product(forward_ad.make_dual(x, other))
    with pytest.raises(RuntimeError, match="no forward-mode gradient"):
        torch.func.jvp(product, (x,), (other,))
