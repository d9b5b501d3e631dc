"""How often `backtest` is fooled by a forgotten shift, and how often it accuses an honest signal.

    python tools/leak_check.py [SEEDS]

It needs the package mltrade. Each usual signal is computed on random walks of 3,000 daily bars,
once as it should be and once a bar too early, for one instrument and for a panel of 20.
"""

import os
import sys
import tempfile
import warnings
from collections.abc import Callable

import mltrade
import numpy as np
import pandas as pd

BARS = 3000

Signal = Callable[[pd.DataFrame], pd.DataFrame]


def sign(frame: pd.DataFrame) -> pd.DataFrame:
    return (frame > 0).astype(float) - (frame < 0).astype(float)


def crossover(fast: int, slow: int) -> Signal:
    return lambda close: sign(close.rolling(fast).mean() - close.rolling(slow).mean())


SIGNALS: dict[str, Signal] = {
    "last return": lambda close: sign(close.diff()),
    "20-day momentum": lambda close: sign(close.diff(20)),
    "250-day momentum": lambda close: sign(close.diff(250)),
    "above the 200-day mean": crossover(1, 200),
    "5 over 20 days": crossover(5, 20),
    "20 over 100 days": crossover(20, 100),
    "50 over 200 days": crossover(50, 200),
    "MACD": lambda close: (30 * (close.ewm(span=12).mean() / close.ewm(span=26).mean() - 1)).clip(
        -1, 1
    ),
    "breakout": lambda close: (close > close.rolling(20).max().shift()).astype(float),
    "weekly momentum": lambda close: sign(close.diff(20)).iloc[::5],
}


def walks(instruments: int, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A long table of bars whose returns correlate by 0.3, and their closes side by side."""
    random = np.random.default_rng(seed)
    shape = (BARS, instruments)
    body = 0.01 * (0.55 * random.normal(size=(BARS, 1)) + 0.835 * random.normal(size=shape))
    days = pd.date_range("2010-01-01", periods=BARS, name="time")
    names = pd.Index([f"S{at}" for at in range(instruments)], name="symbol")
    logs = np.cumsum(body + random.normal(0, 0.001, shape), axis=0)
    close = pd.DataFrame(100 * np.exp(logs), days, names)
    bars = pd.concat({"open": (close * np.exp(-body)).stack(), "close": close.stack()}, axis=1)
    return bars.assign(high=1.002 * bars.max(axis=1), low=bars.min(axis=1) / 1.002), close


def judge(bars: pd.DataFrame, weights: pd.DataFrame) -> tuple[bool, bool]:
    """Whether it gets an edge, and whether look-ahead is found. Each is the first look."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_STATE_HOME"] = folder
        options = {"costs.spread_bps": 2}
        run = mltrade.backtest(bars, weights, symbols="all", options=options, out=f"{folder}/run")
    return run.verdict == "edge", not run.summary["checks"]["no_look_ahead"]


def main() -> None:
    warnings.simplefilter("ignore", mltrade.RunWarning)
    seeds = int(sys.argv[1]) if len(sys.argv) > 1 else 10
    print(f"Of {seeds} each{'':15}too early: edge, found    honest: edge, accused")
    for instruments in (1, 20):
        markets = [walks(instruments, seed) for seed in range(seeds)]
        for name, signal in SIGNALS.items():
            counts = np.sum(
                [
                    judge(bars, signal(close.shift(-1)) / instruments)
                    + judge(bars, signal(close) / instruments)
                    for bars, close in markets
                ],
                axis=0,
            )
            print(f"{instruments:3} {name:28}" + "".join(f"{count:10}" for count in counts))


main()
