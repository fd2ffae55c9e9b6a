"""Linting, checking, sweeping and timing. Each runs the `tenon` command, and gives its report."""

import json
import os
import subprocess
import tempfile
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tenon.arrays import DTYPES, Tensor, is_from, type_name
from tenon.command import PROGRAM
from tenon.errors import DeviceError, Error, Failed, Failure, Refused
from tenon.library import Library
from tenon.modules import Module, PathLike
from tenon.op import Op

Report = dict[str, Any]


def _shown(diagnostic: Report) -> str:
    place = ":".join(str(diagnostic[key]) for key in ("file", "line", "column") if diagnostic.get(key))
    rule = f" [{diagnostic['rule']}]" if "rule" in diagnostic else ""
    lines = [f"{place}{': ' if place else ''}{diagnostic['message']}{rule}"]
    if diagnostic.get("line") and Path(diagnostic["file"]).is_file():
        text = Path(diagnostic["file"]).read_text(encoding="utf-8", errors="replace").split("\n")
        lines += [f"    {line.strip()}" for line in text[diagnostic["line"] - 1 : diagnostic["line"]]]
    if diagnostic.get("counterexample"):
        lines.append("  for " + ", ".join(f"{name} = {value}" for name, value in diagnostic["counterexample"].items()))
    lines += ["  " + _shown(note).replace("\n", "\n  ") for note in diagnostic.get("notes", [])]
    if "reproduce" in diagnostic:
        lines.append(f"  reproduce: {diagnostic['reproduce']}")
    return "\n".join(lines)


def _findings(report: Report) -> Iterator[str]:
    yield from map(_shown, report.get("diagnostics", []))
    for op in report.get("ops", []):
        yield from map(_shown, op["failures"])
    if not report.get("check", {}).get("passed", True):
        yield report["check"]["message"]
    for problem in report.get("problems", []):
        yield f"{problem.get('request', '')}: {problem['message']}"


def _error_for(message: str) -> Exception:
    """The command has one status for a malformed request and for a missing device."""
    if message.startswith("cannot use a GPU") or "NVRTC" in message:
        return DeviceError(message)
    return ValueError(message.replace("; add --set ", "; pass "))


def _run(command: str, arguments: Sequence[str]) -> Report:
    done = subprocess.run([PROGRAM, command, "--format", "json", *arguments], capture_output=True, check=False)
    if not done.stdout:
        raise Error(done.stderr.decode(errors="replace").strip() or f"tenon {command} ended with {done.returncode}")
    report: Report = json.loads(done.stdout)
    if report["status"] == "refused":
        failures = tuple(
            Failure(
                each["predicate"], each["values"], each.get("owner", ""), each["file"], each["line"], each["column"]
            )
            for each in report["failed"]
        )
        lines = (f"{each.file}:{each.line}: requires {each.predicate}, but has {each.values}" for each in failures)
        raise Refused("\n  ".join(["the request is refused", *lines]), failures)
    if done.returncode != 0:
        message = "\n".join(_findings(report)) or done.stdout.decode(errors="replace")
        raise Failed(message, report) if done.returncode == 1 else _error_for(message.removesuffix(" [usage]"))
    for finding in _findings(report):
        warnings.warn(finding, stacklevel=3)
    return report


def _paths_of(library: Library) -> list[str]:
    if changed := library.changed_files():
        warnings.warn(
            f"{changed[0]} has changed: this checks the new text, but calls may run the old until you load again",
            stacklevel=3,
        )
    return library.paths


def _target(op: Op) -> list[str]:
    if not isinstance(op, Op):
        raise TypeError(f"this takes an op, such as tenon.ops.mul_mat, not {op!r}")
    file = op.declaration.file
    arguments = ["--op", op.__name__] if op.declaration.is_built_in else [file]
    if file.lower().endswith(".tn"):
        arguments += ["--entry", op.__name__]
    arguments += [f"--use={path}" for path in _paths_of(op.library) if path != file and path.lower().endswith(".tn")]
    return arguments + ["--batch-invariant"] * op.library.batch_invariant


def _options(options: Mapping[str, Any]) -> list[str]:
    given = {name: value for name, value in options.items() if value is not None and value is not False}
    return [f"--{name}" if value is True else f"--{name}={value}" for name, value in given.items()]


def _on_host(array: Any) -> Any:
    if not is_from("torch", array):
        return array.get() if is_from("cupy", array) else np.from_dlpack(array)
    # A file cannot hold the narrow floats, and the command rounds them back.
    return (array.float() if array.is_floating_point() else array).numpy(force=True)


def _request(values: Mapping[str, Any], folder: str) -> list[str]:
    """Numbers are set, dtypes and names are types, and arrays are inputs."""
    arguments = []
    for name, value in values.items():
        if isinstance(value, Tensor):
            raise TypeError(f"name the format instead, as in {name}={value.format!r}; its values are then drawn")
        if isinstance(value, int | float | np.number):
            arguments.append(f"--set={name}={int(value) if isinstance(value, bool) else value}")
        elif hasattr(value, "__dlpack__") and not isinstance(value, type):
            np.save(Path(folder, f"{len(arguments)}.npy"), _on_host(value))
            arguments.append(f"--in={name}={Path(folder, f'{len(arguments)}.npy')}")
            arguments += [f"--type={name}={type_name(value.dtype)}"] * (type_name(value.dtype) in DTYPES)
        else:
            arguments.append(f"--type={name}={type_name(value)}")
    return arguments


def lint(*targets: Module | Op | PathLike) -> Report:
    """Proves modules, ops, files or folders safe for every shape that their contracts allow, or raises `Failed`."""
    paths = []
    for target in targets:
        if isinstance(target, Module | Op):
            paths += _paths_of(target._library if isinstance(target, Module) else target.library)
        else:
            Path(target).stat()
            paths.append(os.fspath(target))
    if not paths:
        raise ValueError("lint needs a file, or what `load` gave; the built-in ops are proved already")
    return _run("lint", ["--", *dict.fromkeys(paths)])


def check(op: Op, /, *, device: str | None = None, seed: int = 0, **request: Any) -> Report:
    """Runs one request, and raises `Failed` unless it agrees with the op's reference.

    Keywords give dimensions and scalars (`K=100`), types (`E="f16"`) and inputs (`x=array`). Other inputs are drawn.
    `device` is "cuda" or "sim"; by default the GPU if there is one.
    """
    with tempfile.TemporaryDirectory() as folder:
        return _run(
            "run", [*_target(op), "--check", *_options({"device": device, "seed": seed}), *_request(request, folder)]
        )


def sweep(op: Op, /, *, cases: int = 200, device: str | None = None, seed: int = 0, **types: Any) -> Report:
    """Runs and checks requests from the edges of the op's contracts and routes, and raises `Failed` if one is wrong."""
    chosen = [f"--type={name}={type_name(value)}" for name, value in types.items()]
    return _run("sweep", [*_target(op), *_options({"cases": cases, "device": device, "seed": seed}), *chosen])


def bench(op: Op, /, *, check: bool = False, every_tuning: bool = False, **request: Any) -> Report:
    """Times one request on the GPU. The report has `us`, and as `floor_us` the time of only reading its weights."""
    with tempfile.TemporaryDirectory() as folder:
        return _run(
            "bench",
            [*_target(op), *_options({"check": check, "every-tuning": every_tuning}), *_request(request, folder)],
        )
