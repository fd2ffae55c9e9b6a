"""Runs a table of small sources through `tenon`, and checks the diagnostic that each one gets.

usage: table.py TABLE FOLDER

A table has these lines, and comments that start with `//`:

    file NAME: TEXT     writes a file beside the rows
    with NAME: ARGS     the rows that follow are written to NAME, and run as `tenon ARGS`
    also: ARGS          they must break the same rule, or none, in `tenon ARGS` too
    in: TEXT            each of them stands in TEXT, in place of `$`
    TEXT => OUTCOME     a row

An outcome is `ok`, `refused: PREDICATE`, or `RULE: PART OF THE MESSAGE`. In a text, `@` marks the place that must be
reported, `\\n` and `\\t` are what they are in C, and `{{N: TEXT}}` repeats TEXT for `#` from 0 and `##` from 1.
"""

import json
import re
import subprocess
import sys
from pathlib import Path

EXIT_STATUSES = {"ok": 0, "usage": 2, "refused": 3}
# A source that passes a limit is refused at once. This only tells that from work that never ends.
TIMEOUT_SECONDS = 60


def expand(text: str) -> str:
    def repeat(match: re.Match[str]) -> str:
        return "".join(match[2].replace("##", str(i + 1)).replace("#", str(i)) for i in range(int(match[1])))

    return re.sub(r"\{\{(\d+): (.*?)\}\}(?!\})", repeat, text).replace("\\n", "\n").replace("\\t", "\t")


def check(path: Path, arguments: list[str], text: str, outcome: str) -> str:
    """Gives what is wrong with the row's result, or nothing."""
    path.write_text(text.replace("@", ""))
    command = ["tenon", *arguments, "--format", "json"]
    run = subprocess.run(command, cwd=path.parent, capture_output=True, text=True, timeout=TIMEOUT_SECONDS, check=False)
    rule, _, message = outcome.partition(": ")
    if run.returncode != EXIT_STATUSES.get(rule, 1):
        return f"exit status {run.returncode}: {' '.join((run.stdout + run.stderr).split())}"
    if rule == "ok":
        return ""
    found = json.loads(run.stdout)["failed" if rule == "refused" else "diagnostics"][0]
    said = found.get("message") or found["predicate"]
    before, marker, _ = text.partition("@")
    place = (before.count("\n") + 1, len(before) - before.rfind("\n"))
    if found.get("rule", "refused") != rule or message not in said:
        return f"got {found.get('rule', 'refused')}: {said}"
    if marker and (found["line"], found["column"]) != place:
        return f"reported at {found['line']}:{found['column']}, not {place[0]}:{place[1]}"
    return ""


def main(table: Path, folder: Path) -> int:
    folder.mkdir(parents=True, exist_ok=True)
    name, arguments, frame = "case.tn", "lint case.tn", "$"
    also = ""
    rows = failures = 0
    for number, line in enumerate(table.read_text().splitlines(), 1):
        head, _, rest = line.partition(": ")
        if not line or line.startswith("//"):
            continue
        if head.startswith("file "):
            (folder / head.split()[1]).write_text(expand(rest))
        elif head.startswith("with "):
            name, arguments, also = head.split()[1], rest, ""
        elif head == "also":
            also = rest
        elif head == "in":
            frame = rest
        else:
            text, outcome = line.rsplit(" => ", 1)
            source = expand(frame).replace("$", expand(text))
            problem = check(folder / name, arguments.split(), source, outcome)
            if also and not problem:
                problem = check(folder / name, also.split(), source.replace("@", ""), outcome.partition(": ")[0])
            rows += 1
            if problem:
                failures += 1
                print(f"{table}:{number}: {line}\n    {problem}")
    print(f"{rows} rows, {failures} failed")
    return 0 if rows > 0 and failures == 0 else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), Path(sys.argv[2])))
