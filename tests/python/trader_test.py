import mltrade
import numpy as np
import pytest
from markets import panel, walk


def fills_at(run, time):
    filled = run.orders[(run.orders["time"] == time) & (run.orders["filled"] != 0)]
    return [
        mltrade.Fill(order["filled"], order["price"], order.get("symbol", ""))
        for _, order in filled.iterrows()
    ]


def test_a_trader_repeats_the_backtest_across_a_restart():
    bars = walk(memory=0.3).tz_localize("UTC")
    run = mltrade.train(bars, model="linear")
    run.export("bundle")
    trader = mltrade.Trader("bundle", guards=False)
    trader.warm_up(bars[bars.index < run.equity.index[0]])
    exposures = []
    for time, equity in run.equity["equity"].items():
        exposures.append(trader.decide(bars.loc[time], equity, fills_at(run, time)).exposure)
        if len(exposures) == 100:
            state, trader = trader.save(), mltrade.Trader("bundle", guards=False)
            trader.restore(state)
    assert np.std(exposures) > 0.1
    np.testing.assert_allclose(exposures, run.equity["exposure"], atol=1e-6)
    with pytest.raises(mltrade.DataError, match="as its 'time'"):
        trader.decide(dict(bars.iloc[-1]), 1e5)
    with pytest.raises(mltrade.DataError, match="2010-01-01"):
        trader.decide(bars.iloc[0], 1e5)
    with pytest.raises(mltrade.ConfigurationError, match="needs mltrade.Trader"):
        mltrade.PortfolioTrader("bundle")


def test_a_portfolio_trader_repeats_the_backtest():
    bars = panel(memory=0.3)
    bars["time"] = bars["time"].dt.tz_localize("UTC")
    run = mltrade.train(bars, model="linear", symbols="all")
    run.export("bundle")
    trader = mltrade.PortfolioTrader("bundle", guards=False)
    trader.warm_up(bars[bars["time"] < run.equity.index[0]])
    exposures = []
    for time, equity in run.equity["equity"].items():
        closed = bars[bars["time"] == time].sort_values("symbol").to_dict("records")
        exposures += [own.exposure for own in trader.decide(closed, equity, fills_at(run, time))]
    assert np.std(exposures) > 0.01
    np.testing.assert_allclose(exposures, run.positions["exposure"], atol=1e-6)


def test_a_trader_reads_bars_as_its_run_did_or_refuses_them():
    bars = walk(memory=0.3).set_axis(["o", "h", "l", "close", "vol"], axis=1)
    bars["Adj Close"] = bars["close"] * 0.98 ** (np.arange(len(bars))[::-1] // 50)
    run = mltrade.train(bars, model="linear", options={"data.timezone": "Asia/Tokyo"})
    run.export("bundle")
    trader = mltrade.Trader("bundle", guards=False)
    trader.warm_up(bars.iloc[:-300])
    with pytest.raises(mltrade.DataError, match="adjusted close is not its close"):
        trader.decide(bars.iloc[-300], 1e5)
    with pytest.raises(mltrade.DataError, match="no 'open'"):
        trader.decide(bars.iloc[-1], 1e5)
    rows = trader.read(bars).iloc[-300:].to_dict("records")
    exposures = [
        trader.decide(row, equity, fills_at(run, row["time"])).exposure
        for row, equity in zip(rows, run.equity["equity"], strict=True)
    ]
    np.testing.assert_allclose(exposures, run.equity["exposure"], atol=1e-6)
