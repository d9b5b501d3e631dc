#!/usr/bin/env python3
"""Times the four agent workloads beside JAX, and as `mltrade train`, and prints a Markdown table.

It needs JAX for your device, and Optax: pip install "jax[cuda13]" optax
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

PEER = Path(__file__).parent / "peers/jax_rl.py"

DQN = "model=dqn dqn.trunk=[256,256] dqn.stream_width=128 dqn.atoms=51 dqn.n_step=3"
DQN += " env.router=false dqn.noisy=true dqn.replay=proportional"
DQN += " dqn.epsilon=0 dqn.final_epsilon=0 dqn.replay_capacity=1048576 dqn.learning_rate=3e-4"
PPO = "model=ppo ppo.trunk=[256,256] ppo.horizon=64 ppo.epochs=4 ppo.minibatches=16"
PPO += " env.router=false ppo.max_kl=none ppo.learning_rate=3e-4"

# The settings that give `mltrade train` each workload's sizes.
WORKLOADS = {
    "dqn": f"{DQN} dqn.environments=8192 dqn.batch=1024 dqn.updates=8",
    "dqn-small": f"{DQN} dqn.environments=256 dqn.batch=256 dqn.updates=1",
    "ppo": f"{PPO} ppo.environments=8192",
    "ppo-small": f"{PPO} ppo.environments=256",
}


@dataclass
class Row:
    workload: str
    iteration_us: float
    steps_per_s: float
    seconds_to_goal: float | None
    train_share: float
    peer_us: float
    peer_seconds_to_goal: float | None


def json_of(*command: object) -> Any:
    words = [str(word) for word in command]
    return json.loads(subprocess.run(words, check=True, stdout=subprocess.PIPE).stdout)


def measure(workload: str, args: argparse.Namespace) -> Row:
    device = ("--device", args.device)
    bench = json_of(args.bin / "mltrade-bench", workload, *device, "--seconds", args.seconds)
    os.environ["JAX_PLATFORMS"] = "cpu" if bench["device"] == "cpu" else "cuda"
    peer = json_of(sys.executable, PEER, workload, "--seconds", args.seconds)
    rate = bench["env_steps_per_s"]
    settings = f"{WORKLOADS[workload]} validation.patience=none steps={round(rate * args.seconds)}"
    flags = [word for setting in settings.split() for word in ("--set", setting)]
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder) / "run"
        os.environ["XDG_STATE_HOME"] = folder  # this is no look of the user's
        run = json_of(args.bin / "mltrade", "train", "--json", *device, "--out", out, *flags)
    share = run["steps"] / run["seconds"] / rate
    ours = bench["iteration_us"], rate, bench["seconds_to_goal"], share
    return Row(workload, *ours, peer["iteration_us"], peer["seconds_to_goal"])


def population_line(workload: str, args: argparse.Namespace) -> str:
    """Both times are for an iteration of all the runs."""
    sizes = (workload, "--runs", args.runs, "--seconds", args.seconds)
    bench = json_of(args.bin / "mltrade-bench", *sizes, "--device", args.device)
    os.environ["JAX_PLATFORMS"] = "cpu" if bench["device"] == "cpu" else "cuda"
    ours = bench["together"]["iteration_us"]
    peer = json_of(sys.executable, PEER, *sizes)["iteration_us"]
    return f"| `{workload}` | {args.runs} | {ours:,.0f} µs | {peer:,.0f} µs | {peer / ours:.1f} |"


def table_line(row: Row) -> str:
    cells = [
        f"`{row.workload}`",
        f"{row.iteration_us:,.1f} µs",
        f"{row.peer_us:,.0f} µs",
        f"{row.peer_us / row.iteration_us:.1f}",
        f"{row.steps_per_s:,.0f}",
        f"{row.train_share:.0%}",
    ]
    for seconds in (row.seconds_to_goal, row.peer_seconds_to_goal):
        cells.append("not reached" if seconds is None else f"{seconds:.2f} s")
    return f"| {' | '.join(cells)} |"


def plot(rows: list[Row], peer: str) -> str:
    """An SVG with a pair of bars for each workload, in units of the peer's time."""
    marks = []
    for index, row in enumerate(rows):
        top = 36 + 56 * index
        marks.append(f'<text x="90" y="{top + 24}" text-anchor="end">{row.workload}</text>')
        bars = [("mltrade", row.iteration_us, "#1f6feb"), (peer, row.peer_us, "#afb8c1")]
        for y, (name, time, colour) in zip((top, top + 20), bars):
            width = 400 * time / max(row.peer_us, row.iteration_us)
            marks.append(f'<rect x="100" y="{y}" width="{width:.0f}" height="18" fill="{colour}"/>')
            marks.append(f'<text x="{106 + width:.0f}" y="{y + 14}">{name} {time:,.0f} µs</text>')
    style = f'width="640" height="{36 + 56 * len(rows)}" font-family="sans-serif" font-size="13"'
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" {style}>',
            '<rect width="100%" height="100%" fill="white"/>',
            '<text x="100" y="22" font-weight="bold">The time of an iteration</text>',
            *marks,
            "</svg>\n",
        ]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, default=Path(__file__).parent.parent / "build/bin")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--seconds", type=float, default=8, help="for each of the twelve runs")
    parser.add_argument("--plot", type=Path, help="an SVG file to write")
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=WORKLOADS)
    parser.add_argument("--runs", type=int, default=1, help="time so many runs at once instead")
    args = parser.parse_args()
    if args.runs > 1:
        print("| Workload | Runs | mltrade | JAX | Times as fast |\n|---|---|---|---|---|")
        for workload in args.workloads:
            print(population_line(workload, args), flush=True)
        return

    print(
        "| Workload | mltrade | JAX | Times as fast | Steps a second | `train` | To 0.030 | JAX to it |"
    )
    print("|---|---|---|---|---|---|---|---|")
    rows = []
    for workload in args.workloads:
        rows.append(measure(workload, args))
        print(table_line(rows[-1]), flush=True)
    if args.plot:
        args.plot.write_text(plot(rows, "JAX"), encoding="utf-8")


if __name__ == "__main__":
    main()
