"""Checks that sources get exactly the verdicts of their `expect:` comments, and that each counterexample shows.

usage: verdicts.py FOLDER          each source and route file of the folder
       verdicts.py PAGE.md FOLDER  each `diff` block of the page, before its change and after it, written to the folder
"""

import bisect
import json
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

WARNINGS = {"dead-route"}
ONLY_TESTED = ("unproved", "warning")
NO_COUNTEREXAMPLE = {"deadlock", "syntax", "type", "empty-contract", "dead-route", "unproved"}


def run(command: str, folder: Path) -> tuple[int, dict[str, Any]]:
    done = subprocess.run(f"{command} --format json", shell=True, cwd=folder, capture_output=True, check=False)
    return done.returncode, json.loads(done.stdout)


def shows(found: dict[str, Any], lines: set[int], folder: Path) -> bool:
    _, result = run(found["reproduce"], folder)
    if result["status"] == "refused":
        calls = {call["line"] for failure in result["failed"] for call in failure.get("calls", [])}
        return found["rule"] == "route-gap" or (found["rule"] == "contract-mismatch" and found["line"] in calls)
    return result["status"] == "fault" and any(
        fault["rule"] == found["rule"] and fault["line"] in lines for fault in result["diagnostics"]
    )


def problems_of(path: Path) -> Iterator[str]:
    lines = enumerate(path.read_text().splitlines(), 1)
    expected = {number: mark[1] for number, line in lines if (mark := re.search(r"expect: ([a-z-]+)", line))}
    status, result = run(f"tenon lint {path.name}", path.parent)
    if status != (1 if set(expected.values()) - WARNINGS else 0):
        yield f"the exit status is {status}"
    # That a rule is only tested is no verdict.
    verdicts = [found for found in result["diagnostics"] if (found["rule"], found["severity"]) != ONLY_TESTED]
    # A race has a mark on both of its accesses, and is reported at one.
    starts = [number for number, line in enumerate(path.read_text().splitlines(), 1) if line.startswith("kernel")]
    if len(verdicts) != len({(bisect.bisect(starts, number), rule) for number, rule in expected.items()}):
        yield f"{len(verdicts)} diagnostics"
    for found in verdicts:
        if expected.get(found["line"]) != found["rule"]:
            yield f"line {found['line']}: unexpected {found['rule']}: {found['message']}"
        elif found["rule"] in NO_COUNTEREXAMPLE:
            continue
        elif "counterexample" not in found:
            yield f"{found['rule']} has no counterexample"
        elif not shows(found, set(expected), path.parent):
            yield f"`{found['reproduce']}` does not show {found['rule']}"


def extract(page: Path, folder: Path) -> Iterator[Path]:
    """A block whose first line is a file's name in a comment is written as that, for the other blocks to use."""
    folder.mkdir(parents=True, exist_ok=True)
    text = page.read_text()
    for name, body in re.findall(r"```\n// (\S+\.tn)\n(.*?)```", text, re.DOTALL):
        (folder / name).write_text(body)
        yield folder / name
    for rule, block in re.findall(r"^### `([a-z-]+)`\n.*?```diff\n(.*?)```", text, re.DOTALL | re.MULTILINE):
        assert f"expect: {rule}" in block, f"the example of {rule} does not expect it"
        for name, dropped in ((rule, "+"), (f"{rule}-fixed", "-")):
            body = "".join(line[1:] + "\n" for line in block.splitlines() if not line.startswith(dropped))
            path = folder / (name + (".yaml" if body.startswith("op:") else ".tn"))
            path.write_text(body if dropped == "+" else body.replace("expect:", ""))
            yield path


def main(source: Path, *rest: Path) -> int:
    paths = list(extract(source, rest[0])) if rest else sorted(source.iterdir())
    problems = [f"{path.name}: {problem}" for path in paths for problem in problems_of(path)]
    print(*problems, f"{len(paths)} files, {len(problems)} problems", sep="\n")
    return 0 if paths and not problems else 1


if __name__ == "__main__":
    sys.exit(main(*map(Path, sys.argv[1:])))
