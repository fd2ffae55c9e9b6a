"""Lints a small project, and then each edit of it with the proofs of all earlier runs in the cache.

usage: edits.py FOLDER
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

PROJECT = {
    "parts.tn": """
const LEAST = 4;
const LANES = 32;
const WIDTH = LANES;
contract packed(K) = multiple_of(K, 4);
contract whole(K) = packed(K);
codec pair {
  plane u8[2] per 2;
  const LAST = 1;
  motif last(row: view<pair>[K]) -> f32 where K >= 2 { return cast<f32>(plane(row)[LAST]); }
}
types wide = {f32};
motif inner(i: int) -> int where range(i, 0, 63) { return i + 0; }
motif place(i: int) -> int where range(i, 0, 63) { return inner(i); }
""",
    "kernels.tn": """
use "parts.tn";
kernel fill<E in wide>(x: view<E>[K], w: view<pair>[2], out y: view<f32>[32])
  where whole(K), K >= 1, aligned(x, 16)
  tune STEP in {1}
  launch grid(1) block(WIDTH)
{
  y[STEP * place(thread)] = cast<f32>(load<4>(x, 0)[0]) + pair.last(w) * 2.0;
}
""",
    "fill.yaml": """
op: fill
sources: [kernels.tn]
admits:
  - where: multiple_of(K, 8), K >= 8, aligned(x, 16)
routes:
  - {kernel: fill, when: K >= LEAST}
""",
    "heir.yaml": """
op: heir
sources: [kernels.tn]
admits:
  - where: multiple_of(K, 8), K >= 8, aligned(x, 16)
routes:
  - from: fill.yaml
""",
}

# Each is a file, what is replaced in it and by what, and a rule that must then be reported in a file.
EDITS = [
    ("parts.tn", "i + 0", "i + 1", "out-of-bounds", "kernels.tn"),
    ("parts.tn", "LANES = 32", "LANES = 16", "unwritten-output", "kernels.tn"),
    ("parts.tn", "multiple_of(K, 4)", "multiple_of(K, 2)", "out-of-bounds", "kernels.tn"),
    ("parts.tn", "multiple_of(K, 4)", "multiple_of(K, 16)", "route-gap", "fill.yaml"),
    ("parts.tn", "LAST = 1", "LAST = 2", "out-of-bounds", "parts.tn"),
    ("parts.tn", "u8[2] per 2", "u8[1] per 2", "out-of-bounds", "parts.tn"),
    ("parts.tn", "range(i, 0, 63) { return i +", "range(i, 0, 15) { return i +", "contract-mismatch", "parts.tn"),
    ("parts.tn", "wide = {f32}", "wide = {f32, pair}", "type", "kernels.tn"),
    ("kernels.tn", "STEP in {1}", "STEP in {1, 0}", "data-race", "kernels.tn"),
    ("kernels.tn", "aligned(x, 16)", "aligned(x, 8)", "misaligned", "kernels.tn"),
    ("kernels.tn", "* 2.0", "* 2u", "type", "kernels.tn"),
    ("parts.tn", "LEAST = 4", "LEAST = 16", "route-gap", "heir.yaml"),
    ("fill.yaml", "when: K >= LEAST", "when: K >= 16", "route-gap", "fill.yaml"),
    ("fill.yaml", "when: K >= LEAST", "when: K >= 16", "route-gap", "heir.yaml"),
    ("fill.yaml", "multiple_of(K, 8)", "multiple_of(K, 2)", "route-gap", "fill.yaml"),
]


def lint(folder: Path, texts: dict[str, str], *options: str) -> dict[str, Any]:
    for name, text in texts.items():
        (folder / name).write_text(text)
    command = ["tenon", "lint", *sorted(texts), "--report", "--format", "json", *options]
    environment = os.environ | {"TENON_CACHE_DIR": str(folder / "cache")}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, check=False)
    result: dict[str, Any] = json.loads(done.stdout)
    return result


def main(folder: Path) -> None:
    folder.mkdir(parents=True)
    proofs = folder / "cache/proofs"
    clean = lint(folder, PROJECT, "--no-cache")
    assert clean["diagnostics"] == [], clean["diagnostics"]
    assert not proofs.exists(), "--no-cache writes nothing"

    assert lint(folder, PROJECT) == clean
    files = sorted(proofs.iterdir())
    assert files
    assert lint(folder, PROJECT) == clean
    assert sorted(proofs.iterdir()) == files, "the second run proves nothing anew"

    for name, old, new, rule, place in EDITS:
        assert PROJECT[name].count(old) == 1, old
        edited = PROJECT | {name: PROJECT[name].replace(old, new)}
        fresh = lint(folder, edited, "--no-cache")
        found = {(each["rule"], Path(each["file"]).name) for each in fresh["diagnostics"]}
        assert (rule, place) in found, f"{new} gives {found}"
        # The second time, the cache also has what the failing run left.
        for _ in range(2):
            assert lint(folder, edited) == fresh, f"the cache changes the verdict on {new}"

    for file in proofs.iterdir():
        file.write_bytes(file.read_bytes()[:-7])
    assert lint(folder, PROJECT) == clean


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
