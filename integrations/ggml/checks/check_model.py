#!/usr/bin/env python3
"""Checks that a model runs whole on the plug-in that GGML_BACKEND_PATH names, with the CPU backend's perplexity.

Needs llama-completion and llama-perplexity on PATH. Their exit statuses are not to be trusted, so it reads their logs.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from subprocess import DEVNULL, PIPE, STDOUT

MOST_DIFFERENCE = 0.005


def log_of(command: list[str], until: str, **variables: str) -> str:
    """Stops the program once its log matches `until`: on its own exit it may lose the last lines."""
    command = [*command, "-fit", "off", "--no-warmup", "--no-log-prefix", "--no-log-timestamps"]
    environment = os.environ | {"TENON_STRICT": "1"} | variables
    log = ""
    with subprocess.Popen(command, 0, stdin=DEVNULL, stdout=PIPE, stderr=STDOUT, env=environment) as process:
        while process.stdout and (piece := process.stdout.read(1 << 16)):
            log += piece.decode(errors="replace")
            if re.search(until, log[-len(piece) - 100 :]):
                break
        process.kill()
    return log


def check_placement(model: str, flash: str) -> bool:
    """By the scheduler's log of the graphs that llama.cpp reserves, which are those of its real batches."""
    command = ["llama-completion", "-m", model, "-dev", "Tenon0", "-c", "512", "-n", "1", "-p", "a", "-no-cnv", "-v"]
    log = log_of([*command, "-fa", flash], "system_info", GGML_SCHED_DEBUG="2")
    passed = True
    for tokens in (1, 512):
        graphs = re.split(rf"reserving a graph for ubatch with n_tokens = +{tokens},", log)
        graph = graphs[-1].split("## SPLIT #0")[1] if len(graphs) > 1 and "## SPLIT #0" in graphs[-1] else ""
        nodes = re.findall(r"^node #.*?\( *(\w+)\): +(.+?) \(.*?\) \[ *(\w+)", graph, re.MULTILINE)
        elsewhere = [f"{name} = {op}" for op, name, device in nodes if device != "Tenon"]
        print(f"{tokens} tokens: {len(nodes) - len(elsewhere)} nodes on Tenon; elsewhere: {', '.join(elsewhere[:5])}")
        passed &= len(nodes) > 1 and len(elsewhere) == 1 and nodes[0][0] == "GET_ROWS" and nodes[0][2] != "Tenon"
    if not passed:
        print(*re.findall(r"^tenon: .*(?:\n    .*)*", log, re.MULTILINE), sep="\n")
    return passed


def perplexity(arguments: argparse.Namespace, model: str, device: list[str]) -> float:
    command = ["llama-perplexity", "-m", model, "-f", arguments.text, *device]
    command += ["-c", str(arguments.context), "-b", str(arguments.context), "-t", str(arguments.threads)]
    so_far = rf"\[{arguments.chunks}\]([^,]+),"
    log = log_of(command, so_far)
    if found := re.search(so_far, log):
        return float(found[1])
    sys.exit(f"{' '.join(command)} gave no perplexity for chunk {arguments.chunks}:\n{log[-2000:]}")


def count(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text} is no whole number above 0")
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a GGUF file")
    parser.add_argument("text", help="a file with a few chunks more than are asked for")
    parser.add_argument("--context", type=count, default=512, help="tokens in a chunk (default: %(default)s)")
    parser.add_argument("--chunks", type=count, default=4, help="(default: %(default)s)")
    parser.add_argument("--batch", type=count, default=512, help="tokens in a graph of Tenon's (default: %(default)s)")
    parser.add_argument("--threads", type=count, default=os.cpu_count(), help="on the CPU (default: one for each core)")
    parser.add_argument("--flash", choices=("off", "on"), default="off", help="flash attention (default: %(default)s)")
    parser.add_argument(
        "--decoded",
        action="store_true",
        help="judge by the CPU's result on the same weights as f32, for which it does not round activations to 8 bits",
    )
    arguments = parser.parse_args()

    for path in (arguments.model, arguments.text):
        if not Path(path).is_file():
            parser.error(f"{path} is no file")
    for program in ("llama-completion", "llama-perplexity", *(["llama-quantize"] if arguments.decoded else [])):
        if shutil.which(program) is None:
            parser.error(f"{program} is not on PATH")
    is_placed = check_placement(arguments.model, arguments.flash)
    own = perplexity(
        arguments, arguments.model, ["-dev", "Tenon0", "-ub", str(arguments.batch), "-fa", arguments.flash]
    )
    # Larger batches would go to BLAS.
    on_cpu = ["-dev", "none", "-ub", "16", "-fa", "off"]
    cpu = perplexity(arguments, arguments.model, on_cpu)
    print(f"perplexity: {own} on Tenon, {cpu} on the CPU: {own / cpu - 1:+.2%}")
    if arguments.decoded:
        with tempfile.NamedTemporaryFile(suffix=".gguf") as decoded:
            command = ["llama-quantize", "--allow-requantize", arguments.model, decoded.name, "F32"]
            subprocess.run(command, capture_output=True, check=True)
            cpu = perplexity(arguments, decoded.name, on_cpu)
        print(f"{cpu} on the CPU with decoded weights: {own / cpu - 1:+.2%}")
    passed = is_placed and abs(own / cpu - 1) <= MOST_DIFFERENCE
    print("passed" if passed else "FAILED")
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
