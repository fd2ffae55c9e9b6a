"""Compares the TextMate grammar's words with those in the front end's sources, and tries it on some lines.

Each rule of the grammar is one `match`, in the syntax that Oniguruma and Python share.
"""

import json
import re
import sys
from pathlib import Path

ROOT = Path(sys.argv[1])
RULES = json.loads((ROOT / "editors/vscode/tenon.tmLanguage.json").read_text())["patterns"]

LINES = {
    "kernel sums<E in {f32}>(out y: view<E>[N])": "kernel=storage sums=entity E=variable in=keyword f32=support "
    "out=storage y=variable view=support E=variable N=variable",
    "launch grid(N) block(32) // if": "launch=keyword grid=keyword N=variable block=keyword 32=constant //=comment",
    "for k in 0..warp step 0x1p-4": "for=keyword k=variable in=keyword 0=constant warp=variable step=keyword "
    "0x1p-4=constant",
    "var sum = sum(b.step) - 2e-3;": "var=storage sum=variable sum=support b=variable step=variable 2e-3=constant",
    'use "for.tn"; forward(index)': 'use=keyword "for.tn"=string forward=entity index=variable',
}


def scan(line: str) -> list[tuple[str, str]]:
    """As TextMate does: the earliest match wins, and then the first rule."""
    tokens = []
    at = 0
    while matches := [(found, rule) for rule in RULES if (found := re.compile(rule["match"]).search(line, at))]:
        found, rule = min(matches, key=lambda each: each[0].start())
        tokens += [(found[int(group)], scope["name"]) for group, scope in rule.get("captures", {"0": rule}).items()]
        at = found.end()
    return tokens


def words_in(path: str, pattern: str) -> set[str]:
    parts = re.findall(pattern, (ROOT / path).read_text())
    words = {word for part in parts for word in re.findall(r'"([a-z]\w*)', part)}
    assert words, f"{pattern} no longer finds the words of {path}"
    return words


def highlighted(*scopes: str) -> set[str]:
    """The words that the rules of these scopes list first."""
    rules = [rule for rule in RULES if (rule.get("name") or rule["captures"]["1"]["name"]).startswith(scopes)]
    lists = [re.match(r"\((?:\?:)?([\w|]+)\)", rule["match"]) for rule in rules]
    return {word for found in lists if found for word in found[1].split("|")}


def main() -> None:
    keywords = words_in(
        "compiler/frontend/parser.cpp", r'\.(?:at|accept|expect)\("\w+"|(?:single|option)\("\w+"|word : \{.*?\}'
    )
    names = words_in("compiler/frontend/names.cpp", r'(?:name|text) == "\w+"|is_contained\(\{.*?\}')
    names |= words_in("compiler/frontend/expressions.cpp", r'owner\.text == "\w+"')
    names |= words_in("compiler/frontend/entry.cpp", r'head\.text != "\w+"')
    names |= words_in("contracts/element.cpp", r'\{"\w+", \d\}')
    tables = sorted((ROOT / "compiler/frontend").glob("builtins*.cpp"))
    builtins = {word for table in tables for word in words_in(str(table), r'\{"\w+[<(]')}
    for known, listed in [
        (keywords | names, highlighted("keyword", "storage", "support.type", "constant", "variable.language")),
        (builtins, highlighted("support.function")),
    ]:
        assert known == listed, f"add {sorted(known - listed)} to the grammar, and remove {sorted(listed - known)}"

    for line, expected in LINES.items():
        tokens = [f"{text.split()[0]}={scope.split('.')[0]}" for text, scope in scan(line) if "operator" not in scope]
        assert " ".join(tokens) == expected, tokens


if __name__ == "__main__":
    main()
