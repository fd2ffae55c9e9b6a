#!/usr/bin/env python3
"""Times llama-server under clients of mixed lengths: on the plug-in of GGML_BACKEND_PATH, and on the CUDA backend.

Needs llama-server on PATH. GPU 0 must be otherwise idle.
"""

import argparse
import random
import re
import shutil
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path

from server import Server, serving

PROMPTS = (32, 1024)  # the least and the most tokens
ANSWERS = (32, 512)
CONTEXT = 2048  # of each client


def client(server: Server, seed: int, end: float) -> list[list[float]]:
    """When each piece of each answer arrived."""
    draw = random.Random(seed)
    answers: list[list[float]] = []
    while time.monotonic() < end:
        answers.append([])
        prompt = draw.choices(range(300, 30000), k=draw.randint(*PROMPTS))
        for _ in server.answer(prompt, draw.randint(*ANSWERS)):
            if (moment := time.monotonic()) > end:
                break
            answers[-1].append(moment)
    return answers


def megabytes_of(server: Server) -> tuple[int, int]:
    """On the GPU, and on the host."""
    query = ["nvidia-smi", "-i", "0", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
    resident = re.findall(r"VmRSS:\s+(\d+)", Path(f"/proc/{server.process.pid}/status").read_text())
    return int(subprocess.check_output(query)), int(resident[0]) >> 10


def measure(arguments: argparse.Namespace, device: str, variables: dict[str, str]) -> dict[str, float]:
    options = ["-m", arguments.model, "-dev", device, "-t", str(arguments.threads)]
    options += ["-np", str(arguments.clients), "-c", str(CONTEXT * arguments.clients)]
    options += ["-bs"] if arguments.backend_sampling else []
    with tempfile.TemporaryDirectory() as cache:
        variables = variables | {"TENON_CACHE_DIR": cache}
        with serving(options, variables) as server:
            cold = server.seconds_to_first_token
        with serving(options, variables) as server:
            end = time.monotonic() + arguments.seconds
            with ThreadPoolExecutor(arguments.clients) as pool:
                clients = [pool.submit(client, server, seed, end) for seed in range(arguments.clients)]
                time.sleep(arguments.seconds / 2)
                halfway = megabytes_of(server)
            answers = [each for done in clients for each in done.result()]
            last = megabytes_of(server)
    gaps = sorted(later - earlier for each in answers for earlier, later in pairwise(each))
    return {
        "seconds to the first token, with an empty cache": cold,
        "the same at the next start": server.seconds_to_first_token,
        "tokens a second": sum(map(len, answers)) / arguments.seconds,
        "ms between tokens, median": 1000 * gaps[len(gaps) // 2],
        "ms between tokens, 99th percentile": 1000 * gaps[len(gaps) * 99 // 100],
        "MiB on the GPU": last[0],
        "its growth in the second half": last[0] - halfway[0],
        "the same on the host": last[1] - halfway[1],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a GGUF file")
    parser.add_argument("cuda", help="libggml-cuda.so, of llama-server's version of ggml")
    parser.add_argument("--clients", type=int, default=16, help="(default: %(default)s)")
    parser.add_argument("--seconds", type=int, default=60, help="(default: %(default)s)")
    # The CPU only looks up embeddings, and more threads would spin on the cores that the clients need.
    parser.add_argument("--threads", type=int, default=1, help="of ggml's CPU backend (default: %(default)s)")
    parser.add_argument("--backend-sampling", action="store_true", help="sample on the GPU")
    arguments = parser.parse_args()

    if min(arguments.clients, arguments.threads) < 1 or arguments.seconds < 5:
        parser.error("--clients and --threads must be at least 1, and --seconds at least 5")
    for program in ("llama-server", "nvidia-smi"):
        if shutil.which(program) is None:
            parser.error(f"{program} is not on PATH")
    tenon = measure(arguments, "Tenon0", {})
    cuda = measure(arguments, "CUDA0", {"GGML_BACKEND_PATH": arguments.cuda})
    print("| | Tenon | ggml |\n| --- | --- | --- |")
    for name, ours in tenon.items():
        print(f"| {name} | {ours:,.1f} | {cuda[name]:,.1f} |")


if __name__ == "__main__":
    main()
