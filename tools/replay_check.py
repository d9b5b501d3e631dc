"""Sends the same orders through our replay and through hftbacktest, and says how many end alike.

    pip install hftbacktest==2.4.4 pandas pyarrow
    python tools/replay_check.py FOLDER IBM --units 100

FOLDER holds quotes_l1.csv.gz (time_ms, symbol, bid, bid_size, ask, ask_size) and trades_l1.csv.gz
(time_ms, symbol, price, size). The orders are those of `mltrade calibrate`: one of each type,
urgency and side at every bar. hftbacktest runs its risk-averse queue model with partial fills.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import hftbacktest as hft
import numba
import numpy as np
import pandas as pd

PROGRAM = Path(__file__).parent.parent / "build/bin/mltrade"
TICK, LATENCY_NS, MS = 0.01, 50_000_000, 1_000_000
# hftbacktest 2.4.4 stops with an error when a trade is exactly as large as what is left of an order.
# So each order is half a share short of --units.
LOT = 0.5
UNKNOWN_DEPTH = 1e9  # behind the best price, so that an order there is last in a long queue


def read_market(folder: Path, symbol: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    quotes, trades = (pd.read_csv(folder / f"{name}_l1.csv.gz") for name in ("quotes", "trades"))
    return quotes[quotes.symbol == symbol], trades[trades.symbol == symbol]


def level_changes(old: int, new: int, size: float, side: int) -> list[tuple[int, float]]:
    """When the best price moves from `old` to `new`. `side` is 1 for the bid and -1 for the ask."""
    if side * (new - old) >= 0:
        return [*((level, UNKNOWN_DEPTH) for level in range(old, new, side)), (new, size)]
    return [*((level, 0.0) for level in range(old, new, -side)), (new, size)]


def late_reports(trades: pd.DataFrame, quotes: pd.DataFrame) -> pd.Series:
    """Trades outside the quote that no quote follows within a second."""
    times, bids, asks = (quotes[name].to_numpy() for name in ("time_ms", "bid", "ask"))
    firsts = np.searchsorted(times, trades.time_ms)
    ends = np.searchsorted(times, trades.time_ms + 1000, "right")
    late = [
        (price < bids[first - 1] - 1e-6 and not (bids[first:end] <= price + 1e-6).any())
        or (price > asks[first - 1] + 1e-6 and not (asks[first:end] >= price - 1e-6).any())
        for price, first, end in zip(trades.price, firsts, ends)
    ]
    return pd.Series(late, trades.index)


def lacks_quote(arrival_ms: pd.Series, quotes: pd.DataFrame, trades: pd.DataFrame) -> np.ndarray:
    """Whether the last quote was invalid, too old, or overtaken by a trade."""
    times, bids, asks = (quotes[name].to_numpy() for name in ("time_ms", "bid", "ask"))
    under = np.searchsorted(times, trades.time_ms) - 1
    is_outside = (trades.price < bids[under] - 1e-6) | (trades.price > asks[under] + 1e-6)
    overtaken_at = np.full(len(times), np.inf)
    np.minimum.at(overtaken_at, under[is_outside], trades.time_ms[is_outside])
    met = np.searchsorted(times, arrival_ms, "right") - 1
    is_valid = (bids[met] > 0) & (bids[met] < asks[met])
    is_old = (arrival_ms - times[met] > 600_000) | (overtaken_at[met] <= arrival_ms)
    return np.asarray(~is_valid | is_old)


def feed_of(quotes: pd.DataFrame, trades: pd.DataFrame) -> np.ndarray:
    """hftbacktest's events. It needs a trade's side, which is taken from the middle of the quote."""
    flags = hft.EXCH_EVENT | hft.LOCAL_EVENT
    side_flag = {1: hft.BUY_EVENT, -1: hft.SELL_EVENT}
    rows: Any = pd.concat([trades, quotes]).sort_values("time_ms", kind="stable")
    best = {1: round(quotes.bid.min() / TICK) - 100, -1: round(quotes.ask.max() / TICK) + 100}
    shown, events = {1: 0.0, -1: 0.0}, []
    for row in rows.itertuples():
        at = row.time_ms * MS
        if row.price > 0:
            ticks = row.price / TICK
            side = np.sign(round(2 * ticks) - best[1] - best[-1])
            if side != 0 and abs(ticks - round(ticks)) < 1e-3:
                kind = flags | hft.TRADE_EVENT | side_flag[side]
                events.append((kind, at, at, row.price, row.size, 0, 0, 0))
            continue
        new = {1: (round(row.bid / TICK), row.bid_size), -1: (round(row.ask / TICK), row.ask_size)}
        for side in (-1, 1) if new[1][0] > best[1] else (1, -1):  # the book never crosses
            if new[side] == (best[side], shown[side]):
                continue
            kind = flags | hft.DEPTH_EVENT | side_flag[side]
            changes = level_changes(best[side], *new[side], side)
            events += [(kind, at, at, level * TICK, size, 0, 0, 0) for level, size in changes]
            best[side], shown[side] = new[side]
    return np.array(events, hft.event_dtype)


def trade(market: Any, orders: np.ndarray, times: np.ndarray, length: int) -> np.ndarray:
    """`orders` has the units, the price, the type and the time in force. Gives the units filled."""
    filled = np.zeros(len(orders))
    market.elapse(1)
    first = 0
    while first < len(orders):
        end = np.searchsorted(times, times[first], "right")
        market.elapse(times[first] - market.current_timestamp)
        for at in range(first, end):
            units, price, kind, in_force = orders[at]
            if units > 0:
                market.submit_buy_order(0, at, price, units, int(in_force), int(kind), False)
            else:
                market.submit_sell_order(0, at, price, -units, int(in_force), int(kind), False)
        assert market.elapse(length - 1) <= 1  # 1 is the end of the data
        for at in range(first, end):  # what fills after this moment does not count
            order, units = market.orders(0).get(at), orders[at, 0]
            filled[at] = units - np.sign(units) * order.leaves_qty
            if order.cancellable:
                market.cancel(0, at, False)
        market.clear_inactive_orders(0)
        first = end
    return filled


compiled_trade = numba.njit(trade)


def peer_fills(feed: np.ndarray | list[str], sent: pd.DataFrame, length_ns: int) -> np.ndarray:
    side = np.sign(sent.units)
    columns = [
        sent.units,
        side * np.floor(side * sent.limit / TICK + 1e-3) * TICK,
        np.where(sent.type == "market", hft.MARKET, hft.LIMIT),
        np.where(sent.type == "limit", hft.GTC, hft.order.IOC),
    ]
    asset = (
        hft.BacktestAsset()
        .data(feed)
        .linear_asset(1.0)
        .constant_order_latency(LATENCY_NS, 0)
        .risk_adverse_queue_model()
        .partial_fill_exchange()
        .trading_value_fee_model(0.0, 0.0)
        .tick_size(TICK)
        .lot_size(LOT)
    )
    market = hft.HashMapMarketDepthBacktest([asset])
    filled = compiled_trade(
        market, np.stack(columns, 1).astype(float), sent.start.to_numpy(), length_ns
    )
    market.close()
    return np.asarray(filled)


def calibrate(args: argparse.Namespace, *more: object) -> Any:
    command = [PROGRAM, "calibrate", args.folder, "--symbol", args.symbol]
    command += ["--units", args.units - LOT, "--set", f"instrument.lot={LOT}"]
    command += ["--set", f"data.interval={args.seconds}s", "--set", "costs.impact=0", "--json"]
    words = [str(word) for word in (*command, *more)]
    return json.loads(subprocess.run(words, check=True, capture_output=True).stdout)


def compare_speed(args: argparse.Namespace, feed: np.ndarray, sent: pd.DataFrame, at: Path) -> None:
    """On one core, the best of five, with six limit orders in each bar."""
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    frames = dict(zip(("quotes", "trades"), read_market(args.folder, args.symbol)))
    rows = sum(len(frame) for frame in frames.values())
    for ending in ("csv.gz", "csv", "parquet", "feather"):
        flags: list[object] = []
        for name, frame in frames.items():
            file = at / f"{name}.{ending}"
            getattr(frame.set_index("time_ms"), f"to_{ending.split('.')[0]}")(file)
            flags += [f"--{name}", file]
        seconds = min(calibrate(args, *flags)["replay_seconds"] for _ in range(5))
        print(f"mltrade from {ending}: {rows / seconds / 1e6:.1f} million rows a second")
    np.savez_compressed(at / "feed.npz", data=feed)
    resting = sent[sent.type == "limit"]
    for name, source in (("npz", [str(at / "feed.npz")]), ("memory", feed)):
        times = []
        for _ in range(5):
            start = time.perf_counter()
            peer_fills(source, resting, args.seconds * 10**9)
            times.append(time.perf_counter() - start)
        rates = rows / min(times) / 1e6, len(feed) / min(times) / 1e6
        print(f"hftbacktest from {name}: {rates[0]:.1f} million rows, {rates[1]:.1f} of its events")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("symbol")
    parser.add_argument("--units", type=int, default=100)
    parser.add_argument("--seconds", type=int, default=10, help="the length of a bar")
    parser.add_argument("--speed", action="store_true", help="also time both")
    args = parser.parse_args()

    every_quote, trades = read_market(args.folder, args.symbol)
    quotes = every_quote[(every_quote.bid > 0) & (every_quote.bid < every_quote.ask)]
    with tempfile.TemporaryDirectory() as folder:
        calibrate(args, "--orders", Path(folder, "orders.csv"))
        sent = pd.read_csv(Path(folder, "orders.csv"), parse_dates=["time"])
        sent["start"] = sent.time.dt.as_unit("ns").astype("int64")
        feed = feed_of(quotes, trades)
        sent["peer"] = peer_fills(feed, sent, args.seconds * 10**9)
        without_late = feed_of(quotes, trades[~late_reports(trades, quotes)])
        sent["peer_without_late"] = peer_fills(without_late, sent, args.seconds * 10**9)
        if args.speed:
            compare_speed(args, feed, sent, Path(folder))

    arrival = (sent.start + LATENCY_NS) // MS
    ours, peer = sent.quotes_filled.abs(), sent.peer_without_late.abs()
    causes: dict[str, Any] = {
        "alike": sent.quotes_filled == sent.peer,
        "a trade that was reported late": ours == peer,
        "it met no valid quote, and waited": lacks_quote(arrival, every_quote, trades),
        "a small trade filled all of it there": (sent.type == "limit") & (ours > 0) & (ours < peer),
    }
    sent["outcome"] = np.select(list(causes.values()), list(causes), "other")
    print(pd.crosstab(sent.outcome, sent.type, margins=True).to_string())
    print((sent.outcome == "alike").groupby(sent.type).mean().map("{:.2%} alike".format))


if __name__ == "__main__":
    main()
