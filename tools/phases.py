#!/usr/bin/env python3
"""Runs `mltrade train` with these arguments, and says how its time is spent from start to exit.

    tools/phases.py --model tft --set synthetic.bars=1333334

The start lasts until training is announced: it loads the libraries and the data, and screens the
features. Training includes the validations that it waits for. Scoring is all that comes after.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PROGRAM = os.environ.get("MLTRADE", Path(__file__).parent.parent / "build/bin/mltrade")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_STATE_HOME"] = folder  # this is no look of the user's
        command = [PROGRAM, "train", *sys.argv[1:], "--out", f"{folder}/run"]
        begun, start, line = time.perf_counter(), 0.0, ""
        with subprocess.Popen(
            command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
        ) as process:
            for line in process.stderr or []:
                if line.startswith("training "):
                    start = time.perf_counter() - begun
        total = time.perf_counter() - begun
        if process.returncode != 0:
            sys.exit(line)
        summary = json.loads(Path(folder, "run/summary.json").read_text(encoding="utf-8"))
    training = summary["seconds"]
    phases = {"start": start, "training": training, "scoring": total - start - training}
    shares = ", ".join(f"{name} {own:.1f} s ({own / total:.0%})" for name, own in phases.items())
    print(f"{summary['model']}, {summary['test']['bars']} test bars: {total:.1f} s; {shares}")


if __name__ == "__main__":
    main()
