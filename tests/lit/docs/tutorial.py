"""Follows a page as its reader would: saves its files, makes its edits, and runs its commands.

usage: tutorial.py PAGE.md FOLDER MOCK...

A block whose first line is a file's name in a comment is that file, or as a `diff` an edit of it. A `console` block
must print what it shows, where `...` stands for any text. An `sh` block needs a GPU, so it runs behind MOCK.
"""

import re
import shlex
import subprocess
import sys
from pathlib import Path


def run(command: list[str], folder: Path) -> tuple[int, str]:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    return done.returncode, done.stdout + done.stderr


def edit(path: Path, lines: list[str]) -> None:
    before, after = ("".join(line[1:] for line in lines if line[0] in marks) for marks in (" -", " +"))
    assert path.read_text().count(before) == 1, f"{path.name} lacks {before}"
    path.write_text(path.read_text().replace(before, after))


def check_console(text: str, folder: Path) -> None:
    for part in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]:
        command, _, shown = part.partition("\n")
        _, printed = run(shlex.split(command), folder)
        pattern = re.escape(shown).replace(re.escape("...\n"), ".*")
        assert re.fullmatch(pattern, printed, re.DOTALL), f"{command} printed:\n{printed}"
        print("ran", command)


def main(page: Path, folder: Path, mock: list[str]) -> None:
    for kind, text in re.findall(r"^```(\w*)\n(.*?)^```$", page.read_text(), re.DOTALL | re.MULTILINE):
        first, *rest = text.splitlines(keepends=True)
        if kind == "console":
            check_console(text, folder)
        elif kind == "sh":
            for command in text.splitlines():
                # The mock's kernels write zeros, which are right only for this input.
                zeros = ["--fill", "x=0"] if command.startswith("tenon tune") else []
                status, printed = run([*mock, *shlex.split(command), *zeros], folder)
                assert status == 0, f"{command} printed:\n{printed}"
                print("ran", command)
        elif kind == "diff":
            edit(folder / first.split()[-1], rest)
        else:
            (folder / first.split()[-1]).write_text(text)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:])
