"""Small edits of a source, of the kinds that break kernels."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from random import Random

from sources import blank
from subjects import Subject


@dataclass(frozen=True)
class Edit:
    kind: str
    file: str
    start: int
    end: int
    text: str

    def apply(self, source: str) -> str:
        return source[: self.start] + self.text + source[self.end :]

    def describe(self, source: str) -> str:
        line = source.count("\n", 0, self.start)
        return f"{self.file}:{line + 1}: {source[self.start : self.end]!r} -> {self.text!r} ({self.kind})"


def numbers(match: re.Match[str]) -> list[str]:
    value = int(match[0])
    return [str(other) for other in sorted({value + 1, value - 1, 2 * value, value // 2} - {value, -1})]


def among(*words: str) -> Callable[[re.Match[str]], list[str]]:
    return lambda match: [word for word in words if word != match[0]]


def templates(*texts: str) -> Callable[[re.Match[str]], list[str]]:
    return lambda match: [match.expand(text) for text in texts]


# One argument of a call, with up to two levels of brackets.
ARGUMENT = r"(?:[^,()]|\((?:[^()]|\([^()]*\))*\))+"
CLAUSE = r"[\w.]+(?: [-+*] [\w.]+)* (?:[<>]=?|==) [\w.]+"
PREDICATE = r"aligned|multiple_of|range|packet_rows?|whole_pieces|fits_shared|\w+_at"

# Each is a kind, what it replaces, and by what.
OPERATORS: list[tuple[str, str, Callable[[re.Match[str]], list[str]]]] = [
    ("bound", r"(?<= \.\. )[^{]+?(?= step | \{)", templates(r"\g<0> + 1", r"\g<0> - 1")),
    ("bound", r"(?<= in )[^{\n]+?(?= \.\. )", templates(r"\g<0> + 1", r"\g<0> - 1")),
    ("bound", r"(?<= step )[^{]+?(?= \{)", templates(r"(\g<0>) / 2", r"\g<0> + 1", r"2 * \g<0>")),
    ("bound", rf"\bceil_div\(({ARGUMENT}), ({ARGUMENT})\)", templates(r"((\1) / (\2))", r"(\g<0> + 1)")),
    ("guard", r"(?<=\bif )[^{]+?(?= \{)", templates("true", r"!(\g<0>)")),
    ("guard", rf"{CLAUSE} && | && {CLAUSE}", templates("")),
    ("guard", r"&&", among("||")),
    ("guard", rf"\bmin\(({ARGUMENT}), ({ARGUMENT})\)", templates(r"(\1)", r"(\2)", r"max(\1, \2)")),
    ("comparison", r"(?<= )(?:[<>]=?|==)(?= )", among("<", "<=", ">", ">=", "==", "!=")),
    ("constant", r"(?<![\w.])\d+(?![\w.])", numbers),
    (
        "synchronization",
        r"\bbarrier\(\);",
        templates("", "warp_barrier();", "if warp == 0 { barrier(); }", "if thread < T { barrier(); }"),
    ),
    (
        "synchronization",
        r"\bcluster_barrier\(\);",
        templates("", "barrier();", r"if block.x % 2 == 0 { \g<0> }", r"if warp == 0 { \g<0> }"),
    ),
    ("synchronization", r"\bwait_copies\((.*)\);", templates("", r"wait_copies(\1 + 1);", r"if lane > 0 { \g<0> }")),
    ("synchronization", r"\bcommit_copies\(\);", templates("", r"if warp == 0 { \g<0> }")),
    ("synchronization", r"\bwarp_barrier\(\);", templates("", r"if lane > 0 { \g<0> }")),
    ("hardware", r"\b(copy_bulk|prefetch)<([^>]+)>", templates(r"\1<2 * (\2)>", r"\1<(\2) + 8>", r"\1<(\2) - 8>")),
    (
        "hardware",
        rf"\b(copy_bulk<[^>]+>\((?:[^,\[]|\[[^\]]*\])+), ({ARGUMENT})",
        templates(r"\1, \2 + 1", r"\1, \2 + 8"),
    ),
    ("hardware", r"\b((?:copy_bulk|prefetch)<[^;]*)\);", templates(r"\1 + 1);", r"\1 + 8);", r"\g<0> \g<0>", "")),
    (
        "hardware",
        r"(?<!let )\b[\w\[\]]+ = wgmma\([^;]*;",
        templates(r"if warp < 3 { \g<0> }", r"if warp < 4 { \g<0> }", r"if lane > 0 { \g<0> }"),
    ),
    (
        "synchronization",
        r"\bproduce \w+ from \w+ \{ [^{}]*\}",
        templates(r"if T > 0 { \g<0> } \g<0>", r"if warp == 0 { \g<0> } \g<0>"),
    ),
    ("hardware", r"\b(?:warp_)?copy_tile\b", among("copy_tile", "warp_copy_tile")),
    ("hardware", r"\b((?:warp_)?copy_tile\([^;]*)\);", templates(r"\1 + 1);", r"\1 - 8);", r"\g<0> \g<0>", "")),
    ("hardware", r"(?<!let )\b\w+ = dot\([^;]*;", templates(r"if warp < 3 { \g<0> }", r"if lane > 0 { \g<0> }")),
    ("hardware", r"\bwarp_max\(", templates("(")),
    ("hardware", r"\b(?:await_previous|release_next)\(\);", templates("", r"if thread > 0 { \g<0> }")),
    ("index", r"\b(?:thread|lane|warp)\b", among("thread", "lane", "warp", "0")),
    ("index", r"\bblock\.[xyz]\b", among("block.x", "block.y", "0")),
    ("index", r"(?<=\w\[)([^\[\],]+), ([^\[\],]+)(?=\])", templates(r"\2, \1", r"\1, \2 + 1", r"\1 + 1, \2")),
    ("index", r"(?<=\w\[)[^\[\],]+(?=\])", templates(r"\g<0> + 1", r"\g<0> - 1", "0")),
    ("stride", r"(?<= )[-+](?= )", among("+", "-")),
    ("stride", r"(?<= )[/%](?= )", among("/", "%")),
    ("stride", r"\b\w+ \* (?=\w)", templates("", r"2 * \g<0>")),
    ("predicate", rf"\b(?:{PREDICATE})\({ARGUMENT}(?:,{ARGUMENT})*\)(?! =)", templates("true")),
    ("predicate", rf"\b(aligned|multiple_of)\(({ARGUMENT}), ({ARGUMENT})\)", templates(r"\1(\2, (\3) / 2)")),
    (
        "predicate",
        rf"\brange\(({ARGUMENT}), ({ARGUMENT}), ({ARGUMENT})\)",
        templates(r"range(\1, \2 - 1, \3)", r"range(\1, \2, \3 + 1)"),
    ),
    ("predicate", r"\barch == 90\b", templates("arch >= 90", "true")),
]


def edits_of(subject: Subject) -> Iterator[Edit]:
    for declaration in subject.reached:
        # The requests are made for the tuning, so it stays.
        text = blank(subject.texts[declaration.file], r"tune [^}]*\}")
        for kind, pattern, replace in OPERATORS:
            for match in re.compile(pattern).finditer(text, declaration.code, declaration.end):
                for replacement in replace(match):
                    yield Edit(kind, declaration.file, *match.span(), replacement)


def draw_edit(subject: Subject, random: Random) -> Edit:
    """Each kind is as likely as any other, though constants far outnumber barriers."""
    edits = list(edits_of(subject))
    kind = random.choice(sorted({edit.kind for edit in edits}))
    return random.choice([edit for edit in edits if edit.kind == kind])
