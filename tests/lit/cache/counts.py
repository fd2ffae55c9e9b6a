"""Checks the JSON of `tenon run` on standard input.

usage: counts.py COMPILATIONS CACHE_HITS, where `some` is any number but 0
"""

import json
import sys

result = json.load(sys.stdin)
assert result["status"] == "ok", result
for key, expected in zip(["compilations", "cache_hits"], sys.argv[1:], strict=True):
    assert result[key] > 0 if expected == "some" else result[key] == int(expected), result
