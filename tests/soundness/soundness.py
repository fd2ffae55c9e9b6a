"""Measures `tenon lint` against the simulator, on seeded mutants of the library.

It fails if a mutant that faults passes the lint, if a counterexample that is small enough to run does not fault, if no
request of an unchanged source runs, or if too few mutants fault or are proved. A source that the lint rejects as it
stands is judged like a mutant, and gets no mutants of its own, since they would all be caught.
"""

import argparse
import itertools
import json
import math
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from random import Random
from typing import Any

from floors import find_shortfalls
from mutations import Edit, draw_edit
from sources import ROOT
from subjects import SUBJECTS, Subject

LINT_SECONDS = 300
RUN_SECONDS = 30
# Of the product of a counterexample's dimensions, and of any stride or offset.
LARGEST_RUN = 1 << 22
# The requests of a mutant that are run to their end; refused ones do not count.
MOST_RUNS = 6
LEAST = {"faulting": 0.25, "proved and run": 0.15}

Json = dict[str, Any]


@dataclass(frozen=True)
class Mutant:
    name: str
    subject: Subject
    edit: Edit | None

    def describe(self) -> str:
        change = self.edit.describe(self.subject.texts[self.edit.file]) if self.edit else "unchanged"
        return f"{self.name}: {self.subject.entry}<{self.subject.instance}>, {change}"

    def write(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in self.subject.texts.items():
            (folder / name).write_text(self.edit.apply(text) if self.edit and self.edit.file == name else text)


@dataclass
class Outcome:
    counts: Counter[str] = field(default_factory=Counter)
    problems: list[str] = field(default_factory=list)
    timeouts: list[str] = field(default_factory=list)


def draw_mutants(names: list[str], seed: int) -> Iterator[Mutant]:
    makers, weights = zip(*(SUBJECTS[name] for name in names), strict=True)
    seen = set()
    for number in itertools.count():
        random = Random(f"{seed}/{number}")
        subject = random.choices(makers, weights)[0](random)
        edit = draw_edit(subject, random)
        if (key := (subject.entry, subject.instance, edit)) not in seen:
            seen.add(key)
            yield Mutant(str(number), subject, edit)


def call(tenon: Path, folder: Path, arguments: list[str], seconds: int) -> Json:
    command = [str(tenon), *arguments, "--format", "json"]
    try:
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=seconds, check=False)
    except subprocess.TimeoutExpired:
        return {"status": "timeout"}
    if done.returncode not in range(4) or not done.stdout:
        return {"status": "crash"}
    result: Json = json.loads(done.stdout)
    return result


def simulate(tenon: Path, folder: Path, arguments: list[str], outcome: Outcome) -> Json:
    """A run that takes too long is no failure, as a mutant may loop for ages, but it shows nothing either."""
    result = call(tenon, folder, arguments, RUN_SECONDS)
    if result["status"] == "timeout":
        outcome.timeouts.append(f"TIMEOUT: `tenon {shlex.join(arguments)}` takes over {RUN_SECONDS} s")
    if result["status"] == "crash":
        outcome.problems.append(f"`tenon {shlex.join(arguments)}` crashes")
    return result


def fault_of(result: Json) -> str:
    """The rule that a run broke. A request that only a motif inside the entry refuses is a mismatch too."""
    if result["status"] == "refused":
        entry = result["op"].split(".")[-1]
        inner = ["calls" in failure and failure.get("owner") != entry for failure in result["failed"]]
        return "contract-mismatch" if all(inner) else ""
    rule: str = result["diagnostics"][0]["rule"] if "diagnostics" in result else ""
    return "" if rule == "usage" else rule


def is_runnable(error: Json) -> bool:
    size = math.prod(max(value, 1) for name, value in error["counterexample"].items() if re.fullmatch("[A-Z]", name))
    gaps = [*error.get("strides", {}).values(), *error.get("offsets", {}).values()]
    return error["rule"] == "launch-limit" or max([size, *gaps]) <= LARGEST_RUN


