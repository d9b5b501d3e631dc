import os
import signal
import subprocess
import sys
import threading
import time

import mltrade
import numpy as np
import pandas as pd
import polars as pl
import pytest
from markets import command, panel, walk


@pytest.mark.parametrize("model", ["dqn", "direct"])
def test_a_frame_gives_the_weights_of_the_command_line(model):
    bars = walk(memory=0.2)
    bars.to_csv("bars.csv")
    words = ["--model", model, "--steps", "20000", "--seed", "3", "--device", "cpu"]
    expected = command("train", "--data", "bars.csv", *words)
    for frame in (bars, pl.from_pandas(bars.reset_index(names="date"))):
        run = mltrade.train(frame, model=model, steps=20_000, seed=3, device="cpu")
        assert run.summary["weights_sha256"] == expected["weights_sha256"]
        assert run.summary["test"] == expected["test"]


def test_a_run_from_a_frame_is_resumed_and_evaluated_by_either():
    options = {"costs": {"spread_bps": 4}, "dqn.trunk": [16, 16], "account.allow_short": np.True_}
    run = mltrade.train(walk(memory=0.2), steps=10_000, options=options, out="runs/a")
    assert run.summary["costs"]["spread_bps"] == 4
    assert command("evaluate", "runs/a")["test"] == run.summary["test"]
    assert mltrade.load("runs/a").evaluate().summary["test"] == run.summary["test"]
    assert run.evaluate(walk(500, seed=9)).summary["test"]["bars"] == 500 - 64
    longer = mltrade.train(out="runs/a", resume=True, steps=20_000)
    assert longer.summary["resumed_from_step"] == run.summary["steps"]
    assert np.log(longer.equity["equity"].iloc[-1] / 1e5) == pytest.approx(
        longer.summary["test"]["net_log_return"]
    )
    assert str(longer.equity.index.tz) == "UTC"
    assert longer.metrics["loss"].notna().any()


def test_a_frame_meets_the_checks_of_a_file():
    bars = walk(500)
    bars.iloc[70, bars.columns.get_loc("high")] = 1
    with pytest.raises(mltrade.DataError, match="^the frame, row 71"):
        mltrade.train(bars, out="a")
    with pytest.warns(mltrade.RunWarning, match="dropped 1 row"):
        mltrade.train(bars, model="linear", options={"data.on_bad_row": "drop"})
    with pytest.raises(mltrade.ConfigurationError, match="did you mean 'costs.spread_bps'"):
        mltrade.train(walk(500), options={"costs.spred_bps": 4}, out="a")
    with pytest.raises(mltrade.Error, match="not a list"):
        mltrade.train([1, 2, 3], out="a")
    with pytest.raises(mltrade.CheckpointError, match="no finished run"):
        mltrade.load("a")
    assert not os.path.exists("a")


def test_each_shape_of_a_frame_gives_the_same_features():
    long = panel(300)
    expected = mltrade.features(long, symbols="all")
    assert expected.shape == (900, 50)
    indexed = long.set_index(["time", "symbol"])
    zoned = long.assign(time=long["time"].dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"))
    categories = pl.from_pandas(long).cast({"symbol": pl.Categorical})
    for frame in (indexed, indexed.unstack(), zoned, long.sample(frac=1), categories):
        pd.testing.assert_frame_equal(mltrade.features(frame, symbols="all"), expected)
    one = mltrade.features(walk(300), options={"features.exclude": ["rsi"]})
    np.testing.assert_array_equal(one["macd"], expected.xs("AAA", level="symbol")["macd"])
    assert "rsi" not in one


def test_studies_and_comparisons():
    bars = walk(memory=0.2)
    walked = mltrade.walk_forward(bars, model="linear", folds=3, out="runs/walk")
    assert len(walked.trials) == 3
    assert len(walked.equity) == walked.summary["test"]["bars"]
    study = mltrade.tune(bars, model="linear", trials=3, space={"linear.effects": "1..2"})
    assert len(study.equity) == 300
    both = mltrade.compare(walked, study.folder)
    assert both.summary["common"]["bars"] == 300
    assert list(both.table["verdict"]) == [walked.verdict, study.verdict]
    assert both.summary == command("compare", str(walked.folder), str(study.folder))
    assert "side by side" in both._repr_html_()


def test_ctrl_c_stops_with_a_checkpoint_from_which_the_run_ends_as_an_unbroken_one():
    bars = walk(memory=0.2)
    common = {"steps": 400_000, "options": {"validation.patience": "none"}}

    def interrupt():  # It can only run because training releases the GIL.
        while not (os.path.exists("a/metrics.jsonl") and os.path.getsize("a/metrics.jsonl")):
            time.sleep(0.002)
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt, match="resume=True"):
        mltrade.train(bars, out="a", **common)
    resumed = mltrade.train(bars, out="a", resume=True, **common).summary
    assert 0 < resumed["resumed_from_step"] < 400_000
    assert resumed["weights_sha256"] == mltrade.train(bars, **common).summary["weights_sha256"]


def test_progress_is_shown_only_where_it_is_wanted(capfd):
    mltrade.train(walk(500), steps=5000)
    assert capfd.readouterr() == ("", "")
    mltrade.train(walk(500), steps=5000, progress=True)
    assert "100%" in capfd.readouterr().err


def test_it_shares_a_process_with_torch_and_pyarrow_in_either_order():
    walk(600).to_parquet("bars.parquet")
    train = (
        "import mltrade\n"
        "print(mltrade.train('bars.parquet', model='dlinear', steps=20).summary['weights_sha256'])\n"
    )
    own = (
        "import pyarrow.parquet, torch\n"
        "assert pyarrow.parquet.read_table('bars.parquet').num_rows == 600\n"
        "torch.set_default_dtype(torch.float64)\n"
        "x = torch.ones(1, requires_grad=True); (3 * x).backward(); assert x.grad == 3\n"
        "torch.set_grad_enabled(False)\n"
    )
    kept = "assert torch.ones(1).dtype == torch.float64"
    hashes = [
        subprocess.check_output([sys.executable, "-W", "ignore", "-c", script], text=True).split()
        for script in (own + train + kept, train + own + train + kept)
    ]
    assert hashes[1] == 2 * hashes[0]
