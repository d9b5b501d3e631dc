"""Quotes in frames, and in DBN files that Databento's own library has written."""

import databento_dbn as dbn
import mltrade
import numpy as np
import pandas as pd
import pytest

OPTIONS = {"data.interval": "10s", "backtest": {"order": "limit", "urgency": "aggressive"}}


def market(seconds=5000):
    """Each second has a trade at one of the quotes, and then the next quote."""
    random = np.random.default_rng(0)
    bid = 10_000 + np.cumsum(random.integers(-1, 2, seconds))
    time = pd.date_range("2024-01-02", periods=seconds, freq="s", tz="UTC", unit="ns")
    sizes = 100 * random.integers(1, 6, (3, seconds))
    sides = {"bid": bid / 100, "ask": (bid + 4) / 100, "bid_size": sizes[0], "ask_size": sizes[1]}
    price = (bid + 4 * random.integers(0, 2, seconds)) / 100
    trades = pd.DataFrame({"price": price, "size": sizes[2]}, time + pd.Timedelta("500ms"))
    return pd.DataFrame(sides, time), trades


def write_dbn(file, schema, quotes, trades):
    is_consolidated = schema in ("cmbp-1", "cbbo-1s")
    pair = dbn.ConsolidatedBidAskPair if is_consolidated else dbn.BidAskPair
    kinds = dbn.SType.RAW_SYMBOL, dbn.SType.INSTRUMENT_ID, dbn.Schema(schema)
    parts = [dbn.Metadata("TEST", 0, *kinds).encode()]
    for quote, trade in zip(quotes.itertuples(), trades.itertuples()):
        prices = round(quote.bid * 1e9), round(quote.ask * 1e9)
        level = pair(*prices, quote.bid_size, quote.ask_size)
        events = [(quote.Index.value, prices[0], 1, dbn.Action.ADD)]
        events += [(trade.Index.value, round(trade.price * 1e9), trade.size, dbn.Action.TRADE)]
        for time, price, size, action in events[schema == "tbbo" :]:
            venue = 1 + size // 100 if is_consolidated else 1
            head, side = (venue, 7, time - 9, price, size), dbn.Side.NONE
            if schema in ("mbp-1", "tbbo"):
                parts += [dbn.MBP1Msg(*head, action, side, 0, time, levels=level)]
            elif schema == "mbp-10":
                levels = [level] + [dbn.BidAskPair()] * 9
                parts += [dbn.MBP10Msg(*head, action, side, 0, time, levels=levels)]
            elif schema == "cmbp-1":
                parts += [dbn.CMBP1Msg(dbn.RType.CMBP_1, *head, action, side, time, levels=level)]
            elif schema == "bbo-1s":
                parts += [dbn.BBOMsg(dbn.RType.BBO_1S, *head, side, time, levels=level)]
            else:
                parts += [dbn.CBBOMsg(dbn.RType.CBBO_1S, *head, side, time, levels=level)]
    file.write_bytes(b"".join(bytes(part) for part in parts))


def replayed(bars, **files):
    run = mltrade.backtest(bars, lambda now: now.time.second % 20 / 20, options=OPTIONS, **files)
    return {key: run.summary["replayed"][key] for key in ("net_log_return", "fill_rate")}


@pytest.mark.parametrize("schema", ["mbp-1", "mbp-10", "cmbp-1", "tbbo", "bbo-1s", "cbbo-1s"])
def test_dbn_replays_as_the_same_rows_in_frames_do(schema, tmp_path):
    quotes, trades = market()
    file = tmp_path / "ticks.dbn"
    write_dbn(file, schema, quotes, trades)
    same = {"quotes": quotes} if "bbo-" in schema else {"quotes": quotes, "trades": trades}
    if schema == "tbbo":
        same = {"quotes": pd.concat([trades, quotes.set_index(trades.index)], axis=1)}
    found = replayed(quotes, quotes=file)
    assert found == pytest.approx(replayed(quotes, **same), rel=1e-9)
    assert 0 < found["fill_rate"] < 1

    run = mltrade.train(file, model="linear", options={"data.interval": "10s"})
    assert run.summary["costs"]["spread_bps"] == pytest.approx(4, abs=0.05)
    assert run.evaluate(quotes=file).summary["replayed"]["data"]["quotes"] >= len(quotes)


def test_parquet_is_read_across_its_row_groups(tmp_path):
    quotes, trades = market()
    quotes.to_parquet(tmp_path / "q.parquet", row_group_size=700)
    trades.to_parquet(tmp_path / "t.parquet")
    files = {"quotes": tmp_path / "q.parquet", "trades": tmp_path / "t.parquet"}
    assert replayed(quotes, **files) == replayed(quotes, quotes=quotes, trades=trades)


def test_an_error_names_the_frame_of_quotes():
    quotes, _ = market()
    with pytest.raises(mltrade.DataError, match="the quotes: the quotes do not cover the span"):
        replayed(quotes, quotes=quotes[:2000])
