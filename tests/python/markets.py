"""Bars for the tests, and the command line to compare with."""

import json
import os
import subprocess

import numpy as np
import pandas as pd

FREE = {
    "costs": {"spread_bps": 0, "taker_fee_bps": 0, "maker_fee_bps": 0, "impact": 0},
    "orders.dead_band": 0,
}


def walk(count=2000, seed=0, memory=0.0):
    """Daily bars, each of whose returns repeats `memory` of the one before."""
    random = np.random.default_rng(seed)
    body = random.normal(0, 0.01, count)
    for at in range(1, count):
        body[at] += memory * body[at - 1]
    close = 100 * np.exp(np.cumsum(body + random.normal(0, 0.001, count)))
    open_ = close * np.exp(-body)
    wick = 1 + random.uniform(0, 0.004, (2, count))
    columns = {
        "open": open_,
        "high": np.maximum(open_, close) * wick[0],
        "low": np.minimum(open_, close) / wick[1],
        "close": close,
        "volume": random.uniform(1e8, 2e8, count),
    }
    return pd.DataFrame(columns, pd.date_range("2010-01-01", periods=count))


def panel(count=1000, symbols=("AAA", "NA", "007"), memory=0.0):
    """A long table."""
    parts = {own: walk(count, seed, memory) for seed, own in enumerate(symbols)}
    return pd.concat(parts, names=["symbol", "time"]).reset_index()


def command(*words):
    done = subprocess.run(
        [os.environ["MLTRADE"], *words, "--json"], capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)
