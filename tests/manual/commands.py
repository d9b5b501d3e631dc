"""Runs the manual's commands and configurations, and follows its links: commands.py BIN

Trainings are cut to a few steps. The tutorial runs first, and every other page starts from a copy
of the folder that it leaves.
"""

import os
import random
import re
import shutil
import socket
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from pages import PAGES, ROOT, blocks_of

TUTORIAL = ROOT / "docs/tutorial.md"

# The last of two equal flags counts.
SHORTENED = """#!/bin/sh
case $1 in
  tests) exit ;;
  bench) shift; exec "$REAL_MLTRADE-bench" "$@" ;;
  train) set -- "$@" --steps 8 ;;
  tune) set -- "$@" --steps 8 --trials 2 ;;
  walkforward) set -- "$@" --steps 8 --folds 2 --seeds 1 ;;
esac
exec "$REAL_MLTRADE" "$@"
"""


def free_port() -> str:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return str(probe.getsockname()[1])


def script_of(page: Path) -> str:
    script = ""
    for block in blocks_of(page):
        if block.language == "sh" and re.search(
            r"(^|[ (])(mltrade|\./run) ", block.code, re.MULTILINE
        ):
            script += block.code
        elif block.language == "yaml":
            script += f"cat >block.yaml <<'END'\n{block.code}END\n"
            script += "mltrade tune block.yaml --data bars.csv --out block --force\n"
    return re.sub(r"\b(8080|9464)\b", free_port(), script)


def write_ticks(folder: Path) -> None:
    """A quote and a trade in each second."""
    folder.mkdir()
    quotes, trades = ["time,bid,bid_size,ask,ask_size"], ["time,price,size"]
    draw, cents = random.Random(0), 10_000
    for second in range(1_704_153_600, 1_704_158_600):
        cents += draw.randint(-1, 1)
        quotes.append(f"{second}.1,{cents / 100},300,{(cents + 2) / 100},300")
        trades.append(f"{second}.5,{(cents + draw.choice((0, 2))) / 100},200")
    (folder / "quotes.csv").write_text("\n".join(quotes) + "\n")
    (folder / "trades.csv").write_text("\n".join(trades) + "\n")


def furnish(folder: Path) -> None:
    """The files that the manual takes a reader to have."""
    folder.mkdir()
    walk = [str(ROOT / "tests/support/bars.py"), "2019-01-01", "2700", "12"]
    bars = subprocess.check_output(walk, text=True).splitlines()
    (folder / "bars.csv").write_text("\n".join(bars[:2312]) + "\n")
    (folder / "newer.csv").write_text("\n".join(bars[:1] + bars[2312:]) + "\n")
    (folder / "table.csv").write_text("\n".join(["time,a,b,d,e,f", *bars[1:500]]) + "\n")
    (folder / "prices").mkdir()
    for symbol, first in (("AAA", "2019-01-01"), ("BBB", "2019-01-11"), ("CCC", "2019-03-01")):
        daily = subprocess.check_output([walk[0], first, "1500", "24"], text=True)
        (folder / f"prices/{symbol}.csv").write_text(daily)
    write_ticks(folder / "ticks")
    (folder / "presets").symlink_to(ROOT / "presets")
    for name in ("mltrade", "run"):
        (folder / name).write_text(SHORTENED)
        (folder / name).chmod(0o755)


def failures_of(page: Path, folder: Path) -> list[str]:
    variables = {
        "PATH": f"{folder}:{os.environ['PATH']}",
        "REAL_MLTRADE": str(Path(sys.argv[1]).resolve() / "mltrade"),
        "XDG_STATE_HOME": str(folder / "state-home"),
        "OMP_NUM_THREADS": "1",
    }
    done = subprocess.run(
        [
            "bash",
            "-exo",
            "pipefail",
            "-c",
            "trap 'jobs -p | xargs -r kill' EXIT\n" + script_of(page),
        ],
        cwd=folder,
        env=variables,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        check=False,
    )
    return [f"{page}: exit {done.returncode}\n{done.stderr[-2000:]}"] if done.returncode else []


def anchors_of(page: Path) -> set[str]:
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page: Path) -> list[str]:
    prose = "".join(page.read_text(encoding="utf-8").split("```")[::2])
    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose)
    broken = []
    for name, anchor in links:
        target = page.parent / (name or page.name)
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            broken.append(f"{page}: nothing is at {name}#{anchor}")
    return broken


def main() -> None:
    failures = [failure for page in PAGES for failure in broken_links(page)]
    others = [page for page in PAGES if page != TUTORIAL and script_of(page)]
    with tempfile.TemporaryDirectory() as work, ThreadPoolExecutor(2) as pool:
        first = Path(work, "tutorial")
        furnish(first)
        failures += failures_of(TUTORIAL, first)
        copies = [shutil.copytree(first, Path(work, page.stem), symlinks=True) for page in others]
        for found in pool.map(failures_of, others, copies):
            failures += found
    if failures:
        sys.exit("\n".join(failures))
    print(f"the commands of {1 + len(others)} pages ran")


main()