def try_counterexamples(tenon: Path, folder: Path, errors: list[Json], outcome: Outcome) -> bool:
    """Whether any of them faults."""
    faults = False
    for error in errors:
        claim = f"{error['rule']} at {error['file']}:{error['line']}"
        if "reproduce" not in error:
            if error["rule"] != "unproved":
                outcome.problems.append(f"{claim} has no counterexample")
            continue
        outcome.counts["counterexamples"] += 1
        if not is_runnable(error):
            continue
        result = simulate(tenon, folder, shlex.split(error["reproduce"])[1:], outcome)
        if result["status"] == "timeout":
            continue
        outcome.counts["run"] += 1
        if fault_of(result):
            faults = True
        else:
            outcome.problems.append(f"FALSE ALARM: {claim}, but `{error['reproduce']}` gives {result['status']}")
    return faults


def find_fault(tenon: Path, folder: Path, subject: Subject, outcome: Outcome) -> str:
    for request in subject.requests:
        if outcome.counts["clean runs"] == MOST_RUNS:
            break
        arguments = ["run", subject.file, "--entry", subject.entry, *request, "--device", "sim"]
        result = simulate(tenon, folder, arguments, outcome)
        outcome.counts["clean runs"] += result["status"] == "ok"
        if rule := fault_of(result):
            return f"`tenon {shlex.join(arguments)}` gives {rule}"
    return "" if outcome.counts["clean runs"] else sweep_for_fault(tenon, folder, subject, outcome)


def sweep_for_fault(tenon: Path, folder: Path, subject: Subject, outcome: Outcome) -> str:
    """For a contract that admits none of the subject's requests: here the solver finds some."""
    arguments = ["sweep", subject.file, "--entry", subject.entry, "--cases", str(MOST_RUNS), "--device", "sim"]
    for swept in simulate(tenon, folder, arguments, outcome).get("ops", []):
        outcome.counts["clean runs"] += swept["cases"] - len(swept["failures"])
        for failure in swept["failures"]:
            # The lint says nothing of a mutant's values, nor of its op's reference.
            again = [word for word in shlex.split(failure["reproduce"])[1:] if word != "--check"]
            if rule := fault_of(simulate(tenon, folder, again, outcome)):
                return f"`tenon {shlex.join(again)}` gives {rule}"
    return ""


