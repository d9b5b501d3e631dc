"""The command `mltrade`. It lies outside the package, which takes seconds to import."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    """Becomes the program that the wheel carries."""
    program = str(Path(__file__).parents[1] / "mltrade" / "mltrade")
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and so would the program
    os.execv(program, [program, *sys.argv[1:]])
