#!/usr/bin/env python3
"""Checks that under TENON_BATCH_INVARIANT=1 llama-server's greedy text is the same with and without drafts.

Needs llama-server on PATH, and the plug-in in GGML_BACKEND_PATH.
"""

import argparse
import json
import random
import shutil
import sys

from server import serving

PROMPT = 200  # tokens; the answer then takes the cache's view past one of its steps


def answer_of(arguments: argparse.Namespace, drafting: list[str]) -> tuple[list[int], dict[str, float]]:
    """The tokens, and the server's timings."""
    options = ["-m", arguments.model, "-dev", "Tenon0", "-np", "1", "-c", str(PROMPT + arguments.tokens + 256)]
    prompt = random.Random(0).choices(range(300, 500), k=PROMPT)
    with serving([*options, *drafting], {"TENON_BATCH_INVARIANT": "1"}) as server:
        pieces = [json.loads(piece) for piece in server.answer(prompt, arguments.tokens)]
    return [token for piece in pieces for token in piece["tokens"]], pieces[-1]["timings"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a GGUF file")
    parser.add_argument("drafts", nargs="+", metavar="DRAFT", help="a model with its vocabulary; it may be the same")
    parser.add_argument("--tokens", type=int, default=200, help="of the answer (default: %(default)s)")
    arguments = parser.parse_args()
    if arguments.tokens < 8:
        parser.error("--tokens must be at least 8")
    if shutil.which("llama-server") is None:
        parser.error("llama-server is not on PATH")

    plain, timings = answer_of(arguments, [])
    speed = timings["predicted_per_second"]
    print(f"without drafts: {len(plain)} tokens, {len(set(plain))} distinct, {speed:.0f} a second")
    passed = len(plain) > 0
    for draft in arguments.drafts:
        tokens, timings = answer_of(arguments, ["--spec-type", "draft-simple", "-md", draft])
        drafted, accepted = timings.get("draft_n", 0), timings.get("draft_n_accepted", 0)
        verdict = "the same" if tokens == plain else "OTHER"
        print(f"{draft}: {verdict} text; {accepted} of {drafted} drafted tokens accepted")
        passed &= tokens == plain and drafted > 0
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
