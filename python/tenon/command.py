"""The `tenon` command, which comes inside the package."""

import os
import signal
import sys
from pathlib import Path

PROGRAM = Path(__file__).parent / "bin" / "tenon"


def main() -> None:
    # Python ignores it, and the program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(PROGRAM, ["tenon", *sys.argv[1:]])
