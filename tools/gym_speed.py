"""Steps a second of our Gymnasium environments and of Gym-Trading-Env, on one core.

    pip install gym-trading-env && python tools/gym_speed.py

All trade the same 100,000 bars with random actions, five exposures, fees and episodes of 512 steps.
Ours show 48 numbers. Gym-Trading-Env shows 5, as in its own tutorial, and runs without its prints.
"""

import os
import statistics
import time
from typing import Any

os.environ["OMP_NUM_THREADS"] = "1"
os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})

import gymnasium
import mltrade
import numpy as np
import pandas as pd
from gym_trading_env.environments import TradingEnv


def random_bars(count: int = 100_000) -> pd.DataFrame:
    random = np.random.default_rng(0)
    close = 100 * np.exp(np.cumsum(random.normal(0, 0.002, count)))
    open_ = close * np.exp(random.normal(0, 0.002, count))
    high, low = 1.001 * np.maximum(open_, close), np.minimum(open_, close) / 1.001
    columns = {"open": open_, "high": high, "low": low, "close": close, "volume": 1e6}
    return pd.DataFrame(columns, pd.date_range("2015-01-01", periods=count, freq="h"))


def peer(bars: pd.DataFrame) -> Any:
    ratios = {f"feature_{name}": bars[name] / bars["close"] for name in ("open", "high", "low")}
    return TradingEnv(
        bars.assign(**ratios),
        positions=[-1, -0.5, 0, 0.5, 1],
        trading_fees=2e-4,
        max_episode_duration=512,
        verbose=0,
    )


def steps_per_second(env: Any) -> float:
    """The median of five runs of 2,048 calls."""
    count = getattr(env, "num_envs", None)
    actions = np.random.default_rng(0).integers(5, size=(2048, count) if count else 2048)
    env.reset(seed=0)
    rates = []
    for _ in range(5):
        start = time.perf_counter()
        for action in actions:
            _, _, terminated, truncated, _ = env.step(action)
            if count is None and (terminated or truncated):
                env.reset()
        rates.append(actions.size / (time.perf_counter() - start))
    return statistics.median(rates)


def main() -> None:
    bars = random_bars()
    envs = {
        "Gym-Trading-Env": peer(bars),
        "Gym-Trading-Env, 8 in a SyncVectorEnv": gymnasium.vector.SyncVectorEnv(
            8 * [lambda: peer(bars)]
        ),
        "MarketEnv": mltrade.gym.MarketEnv(bars),
        **{
            f"MarketVectorEnv of {n}": mltrade.gym.MarketVectorEnv(bars, n) for n in (64, 256, 1024)
        },
    }
    rates = {name: steps_per_second(env) for name, env in envs.items()}
    fastest_peer = max(rate for name, rate in rates.items() if name.startswith("Gym"))
    for name, rate in rates.items():
        print(f"{name:40}{rate:14,.0f}{rate / fastest_peer:8.1f}x")


main()
