"""Checks that each link between the project's pages leads to a file, and to a heading in it.

usage: links.py ROOT
"""

import re
import sys
from pathlib import Path


def prose_of(page: Path) -> str:
    return re.sub(r"^```.*?^```$", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def anchors_of(page: Path) -> set[str]:
    headings = re.findall(r"^#+ (.*)$", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def main(root: Path) -> int:
    links = broken = 0
    for page in [*root.glob("*.md"), *root.glob("docs/*.md"), *root.glob("examples/*/*.md")]:
        for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", re.sub(r"`[^`\n]*`", "code", prose_of(page))):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            links += 1
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                broken += 1
                print(f"{page.relative_to(root)}: {link} leads nowhere")
    return 1 if broken or not links else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
