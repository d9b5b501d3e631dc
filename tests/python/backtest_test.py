import re

import backtesting
import mltrade
import numpy as np
import pandas as pd
import polars as pl
import pytest
from markets import FREE, command, panel, walk


def trend(bars, days=20):
    return np.sign(bars["close"].diff(days))


def test_the_books_are_those_of_backtesting_py():
    bars = walk()
    exposure = (0.8 * np.sin(np.arange(len(bars)) / 7)).round(1)
    exposure[np.arange(len(bars)) % 3 > 0] = np.nan
    exposure[:100] = np.nan

    class Theirs(backtesting.Strategy):
        def init(self):
            pass

        def next(self):
            target = exposure[len(self.data) - 1]
            if not np.isnan(target):
                units = int(target * self.equity / self.data.Close[-1]) - self.position.size
                if units:
                    (self.buy if units > 0 else self.sell)(size=abs(units))

    theirs = backtesting.Backtest(
        bars.rename(columns=str.title), Theirs, cash=1e5, commission=5e-4, margin=0.1
    ).run()
    options = {**FREE, "costs.taker_fee_bps": 5, "instrument.lot": 1}
    ours = mltrade.backtest(bars, exposure, options=options)
    assert len(ours.orders) > 500
    np.testing.assert_allclose(
        ours.equity["equity"], theirs["_equity_curve"]["Equity"].iloc[102:], rtol=1e-9
    )


def test_each_way_to_give_exposures_has_the_same_result():
    bars = walk(800)
    signal = trend(bars)
    bars.assign(signal=signal).to_csv("bars.csv")
    expected = command("backtest", "--data", "bars.csv", "--exposure", "signal")["test"]
    closes = list(bars["close"][:64])

    def rule(now):
        closes.append(now.close)
        return np.sign(closes[-1] - closes[-21])

    plain = bars.reset_index(names="date")
    for frame, exposure in [
        (bars, signal),
        (
            bars,
            signal.iloc[np.r_[100 : len(signal), :100]]
            .tz_localize("UTC")
            .tz_convert("America/New_York"),
        ),
        (bars, rule),
        (bars.assign(signal=signal), "signal"),
        ("bars.csv", signal.to_frame("weight")),
        (plain, trend(plain)[::-1]),
        (pl.from_pandas(plain), pl.from_pandas(signal)),
    ]:
        assert mltrade.backtest(frame, exposure).summary["test"] == expected
    longs = mltrade.backtest(bars, signal > 0, start=bars.index[300])
    assert list(longs.equity["exposure"]) == list(signal[300:].clip(0))


def test_a_panel_earns_the_sum_of_its_weighted_returns():
    closes = panel().pivot(index="time", columns="symbol", values="close")
    long = panel().assign(open=lambda bars: bars.groupby("symbol")["close"].shift()).dropna()
    long = long.assign(
        high=long[["open", "high"]].max(axis=1), low=long[["open", "low"]].min(axis=1)
    )
    weights = np.sign(closes.diff(20)) * [0.5, 0.3, 0.1]
    run = mltrade.backtest(long, weights, options=FREE)
    expected = (weights.shift() * closes.pct_change()).sum(axis=1)[66:]
    np.testing.assert_allclose(run.equity["equity"].pct_change()[1:], expected, atol=1e-12)
    assert set(run.positions["symbol"]) == {"AAA", "NA", "007"}
    for again in (weights.stack(), run.positions):
        assert mltrade.backtest(long, again, options=FREE).summary["test"] == run.summary["test"]


@pytest.mark.parametrize(
    "signal",
    [
        lambda close: np.sign(close.diff()),
        lambda close: np.sign(close - close.rolling(200).mean()),
        lambda close: np.tanh(close.ewm(span=12).mean() - close.ewm(span=26).mean()),
        lambda close: np.sign(close.rolling(5).mean() - close.rolling(20).mean()),
        lambda close: (close > close.rolling(20).max().shift()).astype(float),
    ],
)
def test_a_forgotten_shift_is_found_and_the_honest_signal_is_not_accused(signal):
    bars = walk(3000)
    honest = signal(bars["close"])
    assert mltrade.backtest(bars, honest).summary["checks"]["no_look_ahead"]
    leaky = mltrade.backtest(bars, honest.shift(-1))
    assert not leaky.summary["checks"]["no_look_ahead"]
    assert leaky.verdict == "no_evidence"


