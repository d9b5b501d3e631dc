"""The calls that only read bars."""

import pandas as pd

from . import _core
from ._frames import Bars, temporary_file, warn
from ._results import Result
from ._settings import Options, Symbols, settings_of


def features(
    bars: Bars, *, symbols: Symbols | None = None, options: Options | None = None
) -> pd.DataFrame:
    """What a model sees at each bar's close, before it is normalised.

    The index is the time in UTC, and with `symbols` the time and the symbol.
    """
    with temporary_file(bars) as file:
        settings = settings_of(options, {"data.file": file, "data.symbols": symbols})
        names, parts, warnings = _core.features(settings)
    warn(warnings)
    frames = {
        symbol: pd.DataFrame(
            values.reshape(len(times), -1),
            index=pd.DatetimeIndex(times, tz="UTC", name="time"),
            columns=names,
            copy=False,
        )
        for symbol, times, values in parts
    }
    if "" in frames:
        return frames[""]
    return pd.concat(frames, names=["symbol"]).swaplevel().sort_index()


def inspect(
    bars: Bars, *, symbols: Symbols | None = None, options: Options | None = None
) -> Result:
    """Says how the bars are read, and what is suspicious in them."""
    with temporary_file(bars) as file:
        return Result(
            _core.inspect(settings_of(options, {"data.file": file, "data.symbols": symbols}))
        )
