"""Times PyTorch's calls as `tenon bench` times Tenon's."""

import statistics
from collections.abc import Callable

import torch

COLD_BYTES = 300 << 20
LEAST_CALLS = 64
MOST_CALLS = 4096
REPLAYS = 11
# A replay this long varies little, and three of them keep the whole run short.
LONG_REPLAY_MS = 25

Weights = tuple[torch.Tensor, ...]


def cold_copies(weights: Weights) -> list[Weights]:
    count = min(max(COLD_BYTES // sum(part.nbytes for part in weights) + 1, 2), MOST_CALLS)
    return [tuple(part.clone() for part in weights) for _ in range(count)]


def time_call(call: Callable[..., torch.Tensor], copies: list[Weights]) -> float:
    """Microseconds per call: the median replay of one graph whose calls rotate over the copies."""
    calls = max(LEAST_CALLS, len(copies))
    call(*copies[0])  # cuBLAS cannot start up inside a capture
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    graph.capture_begin()
    for index in range(calls):
        call(*copies[index % len(copies)])
    graph.capture_end()
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    times: list[float] = []
    while len(times) < REPLAYS and not (len(times) >= 3 and min(times) > LONG_REPLAY_MS):
        start.record()
        graph.replay()
        end.record()
        end.synchronize()
        times.append(start.elapsed_time(end))
    return 1000 * statistics.median(times) / calls