def test_a_real_signal_gets_an_edge_and_each_try_is_a_look():
    bars = walk(5000, memory=0.1)
    signal = trend(bars, 1)
    run = mltrade.backtest(bars, signal, options={"costs.spread_bps": 1})
    assert (run.verdict, run.summary["looks"]) == ("edge", 1)
    assert mltrade.backtest(bars, signal / 2, prior_trials=5).summary["looks"] == 7


def test_a_strategy_that_fails_is_the_one_that_is_blamed():
    with pytest.raises(ZeroDivisionError):
        mltrade.backtest(walk(300), lambda now: 1 / 0)
    with pytest.raises(mltrade.DataError, match="gave 3 at 2010-03-06"):
        mltrade.backtest(walk(300), lambda now: 3)
    with pytest.raises(mltrade.DataError, match="a number for each row"):
        mltrade.backtest(walk(300), np.ones(299))
    with pytest.raises(mltrade.DataError, match="matches no bar"):
        mltrade.backtest(walk(300), trend(walk(300)).tz_localize("Asia/Tokyo"))


def test_the_report_has_the_monthly_returns_that_pandas_finds():
    bars = walk(700)
    run = mltrade.backtest(bars, trend(bars))
    table = run.html.split("class='months'")[1].split("</table>")[0]
    shown = [float(cell.replace("−", "-")) for cell in re.findall(r">([^<]+)</span></td>", table)]
    growth = 1 + run.equity["equity"].pct_change()[1:]
    expected = 100 * (growth.groupby(pd.Grouper(freq="MS")).prod() - 1)
    np.testing.assert_allclose(shown, expected, atol=0.0501)


def test_a_centred_window_is_found():
    bars = walk(5000)
    exposure = np.sign(bars["close"].rolling(101, center=True).mean() - bars["close"])
    assert not mltrade.backtest(bars, exposure).summary["checks"]["no_look_ahead"]


def test_exposures_that_could_belong_to_other_bars_are_refused():
    bars = walk(300)
    hourly = bars.set_axis(pd.date_range("2020-01-01", periods=300, freq="h"))
    with pytest.raises(mltrade.DataError, match="have no zone"):
        mltrade.backtest(hourly.tz_localize("Asia/Tokyo"), trend(hourly))
    newest_first = bars.reset_index(names="date")[::-1]
    with pytest.raises(mltrade.DataError, match="is not that of the bars"):
        mltrade.backtest(newest_first, pd.Series(np.ones(300)))


def test_exposures_computed_on_rows_that_start_with_the_newest_are_refused():
    bars = walk(3000)[::-1]
    leak = bars["close"] < bars["close"].rolling(500).mean()
    plain = bars.reset_index(names="date")
    for frame, exposure in [
        (bars, leak),
        (bars.sort_index(), leak),
        (bars, leak.iloc[np.r_[1, 0, 2:3000]]),
        (bars, leak.sample(frac=1, random_state=0)),
        (bars, pd.concat([part[::-1] for _, part in leak.groupby(np.arange(3000) // 30)])),
        (bars, leak.to_numpy()),
        (bars.assign(signal=leak * 1.0), "signal"),
        (plain, leak.set_axis(plain.index)),
    ]:
        with pytest.raises(mltrade.DataError, match="Sort the bars oldest first"):
            mltrade.backtest(frame, exposure)
    honest = trend(bars.sort_index())
    run = mltrade.backtest(bars, honest, start=str(honest.index[300]))
    assert list(run.equity["exposure"]) == list(honest[300:])


def test_frames_as_users_have_them_give_the_result_of_clean_ones():
    bars = walk(400)
    signal = trend(bars)
    expected = mltrade.backtest(bars, signal).summary["test"]
    ended = bars.shift(freq="D")
    for frame, exposure, options in [
        (bars.to_period("D"), signal.to_period("D"), {}),
        (bars.assign(note=[1, "two"] * 200), signal.set_axis(signal.index.astype(str)), {}),
        (pl.from_pandas(bars.reset_index(names="date")).lazy(), signal.to_numpy(), {}),
        (bars.reset_index(names="date"), signal.reset_index(drop=True).to_frame(), {}),
        (ended, trend(ended), {"data.stamp": "end"}),
    ]:
        assert mltrade.backtest(frame, exposure, options=options).summary["test"] == expected
    bars.iloc[200] = np.nan
    assert mltrade.backtest(bars, trend(bars) > 0).summary["test"]["bars"] == 399 - 64
