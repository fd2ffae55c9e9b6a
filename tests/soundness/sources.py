"""Reads `.tn` files just well enough to narrow a kernel to one instance, and to find the code that it reaches."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from random import Random

ROOT = Path(__file__).resolve().parents[2]
FOLDERS = ("motifs", "kernels", "tests/cases/hardware")
USE = re.compile(r'^use "(.+)";', re.MULTILINE)


@dataclass(frozen=True)
class Declaration:
    file: str
    kind: str
    name: str
    start: int
    # A named contract's predicates, or a function from its contract to the end of its body.
    code: int
    end: int


def blank(text: str, pattern: str) -> str:
    """Keeps every offset and line."""
    return re.sub(pattern, lambda match: re.sub(r".", " ", match[0]), text, flags=re.DOTALL)


@cache
def load(name: str) -> dict[str, str]:
    """A file and all that it uses, to be put side by side: there `use` finds them before the built-in ones."""
    path = next(path for folder in FOLDERS for path in (ROOT / folder).rglob(name))
    texts = {name: USE.sub(lambda use: f'use "{Path(use[1]).name}";', blank(path.read_text(), r"//[^\n]*"))}
    for used in USE.findall(texts[name]):
        texts |= load(used)
    return texts


def closing(text: str, start: int) -> int:
    """The end of the first pair of braces from `start` on."""
    depth = 0
    for brace in re.compile(r"[{}]").finditer(text, start):
        depth += 1 if brace[0] == "{" else -1
        if depth == 0:
            return brace.end()
    raise ValueError("a brace is not closed")


@cache
def declarations_of(file: str, text: str) -> list[Declaration]:
    found = []
    text = blank(text, r"\bin \{[^{}]*\}")
    for match in re.finditer(r"\b(kernel|motif|contract) (\w+)", text):
        is_contract = match[1] == "contract"
        code = re.compile("=" if is_contract else r"\bwhere\b|\blaunch\b|\{").search(text, match.end())
        assert code, f"{match[2]} has no body"
        end = text.index(";", code.end()) if is_contract else closing(text, match.end())
        found.append(Declaration(file, match[1], match[2], match.start(), code.end(), end))
    return found


def reached_from(entry: str, texts: dict[str, str], types: list[str]) -> list[Declaration]:
    """Goes by names, and leaves out the codecs of other types."""
    own = {name.removesuffix("_packed") for name in types}
    foreign = {file for file, text in texts.items() if set(re.findall(r"^codec (\w+) \{", text, re.MULTILINE)) - own}
    others = [each for file, text in texts.items() if file not in foreign for each in declarations_of(file, text)]
    reached = [each for each in others if each.name == entry]
    for declaration in reached:
        words = set(re.findall(r"\w+", texts[declaration.file][declaration.code : declaration.end]))
        reached += [each for each in others if each.name in words and each not in reached]
    return reached


def expand(members: str, library: str) -> Iterator[str]:
    for name in re.findall(r"\w+", members):
        if listed := re.search(rf"\btypes {name} = (\{{.*?\}})", library, re.DOTALL):
            yield from expand(listed[1], library)
        elif layout := re.search(rf"\blayout {name} of \w+ in (\w+)", library):
            yield from (f"{base}_{name}" for base in expand(layout[1], library))
        else:
            yield name


def narrow(file: str, kernel: str, random: Random) -> tuple[dict[str, str], dict[str, str], dict[str, int]]:
    """The texts with only this kernel, and that with one choice of types and one tuning; and those two."""
    texts = dict(load(file))
    library = "\n".join(texts.values())
    types: dict[str, str] = {}
    tuning: dict[str, int] = {}

    def choose_type(match: re.Match[str]) -> str:
        types[match[1]] = random.choice(list(expand(match[2], library)))
        return f"{match[1]} in {{{types[match[1]]}}}"

    def choose_tuning(match: re.Match[str]) -> str:
        row = random.choice(re.findall(r"\(.*?\)|\d+", match[2]))
        tuning.update(zip(re.findall(r"\w+", match[1]), map(int, re.findall(r"\d+", row)), strict=True))
        return f"tune {match[1]} in {{{row}" + "\n" * match[2].count("\n") + "}"

    for each in reversed(declarations_of(file, texts[file])):
        text = texts[file][each.start : each.end]
        if each.name == kernel:
            head, rest = text.split("(", 1)
            head = re.sub(r"(\w+) in (\w+|\{.*?\})", choose_type, head)
            text = head + "(" + re.sub(r"tune (\w+|\(.*?\)) in \{(.*?)\}", choose_tuning, rest, flags=re.DOTALL)
        elif each.kind == "kernel":
            text = "\n" * text.count("\n")
        texts[file] = texts[file][: each.start] + text + texts[file][each.end :]
    return texts, types, tuning
