"""Type stubs from the ops' declarations. `python -m tenon.stubs FILE...` prints those of your own."""

import sys

from tenon import modules, ops
from tenon.errors import Error
from tenon.op import Op


def stub_of(op: Op) -> str:
    signature = str(op.__signature__).replace("typing.", "").replace("tenon.arrays.", "")
    return f"def {op.__name__}{signature}:\n    {op.declaration.doc()!r}\n"


def main() -> None:
    try:
        module = modules.load(*sys.argv[1:]) if sys.argv[1:] else ops
    except (OSError, Error) as error:
        sys.exit(str(error))
    found = [each for each in vars(module).values() if isinstance(each, Op)]
    print("from typing import Any, Union\n\nfrom tenon import Tensor\n")
    for op in found:
        if op.declaration.is_built_in != bool(sys.argv[1:]):
            print(stub_of(op))


if __name__ == "__main__":
    main()
