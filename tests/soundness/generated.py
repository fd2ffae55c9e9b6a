"""Measures the lint against the simulator, on seeded programs and route files.

It fails if a program that faults is proved, if one crashes or runs out of time, or if too few fault or are proved.
"""

import argparse
import json
import select
import subprocess
import sys
from collections import Counter
from pathlib import Path

from floors import find_shortfalls
from programs import Json, draw_program
from sources import ROOT

LEAST = {"faulting": 0.2, "proved and run": 0.3}
KINDS = [
    "programs",
    "faulting",
    "caught",
    "warned of",
    "proved and run",
    "rejected without a fault",
    "timeouts",
    "failed",
]


class Judge:
    """A process of judge.cpp, which is started anew after a program that ends or stalls it."""

    def __init__(self, path: Path, seconds: float) -> None:
        self.path = path
        self.seconds = seconds
        self.process: subprocess.Popen[str] | None = None

    def ask(self, program: Json) -> Json | str:
        self.process = self.process or subprocess.Popen(
            [self.path], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        assert self.process.stdout
        print(json.dumps(program), file=self.process.stdin, flush=True)
        has_answered = bool(select.select([self.process.stdout], [], [], self.seconds)[0])
        if has_answered and (line := self.process.stdout.readline()):
            answer: Json = json.loads(line)
            return answer
        self.stop()
        return "CRASH" if has_answered else "TIMEOUT"

    def stop(self) -> None:
        if self.process:
            self.process.kill()
            self.process.communicate()
        self.process = None


def classify(answer: Json | str) -> tuple[list[str], str]:
    """The kinds that a program counts as, and what is wrong, if anything."""
    if isinstance(answer, str):
        return ["timeouts"] if answer == "TIMEOUT" else [], answer
    errors = [found for found in answer["findings"] if found["is_error"]]
    for error in errors:
        # A route that breaks the rule of stable operands is the only type error that is drawn.
        if error["rule"] in ("usage", "syntax", "type") and "as stable" not in error["message"]:
            return [], f"INVALID: {error['message']}"
    if not (fault := answer.get("fault")):
        return ["rejected without a fault"] if errors else ["proved and run"] if answer["runs"] else [], ""
    if errors:
        return ["faulting", "caught"], ""
    # For two rules the lint promises no more than to say that it has not proved them.
    if any(f"({fault['rule']})" in found["message"] for found in answer["findings"]):
        return ["faulting", "warned of"], ""
    return ["faulting"], f"UNSOUND: proved, but trial {answer.get('trial')} gives {fault['rule']} at {fault['message']}"


def keep(program: Json, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in program["files"].items():
        (folder / name).write_text(text)
    (folder / "trials.jsonl").write_text("".join(json.dumps(trial) + "\n" for trial in program["trials"]))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the seed of the first program; the others follow")
    parser.add_argument("--count", type=int, default=400)
    parser.add_argument("--seconds", type=float, default=300, help="for one program")
    parser.add_argument("--judge", type=Path, default=ROOT / "build/bin/soundness-judge")
    parser.add_argument("--work", type=Path, default=ROOT / "build/programs", help="where those that fail are kept")
    options = parser.parse_args()
    if options.count < 1 or options.seconds <= 0:
        parser.error("--count and --seconds must be positive")
    totals: Counter[str] = Counter()
    judge = Judge(options.judge.resolve(), options.seconds)
    for seed in range(options.first, options.first + options.count):
        program = draw_program(seed)
        kinds, problem = classify(judge.ask(program))
        totals.update(["programs", *kinds])
        if problem:
            totals["failed"] += 1
            keep(program, options.work / str(seed))
            print(f"{options.work / str(seed)}: {problem}", flush=True)
        if totals["programs"] % 100 == 0:
            print(f"[{totals['programs']}/{options.count}] the next seed is {seed + 1}", file=sys.stderr)
    judge.stop()
    shortfalls = find_shortfalls(totals, options.count, LEAST)
    print(*(f"{kind:26}{totals[kind]}" for kind in KINDS), *shortfalls, sep="\n")
    return 1 if totals["failed"] or shortfalls else 0


if __name__ == "__main__":
    sys.exit(main())
