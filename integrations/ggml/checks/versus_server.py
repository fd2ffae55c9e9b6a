#!/usr/bin/env python3
"""Times llama-server under clients of mixed lengths: on the plug-in of GGML_BACKEND_PATH, and on the CUDA backend.

Needs llama-server on PATH. GPU 0 must be otherwise idle.
"""

import argparse
import http.client
import json
import os
import random
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path

HOST = "127.0.0.1"
PROMPTS = (32, 1024)  # the least and the most tokens
ANSWERS = (32, 512)
CONTEXT = 2048  # of each client


def answer(port: int, prompt: list[int], length: int) -> Iterator[float]:
    """When each piece arrives."""
    connection = http.client.HTTPConnection(HOST, port)
    request = {"prompt": prompt, "n_predict": length, "stream": True, "ignore_eos": True, "temperature": 0}
    try:
        connection.request("POST", "/completion", json.dumps(request))
        response = connection.getresponse()
        if response.status != http.client.OK:
            raise ConnectionError(response.read().decode())
        yield from (time.monotonic() for line in response if line.startswith(b"data:"))
    finally:
        connection.close()


def client(port: int, seed: int, end: float) -> list[list[float]]:
    draw = random.Random(seed)
    answers: list[list[float]] = []
    while time.monotonic() < end:
        answers.append([])
        prompt = draw.choices(range(300, 30000), k=draw.randint(*PROMPTS))
        for moment in answer(port, prompt, draw.randint(*ANSWERS)):
            if moment > end:
                break
            answers[-1].append(moment)
    return answers


def megabytes_of(server: subprocess.Popen[bytes]) -> tuple[int, int]:
    """On the GPU, and on the host."""
    query = ["nvidia-smi", "-i", "0", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
    resident = re.findall(r"VmRSS:\s+(\d+)", Path(f"/proc/{server.pid}/status").read_text())
    return int(subprocess.check_output(query)), int(resident[0]) >> 10


def await_first_token(server: subprocess.Popen[bytes], port: int) -> None:
    while server.poll() is None:
        try:
            list(answer(port, [300] * PROMPTS[0], 1))
            return
        except ConnectionError:
            time.sleep(0.02)
    raise ChildProcessError


def measure(arguments: argparse.Namespace, device: str, variables: dict[str, str]) -> dict[str, float]:
    with socket.create_server((HOST, 0)) as free:
        port = free.getsockname()[1]
    command = ["llama-server", "-m", arguments.model, "-dev", device, "--host", HOST, "--port", str(port)]
    # Its cache of prompts on the host would grow on either backend.
    command += ["-np", str(arguments.clients), "-c", str(CONTEXT * arguments.clients), "--cache-ram", "0"]
    start = time.monotonic()
    with (
        tempfile.TemporaryFile() as log,
        subprocess.Popen(command, env=os.environ | variables, stdout=log, stderr=log) as server,
    ):
        try:
            await_first_token(server, port)
            ready = time.monotonic()
            with ThreadPoolExecutor(arguments.clients) as pool:
                clients = [
                    pool.submit(client, port, seed, ready + arguments.seconds) for seed in range(arguments.clients)
                ]
                time.sleep(arguments.seconds / 2)
                halfway = megabytes_of(server)
            answers = [each for done in clients for each in done.result()]
            last = megabytes_of(server)
        except OSError as error:
            log.seek(0)
            sys.exit(f"{' '.join(command)} failed: {error}\n{log.read()[-2000:].decode(errors='replace')}")
        finally:
            server.kill()
    gaps = sorted(later - earlier for each in answers for earlier, later in pairwise(each))
    return {
        "seconds to the first token": ready - start,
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
    arguments = parser.parse_args()

    if arguments.clients < 1 or arguments.seconds < 5:
        parser.error("--clients must be at least 1, and --seconds at least 5")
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
