#!/usr/bin/env python3
"""Runs `mltrade train`, `walkforward` or `tune`, and says how its time is spent from start to exit.

    tools/phases.py train --model tft --set synthetic.bars=1333334
    tools/phases.py tune --data bars.csv --trials 1000

The start lasts until training is announced: it loads the libraries and the data, and screens the
features. Training includes the validations that it waits for. A study trains until the last of its
trainings is recorded, and each of those screens its own features. Scoring is all that comes after.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PROGRAM = os.environ.get("MLTRADE", Path(__file__).parent.parent / "build/bin/mltrade")
ANNOUNCEMENT = re.compile(r"training |\d+ trainings of .*, up to (?P<workers>\d+) at once")


def run(arguments: list[str], folder: Path) -> tuple[re.Match[str], float]:
    """Returns the line that announced training, and the time at which it came."""
    announced, line = None, ""
    with subprocess.Popen(
        [PROGRAM, *arguments, "--out", folder],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        for line in process.stderr or []:
            if match := ANNOUNCEMENT.match(line):
                announced = match, time.time()
    if process.returncode != 0 or not announced:
        sys.exit(line)
    return announced


def main() -> None:
    if len(sys.argv) < 2 or sys.argv[1] not in ("train", "walkforward", "tune"):
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["XDG_STATE_HOME"] = scratch  # this is no look of the user's
        folder = Path(scratch, "out")
        begun = time.time()
        announcement, announced = run(sys.argv[1:], folder)
        total = time.time() - begun
        summary = json.loads((folder / "summary.json").read_text(encoding="utf-8"))
        if workers := announcement["workers"]:
            ledger = folder / "trials.jsonl"
            training = ledger.stat().st_mtime - announced
            trials = [json.loads(line) for line in ledger.read_text(encoding="utf-8").splitlines()]
            busy = sum(trial["training"]["seconds"] for trial in trials if "training" in trial)
            size = f"{len(trials)} trainings, {busy / training:.1f} of {workers} at once on average"
        else:
            training = summary["seconds"]
            size = f"{summary['test']['bars']} test bars"
    start = announced - begun
    phases = {"start": start, "training": training, "scoring": total - start - training}
    shares = ", ".join(f"{name} {own:.1f} s ({own / total:.0%})" for name, own in phases.items())
    print(f"{summary['model']}, {size}: {total:.1f} s; {shares}")


if __name__ == "__main__":
    main()
