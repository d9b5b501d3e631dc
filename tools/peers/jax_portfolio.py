"""One network for a whole panel of daily closes, trained on the portfolio's net Sharpe ratio, in JAX.

It walks forward from --first-year, refitting every five years on all the past, and prints the net Sharpe
ratio of the joined test years beside a long-only portfolio and 12-month momentum. All seeds train under
one vmap, and each keeps its best weights on the last 15% of its past.

    python tools/peers/jax_portfolio.py futures.csv
"""

import argparse
import json
import time
from itertools import pairwise
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pandas as pd
from jax import Array, lax, random

Tree = Any  # arrays, nested in lists, tuples and dictionaries

COMPUTE = jnp.bfloat16 if jax.default_backend() == "gpu" else jnp.float32
COST, TARGET_VOLATILITY = 2e-4, 0.15  # for each unit of weight traded; of each instrument, yearly
WINDOWS, DAYS, CHECKS, UPDATES = 8, 64, 20, 50  # a batch; validations, and the updates before each
OPTIMIZER = optax.chain(optax.clip_by_global_norm(1.0), optax.adamw(1e-3, weight_decay=0.1))


def load(path: str) -> tuple[pd.Index, np.ndarray, np.ndarray, np.ndarray]:
    """Days; features [day, instrument, 8]; the weight of a full position; the next day's return.

    Features are on each instrument's own days, and are held over its holidays.
    """
    columns, returns = {}, {}
    for symbol, rows in pd.read_csv(path, parse_dates=["date"]).groupby("symbol"):
        close = rows.set_index("date")["close"]
        returns[symbol] = close.pct_change()
        sigma = returns[symbol].ewm(span=60, min_periods=60).std()
        moves = [np.log(close).diff(days) / sigma / days**0.5 for days in (1, 21, 63, 126, 252)]
        scores = [(close - close.rolling(n).mean()) / close.rolling(n).std() for n in (21, 63, 252)]
        columns[symbol] = pd.concat(
            [*moves, *scores, sigma * 252**0.5], axis=1, ignore_index=True
        ).dropna()
    table = pd.concat(columns, axis=1, sort=True).ffill(limit=50)
    values = table.to_numpy("f4").reshape(len(table), len(columns), -1)
    live = np.isfinite(values).all(2)
    scale = np.where(live, TARGET_VOLATILITY / values[..., -1], 0) / live.sum(1, keepdims=True)
    ahead = pd.DataFrame(returns).reindex(table.index).shift(-1).fillna(0).to_numpy("f4")
    return table.index, np.nan_to_num(values[..., :-1]).clip(-5, 5), scale.astype("f4"), ahead


def net_returns(position: Array, scale: Array, ahead: Array) -> Array:
    weight = position * scale
    traded = jnp.abs(jnp.diff(weight, axis=-2))
    return ((weight * ahead)[..., 1:, :] - COST * traded).sum(-1)


def sharpe(returns: Array) -> Array:
    return returns.mean() / (returns.std() + 1e-9) * 260**0.5


def decide(params: Tree, x: Array) -> Array:
    for weight, bias in params[:-1]:
        x = jax.nn.relu(x.astype(COMPUTE) @ weight.astype(COMPUTE) + bias.astype(COMPUTE))
    return jnp.tanh(
        (x.astype(COMPUTE) @ params[-1][0].astype(COMPUTE)).astype("f4") + params[-1][1]
    )[..., 0]


def train(widths: list[int], panel: Tree, validation: Tree, days: Array, key: Array) -> Tree:
    """Trains on the first `days` of the panel. Returns the best weights and their validation score."""
    keys = random.split(key, len(widths))
    params = [
        (random.uniform(k, (a, b), "f4", -(a**-0.5), a**-0.5), jnp.zeros(b))
        for k, a, b in zip(keys, widths, widths[1:])
    ]

    def score(params: Tree, rows: Tree) -> Array:
        return sharpe(net_returns(decide(params, rows[0]), *rows[1:]))

    def update(learner: Tree, key: Array) -> Tree:
        at = random.randint(key, (WINDOWS, 1), 0, days - DAYS) + jnp.arange(DAYS)
        grads = jax.grad(lambda p: -score(p, tuple(column[at] for column in panel)))(learner[0])
        change, moments = OPTIMIZER.update(grads, learner[1], learner[0])
        return (optax.apply_updates(learner[0], change), moments), None

    def check(carry: Tree, key: Array) -> Tree:
        learner, _ = lax.scan(update, carry[0], random.split(key, UPDATES))
        new = learner[0], score(learner[0], validation)
        return (
            learner,
            jax.tree.map(lambda a, b: jnp.where(new[1] > carry[1][1], a, b), new, carry[1]),
        ), None

    start = (params, OPTIMIZER.init(params)), (params, jnp.float32(-jnp.inf))
    return lax.scan(check, start, random.split(keys[-1], CHECKS))[0][1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("panel", help="a CSV of date, symbol, close")
    parser.add_argument("--hidden", nargs="*", type=int, default=[64, 64])
    parser.add_argument("--seeds", type=int, default=32)
    parser.add_argument("--first-year", type=int, default=2000)
    args = parser.parse_args()
    dates, *columns = load(args.panel)
    panel = features, scale, ahead = tuple(jnp.asarray(column) for column in columns)
    edges = [
        *dates.searchsorted([str(y) for y in range(args.first_year, dates[-1].year, 5)]),
        len(dates),
    ]
    widths, keys = [features.shape[2], *args.hidden, 1], random.split(random.key(0), args.seeds)
    fit = jax.jit(jax.vmap(lambda *given: train(widths, *given), in_axes=(None, None, None, 0)))
    parts, seconds = [], 0.0
    for first, last in pairwise(edges):
        days = int(0.85 * first)
        given = panel, tuple(column[days : first - 1] for column in panel), jnp.int32(days), keys
        compiled = fit.lower(*given).compile()
        start = time.perf_counter()
        params, _ = jax.block_until_ready(compiled(*given))
        seconds += time.perf_counter() - start
        parts.append(jax.vmap(decide, in_axes=(0, None))(params, features[first:last]))
    positions, test = jnp.concatenate(parts, 1), slice(edges[0], None)

    def result(position: Array) -> float:
        return round(float(sharpe(net_returns(position, scale[test], ahead[test]))), 2)

    alone, mean = sorted(result(position) for position in positions), positions.mean(0)
    row = {
        "peer": "jax",
        "hidden": args.hidden,
        "seeds": args.seeds,
        "train_seconds": round(seconds, 2),
    }
    row |= {
        "update_us": round(seconds / len(parts) / CHECKS / UPDATES * 1e6),
        "ensemble": result(mean),
    }
    row |= {
        "a_day_late": result(jnp.roll(mean, 1, 0)),
        "one_seed": [alone[0], alone[len(alone) // 2], alone[-1]],
    }
    print(
        json.dumps(row | {"long": result(1.0), "momentum": result(jnp.sign(features[test, :, 4]))})
    )


if __name__ == "__main__":
    main()
