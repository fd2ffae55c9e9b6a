"""The manual's examples run as they stand."""

import re
from pathlib import Path


def test_the_python_page():
    names = {}
    for block in re.findall(
        r"```python\n(.*?)```", (Path(__file__).parents[2] / "docs/python.md").read_text(), re.DOTALL
    ):
        exec(block, names)
    names["test_shares"]()
    assert abs(names["y"].sum(1) - 1).max() < 1e-5
