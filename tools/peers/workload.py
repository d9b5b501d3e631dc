"""The benchmark workloads, and the market and environment that JAX runs."""

import json
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

MARKET_FEATURES, STATE = 42, 48
TRUNK, STREAM, ATOMS = 256, 128, 51
BRANCHES = (5, 3, 3)  # exposure, order type, urgency
V_MAX, GAMMA, N_STEP = 10.0, 0.99, 3
REPLAY, PER_ALPHA, PER_BETA = 1 << 20, 0.6, 0.4
LEARNING_RATE, MAX_GRAD_NORM, TARGET_TAU = 3e-4, 10.0, 0.005
GOAL_REWARD = 0.030
GAE_LAMBDA, PPO_CLIP, ENTROPY, VALUE_WEIGHT = 0.95, 0.2, 0.01, 0.5
BARS, EPISODE, REWARD_SCALE = 1 << 18, 512, 100.0
HALF_SPREAD, TAKER_FEE, MAKER_FEE, IMPACT = 2e-5, 2e-5, 5e-6, 1e-5


@dataclass(frozen=True)
class Dqn:
    """One iteration: a step in every environment, then `updates` updates."""

    envs: int
    batch: int
    updates: int

    @property
    def steps(self) -> int:
        return self.envs


@dataclass(frozen=True)
class Ppo:
    """One iteration: `horizon` steps in every environment, then the epochs."""

    envs: int
    horizon: int
    epochs: int
    minibatches: int

    @property
    def steps(self) -> int:
        return self.envs * self.horizon


WORKLOADS: dict[str, Dqn | Ppo] = {
    "dqn": Dqn(envs=8192, batch=1024, updates=8),
    "dqn-small": Dqn(envs=256, batch=256, updates=1),
    "ppo": Ppo(envs=8192, horizon=64, epochs=4, minibatches=16),
    "ppo-small": Ppo(envs=256, horizon=64, epochs=4, minibatches=16),
}


def make_market(seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Features, and each bar's log open, high, low and close over the previous close.

    Feature 0 predicts the next bar's return, so a working learner earns a positive reward.
    """
    rng = np.random.default_rng(seed)
    features = rng.standard_normal((BARS, MARKET_FEATURES))
    close = 1e-3 * (rng.standard_normal(BARS) + 0.5 * np.roll(features[:, 0], 1))
    gap = 1e-5 * rng.standard_normal(BARS)
    wick = 5e-4 * np.abs(rng.standard_normal((2, BARS)))
    high, low = np.maximum(gap, close) + wick[0], np.minimum(gap, close) - wick[1]
    return features.astype("f4"), np.stack([gap, high, low, close], 1).astype("f4")


def observe(xp: Any, features: Any, bar: Any, book: Any) -> Any:
    return xp.concatenate([features[bar], book], axis=1)


def step_env(xp: Any, bars: Any, bar: Any, book: Any, action: Any, draw: Any) -> tuple[Any, Any]:
    """Fills each order on the next bar. Returns the new books and the rewards.

    A book is exposure, log equity, drawdown, time held, last fill and episode progress.
    """
    exposure, equity, drawdown, held, _, progress = (book[:, i] for i in range(6))
    gap, high, low, close = (bars[bar + 1][:, i] for i in range(4))
    order, urgency = action[:, 1], action[:, 2]
    trade = (action[:, 0] - 2) * 0.5 - exposure
    side = xp.sign(trade)
    limit = side * (urgency - 2) * 2e-4
    through = xp.where(side > 0, low < limit, high > limit) & (draw < 0.9)
    crossing = gap + side * (HALF_SPREAD + IMPACT * (1 + urgency) * xp.sqrt(xp.abs(trade)))
    in_reach = side * crossing <= urgency * 5e-5
    filled = ((order == 0) | ((order == 1) & through) | ((order == 2) & in_reach)) * 1.0
    price = xp.where(order == 1, limit, crossing)
    fee = xp.where(order == 1, MAKER_FEE, TAKER_FEE)
    trade = trade * filled
    gain = exposure * (xp.exp(close) - 1) + trade * (xp.exp(close - price) - 1)
    change = xp.log1p(gain - fee * xp.abs(trade))
    columns = [
        exposure + trade,
        equity + change,
        xp.clip(drawdown - change, 0, None),
        xp.where(trade == 0, held + 1 / EPISODE, 0.0),
        filled,
        progress + 1 / EPISODE,
    ]
    return xp.stack(columns, axis=1), change * REWARD_SCALE


def report(
    peer: str, name: str, iterate: Callable[[], Any], per_call: int, seconds: float, runs: int = 1
) -> None:
    """Times `iterate`, which runs `per_call` iterations and gives each run's mean reward."""
    began, to_goal = time.perf_counter(), None
    first = float(np.asarray(iterate()).mean())
    iterate()
    times: list[float] = []
    last, end = first, time.perf_counter() + seconds
    while len(times) < 3 or time.perf_counter() < end:
        start = time.perf_counter()
        last = float(np.asarray(iterate()).mean())
        times.append((time.perf_counter() - start) / per_call)
        if to_goal is None and last >= GOAL_REWARD:
            to_goal = time.perf_counter() - began
    median = statistics.median(times)
    row = {
        "workload": name,
        "peer": peer,
        "runs": runs,
        "iteration_us": round(median * 1e6, 1),
        "env_steps_per_s": round(runs * WORKLOADS[name].steps / median),
        "first_reward": round(first, 4),
        "last_reward": round(last, 4),
        "seconds_to_goal": to_goal,
    }
    print(json.dumps(row), flush=True)


def report_goal(
    peer: str, name: str, iterate: Callable[[], Any], per_call: int, seconds: float
) -> None:
    """Trains until most runs have reached the goal, which settles the median."""
    end, done = time.perf_counter() + seconds, per_call
    reached = np.where(np.atleast_1d(iterate()) >= GOAL_REWARD, done, 0)
    while np.mean(reached > 0) <= 0.5 and time.perf_counter() < end:
        done += per_call
        reached = np.where((reached == 0) & (np.asarray(iterate()) >= GOAL_REWARD), done, reached)
    to_goal = [int(count) or None for count in reached]
    row = {"workload": name, "peer": peer, "iterations": done, "iterations_to_goal": to_goal}
    print(json.dumps(row), flush=True)
