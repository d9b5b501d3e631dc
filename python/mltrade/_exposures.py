"""Which bar each of a user's exposures belongs to. Where that is in doubt, they are refused."""

import os
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ._frames import holds_times, table_of
from .errors import DataError

ADDED_COLUMN = "mltrade_exposure"


def _levels(index: "pd.Index[Any]") -> "list[pd.Index[Any]]":
    return [index.get_level_values(level) for level in range(index.nlevels)]


def _is_positional(index: "pd.Index[Any]") -> bool:
    return index.equals(pd.RangeIndex(len(index)))


def _zones(table: pa.Table) -> list[str | None]:
    return [field.type.tz for field in table.schema if pa.types.is_timestamp(field.type)]


def _by_time(bars: object, exposure: Any) -> pa.Table:
    """With the names that the reader looks for."""
    if isinstance(exposure, pd.Series):
        exposure = exposure.to_frame("exposure")
    if isinstance(exposure, pd.DataFrame):
        flags = exposure.select_dtypes(["bool", "boolean"]).columns
        exposure = exposure.astype(dict.fromkeys(flags, "float64"))
        levels = _levels(exposure.index)
        if "time" not in exposure.columns and not pd.api.types.is_numeric_dtype(levels[0]):
            is_time = [holds_times(level) or len(levels) == 1 for level in levels]
            names = ["time" if own else "symbol" for own in is_time]
            exposure = (exposure.rename_axis(names) if any(is_time) else exposure).reset_index()
    table = table_of(exposure)
    if _is_frame(bars) and None in _zones(table):
        zone = next(filter(None, _zones(table_of(bars))), "UTC")
        if zone != "UTC":
            raise DataError(
                f"the bars' times are in {zone}, and those of the exposures have no zone; give them"
                " theirs, as with tz_localize()"
            )
    return table


def _is_frame(bars: object) -> bool:
    return bars is not None and not isinstance(bars, str | os.PathLike)


def _in_row_order(bars: object, exposure: "pd.Series[Any]") -> "pd.Series[Any]":
    rows = (
        bars.index if isinstance(bars, pd.DataFrame | pd.Series) else pd.RangeIndex(len(exposure))
    )
    if exposure.index.equals(rows):
        return exposure
    has_labels = isinstance(bars, pd.DataFrame | pd.Series) and not _is_positional(exposure.index)
    if has_labels and exposure.index.isin(rows).all():
        return exposure.reindex(rows)
    raise DataError(
        "its index has no times, and is not that of the bars. Give it theirs, or give its values,"
        " which go with their rows in order"
    )


def _with_column(bars: object, exposure: Any) -> pa.Table:
    if not _is_frame(bars):
        raise DataError("the exposures have no times, so the bars must be a frame of the same rows")
    table = table_of(bars)
    try:
        if isinstance(exposure, pd.Series):
            exposure = _in_row_order(bars, exposure)
        values = np.asarray(exposure, dtype=np.float64)
        values = np.full(table.num_rows, values) if values.ndim == 0 else values
        return table.append_column(ADDED_COLUMN, pa.array(values, from_pandas=True))
    except (ValueError, TypeError) as failure:
        raise DataError(f"the exposures need a number for each row: {failure}") from failure


def attach(bars: object, exposure: Any, moves_times: bool) -> tuple[object, pa.Table | None]:
    """The bars and a table of exposures by time, or else the bars with those as ADDED_COLUMN.

    `moves_times` says that the reader gives the bars other times than the frame has.
    """
    if isinstance(exposure, np.ndarray) and exposure.ndim == 2 and isinstance(bars, pd.DataFrame):
        if exposure.shape != bars.shape:
            raise DataError(f"an array of exposures needs the shape of the closes, {bars.shape}")
        exposure = pd.DataFrame(exposure, bars.index, bars.columns)
    if (
        isinstance(exposure, pd.DataFrame)
        and exposure.shape[1] == 1
        and not any(map(holds_times, _levels(exposure.index)))
    ):
        exposure = exposure.iloc[:, 0]
    if not isinstance(exposure, pd.Series):
        if hasattr(exposure, "collect") or hasattr(exposure, "columns"):
            return bars, _by_time(bars, exposure)
        return _with_column(bars, exposure), None
    index = exposure.index
    has_same_rows = isinstance(bars, pd.DataFrame | pd.Series) and index.equals(bars.index)
    if any(map(holds_times, _levels(index))):
        goes_by_row = has_same_rows and moves_times
    else:
        goes_by_row = has_same_rows or pd.api.types.is_numeric_dtype(index)
    return (_with_column(bars, exposure), None) if goes_by_row else (bars, _by_time(bars, exposure))
