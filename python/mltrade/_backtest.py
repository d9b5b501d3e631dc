"""A verdict on a user's own exposures."""

import datetime
import math
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt
import pandas as pd

from . import _core
from ._callbacks import Failures
from ._exposures import ADDED_COLUMN, attach
from ._frames import ArrowStream, Bars, kept_file, temporary_file, warn
from ._results import Run
from ._settings import Options, PathLike, Symbols, optional_path, settings_of, text_of
from .errors import DataError

_MARKET_FEATURES = 42


@dataclass(frozen=True, slots=True)
class Situation:
    """What a strategy knows of one instrument at a bar's close."""

    symbol: str
    """Empty unless it is a portfolio's."""
    time: pd.Timestamp
    """The bar's start, in UTC."""
    open: float
    high: float
    low: float
    close: float
    volume: float
    observation: npt.NDArray[np.float32]
    """What an agent sees: the normalised features, and those of the account."""

    @property
    def exposure(self) -> float:
        """What is held now, as a share of a full position."""
        return float(self.observation[_MARKET_FEATURES])


Strategy: TypeAlias = Callable[[Situation], float]
Exposure: TypeAlias = (
    "pd.Series[Any] | pd.DataFrame | ArrowStream | npt.ArrayLike | Strategy | PathLike"
)


def _time_text(time: str | datetime.date) -> str:
    try:
        return text_of(datetime.datetime.fromisoformat(time) if isinstance(time, str) else time)
    except ValueError:  # the library says what it takes
        return str(time)


def _native_strategy(decide: Strategy, failures: Failures) -> Callable[..., float]:
    def call(symbol: str, time_ns: int, bar: list[float], seen: npt.NDArray[np.float32]) -> float:
        with failures.noted():
            time = pd.Timestamp(time_ns, tz="UTC")
            open_, high, low, close, volume = bar
            answer = decide(Situation(symbol, time, open_, high, low, close, volume, seen))
            exposure = float(answer) if hasattr(answer, "__float__") else math.nan
            if not abs(exposure) <= 1 + 1e-6:
                raise DataError(
                    f"the strategy gave {answer} at {time}; it must give from -1 to 1, as a share"
                    " of a full position, whose size account.leverage sets"
                )
            return exposure

    return call


def backtest(
    bars: "Bars | None",
    exposure: Exposure,
    *,
    symbols: Symbols | None = None,
    symbol: str | None = None,
    start: str | datetime.date | None = None,
    quotes: "Bars | None" = None,
    trades: "Bars | None" = None,
    prior_trials: int | None = None,
    options: Options | None = None,
    out: PathLike | None = None,
    force: bool = False,
) -> Run:
    """Gives your own exposures a model's fills, baselines and verdict.

    An exposure is the position to hold after a bar's close, as a share of equity. Do not shift it:
    its order fills in the next bar. Where there is none, the position stays. Exposures that seem
    to know the future get no edge.

    Args:
        bars: As for `train`, like the keywords that are not named here.
        exposure: A Series by time, or by time and symbol; a frame with a column for each symbol,
            or with `time`, `symbol` and `exposure`; a value for each row of `bars`; the name of a
            column of those; a `Path` of a file; or a function from a `Situation` to a share of a
            full position, which is called once for each bar, in order.
        start: Score from this date or time on. One without a zone is in UTC.
        quotes: Best bids and asks, on which the span is traded again. The verdict goes by that.
        trades: The trades, unless they are among `quotes`.
    """
    named = {"data": {"symbols": symbols, "symbol": symbol}, "test.prior_trials": prior_trials}
    settings = settings_of(options, named)
    failures = Failures()
    column, strategy = "", None
    rows: object = None
    data: object = bars
    if isinstance(exposure, str) and not os.path.isfile(exposure):
        column = exposure
    elif isinstance(exposure, str | os.PathLike):
        rows = Path(exposure)
    elif callable(exposure):
        strategy = _native_strategy(exposure, failures)
    else:
        keys = dict(settings)
        moves_times = keys.get("data.stamp") == "end" or bool(keys.get("data.interval"))
        data, rows = attach(bars, exposure, moves_times)
        column = ADDED_COLUMN if rows is None else ""

    with (
        kept_file(data, out) as file,
        kept_file(quotes, out, "the quotes") as quotes_file,
        kept_file(trades, out, "the trades") as trades_file,
        temporary_file(rows, "the exposures") as positions,
        failures.raised(),
    ):
        files = {"data.file": file, "replay": {"quotes": quotes_file, "trades": trades_file}}
        folder, output = _core.backtest(
            settings + settings_of(files),
            column,
            positions,
            strategy,
            "" if start is None else _time_text(start),
            optional_path(out),
            force,
        )
    run = Run(folder, output)
    warn(run.summary["warnings"])
    return run
