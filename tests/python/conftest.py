"""Tests run in the simulator, and those that take `device` on a GPU too. They keep a cache of their own."""

import os
import tempfile

import pytest

_cache = tempfile.TemporaryDirectory()
os.environ["TENON_CACHE_DIR"] = _cache.name
os.environ["TORCHINDUCTOR_CACHE_DIR"] = f"{_cache.name}/inductor"

LAYER_NORM = """
use "reduce.tn";

// Each row, standardized, times a gain, plus a bias.
op layer_norm<E in floats>(
    x: view<E>[T, K], gain: view<f32>[K], bias: view<f32>[K], out y: view<E>[T, K], epsilon: f32 = 1e-5)
  where K >= 1
  accuracy 1e-5
{
  for t in 0 .. T {
    var mean = 0.0;
    for k in 0 .. K { mean += cast<f32>(x[t, k]) / cast<f32>(K); }
    var variance = 0.0;
    for k in 0 .. K { variance += pow(cast<f32>(x[t, k]) - mean, 2) / cast<f32>(K); }
    for k in 0 .. K { y[t, k] = cast<E>((cast<f32>(x[t, k]) - mean) / sqrt(variance + epsilon) * gain[k] + bias[k]); }
  }
}

kernel layer_norm<E in floats>(
    x: view<E>[T, K], gain: view<f32>[K], bias: view<f32>[K], out y: view<E>[T, K], epsilon: f32)
  where K >= 1
  launch grid(T) block(32)
{
  let row = x[block.x];
  var total = 0.0;
  for k in lane .. K step 32 { total += cast<f32>(row[k]); }
  let mean = warp_sum(total) / cast<f32>(K);
  var squares = 0.0;
  for k in lane .. K step 32 { squares += (cast<f32>(row[k]) - mean) * (cast<f32>(row[k]) - mean); }
  let scale = 1.0 / sqrt(warp_sum(squares) / cast<f32>(K) + epsilon);
  for k in lane .. K step 32 { y[block.x, k] = cast<E>((cast<f32>(row[k]) - mean) * scale * gain[k] + bias[k]); }
}
"""


@pytest.fixture
def layer_norm_text():
    return LAYER_NORM


@pytest.fixture
def gpu():
    import torch

    if not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    return "cuda"


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    import torch

    torch.manual_seed(0)
    return request.getfixturevalue("gpu") if request.param == "cuda" else "cpu"