def examine(tenon: Path, folder: Path, mutant: Mutant) -> Outcome:
    outcome = Outcome()
    mutant.write(folder)
    linted = call(tenon, folder, ["lint", mutant.subject.file], LINT_SECONDS)
    errors = [found for found in linted.get("diagnostics", []) if found["severity"] == "error"]
    rules = {error["rule"] for error in errors}
    if "diagnostics" not in linted:
        outcome.counts["mutants"] = 1
        outcome.problems.append(f"the lint ends in a {linted['status']}")
    elif not rules & {"syntax", "type", "empty-contract"}:
        fault = find_fault(tenon, folder, mutant.subject, outcome)
        faults = try_counterexamples(tenon, folder, errors, outcome) or bool(fault)
        # For these two rules the lint promises no more than to say that it has not proved them.
        warnings = " ".join(found["message"] for found in linted["diagnostics"])
        is_left = any(fault.endswith(rule) and rule in warnings for rule in ("uninitialized", "unwritten-output"))
        facts = {
            "mutants": True,
            "faulting": faults,
            "faulting on the boundary shapes": bool(fault),
            "caught": faults and bool(errors),
            "left to the simulator": is_left and not errors,
            "rejected": bool(errors),
            "proved and run": not errors and not faults and outcome.counts["clean runs"] > 0,
            "unproved": rules == {"unproved"},
        }
        outcome.counts.update(name for name, holds in facts.items() if holds)
        if fault and not errors and not is_left:
            warned = " with a warning" if linted["diagnostics"] else ""
            outcome.problems.append(f"UNSOUND: the lint passes{warned}, but {fault}")
    if mutant.edit is None and rules & {"syntax", "type"}:
        outcome.problems.append(f"it does not compile once it is narrowed to one instance: {errors[0]['message']}")
    elif mutant.edit is None and not errors and not outcome.counts["clean runs"]:
        outcome.problems.append("no request runs")
    if not outcome.problems:
        shutil.rmtree(folder)
    return outcome


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--count", type=int, default=100, help="mutants, not counting those with type errors or empty contracts"
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--tenon", type=Path, default=ROOT / "build/bin/tenon")
    parser.add_argument("--work", type=Path, default=ROOT / "build/mutants", help="where those that fail are kept")
    options = parser.parse_args()
    if options.count < 1 or options.jobs < 1:
        parser.error("--count and --jobs must be positive")
    totals: Counter[str] = Counter()
    # All mutants share one cache, so a proof that outlives an edit shows as a wrong pass.
    cache = options.work.resolve() / "cache"
    shutil.rmtree(cache, ignore_errors=True)
    os.environ["TENON_CACHE_DIR"] = str(cache)

    def examine_all(mutants: list[Mutant]) -> list[Mutant]:
        """Gives those that the lint rejects."""
        rejected = []
        folders = [options.work / f"{options.seed}-{mutant.name}" for mutant in mutants]
        with ThreadPoolExecutor(options.jobs) as pool:
            outcomes = pool.map(examine, itertools.repeat(options.tenon.resolve()), folders, mutants)
            for mutant, folder, outcome in zip(mutants, folders, outcomes, strict=True):
                if outcome.problems:
                    totals["failed"] += 1
                    print(mutant.describe(), f"in {folder}", *outcome.problems, sep="\n    ", flush=True)
                elif outcome.counts["unproved"]:
                    print(mutant.describe(), "is unproved", flush=True)
                if outcome.timeouts:
                    totals["timeouts"] += len(outcome.timeouts)
                    print(mutant.describe(), *outcome.timeouts, sep="\n    ", flush=True)
                if outcome.counts["rejected"]:
                    rejected.append(mutant)
                if mutant.edit and outcome.counts["mutants"]:
                    totals.update(outcome.counts)
                    if totals["mutants"] % 25 == 0:
                        print(f"[{totals['mutants']}/{options.count}]", file=sys.stderr)
        return rejected

    names = list(SUBJECTS)
    for rejected in examine_all([Mutant(name, SUBJECTS[name][0](Random(options.seed)), None) for name in names]):
        print(rejected.describe(), "is rejected, and gets no mutants", flush=True)
        names.remove(rejected.name)
    if 2 * len(names) < len(SUBJECTS):
        print("the lint rejects most sources as they stand")
        return 1
    mutants = draw_mutants(names, options.seed)
    while totals["mutants"] < options.count:
        examine_all(list(itertools.islice(mutants, options.count - totals["mutants"])))

    share = totals["unproved"] / max(totals["mutants"], 1)
    print(f"mutants          {totals['mutants']}, of which the lint rejects {totals['rejected']}")
    print(f"faulting         {totals['faulting']}, {totals['faulting on the boundary shapes']} on the boundary shapes")
    print(f"caught           {totals['caught']}")
    print(f"warned of        {totals['left to the simulator']}")
    print(f"proved and run   {totals['proved and run']}")
    print(f"unproved         {totals['unproved']} ({share:.1%})")
    print(f"counterexamples  {totals['counterexamples']}, {totals['run']} small enough to run")
    print(f"timeouts         {totals['timeouts']}")
    shortfalls = find_shortfalls(totals, totals["mutants"], LEAST)
    print(f"failed           {totals['failed']}", *shortfalls, sep="\n")
    return 1 if totals["failed"] or shortfalls else 0


if __name__ == "__main__":
    sys.exit(main())
