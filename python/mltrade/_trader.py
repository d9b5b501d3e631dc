"""A bundle's decisions, bar by bar."""

import itertools
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import pandas as pd

from . import _core
from ._frames import Bars, temporary_file, warn
from ._settings import PathLike, settings_of
from .errors import ConfigurationError, DataError

_ORDER_TYPES = ("market", "limit", "immediate_or_cancel")
_TIME_NAMES = ("time", "timestamp", "datetime", "date")

Bar: TypeAlias = "Mapping[str, Any] | pd.Series[Any]"
"""It has `time` (or that as a Series' name), `open`, `high`, `low`, `close` and `volume`, in any
case, and the run's own columns. A time is the bar's start, and in the run's `data.timezone` unless
it has a zone."""
_NativeBar: TypeAlias = tuple[str, int, list[float], list[float]]


class Fill(NamedTuple):
    """What the broker has traded since the last decision."""

    units: float
    """Negative for a sale."""
    price: float
    symbol: str = ""
    forced: bool = False
    """By a session's close or a loss limit, and not by the last order."""


@dataclass(frozen=True, slots=True)
class Decision:
    """The order to send, which lives for one bar."""

    symbol: str
    exposure: float
    """The target: a share of a full position, and in a portfolio a share of equity."""
    units: float
    """To buy, or if negative to sell. At 0 there is no order."""
    order: str
    """It is "market", "limit" or "immediate_or_cancel"."""
    limit_price: float
    position: float
    """In units, before the order."""
    confidence: float
    standing: str
    """It is "trading", or why not: "warming_up", "halted", "closing", "guarded" or "untrusted"."""
    close_with_next_bar: bool


class _Account:
    _is_portfolio: bool

    def __init__(self, bundle: PathLike, *, guards: bool = True) -> None:
        """Opens a bundle. `guards=False` trusts every bar, and is for repeating a backtest."""
        self._native = _core.Trader(Path(bundle), guards)
        if self._native.is_portfolio != self._is_portfolio:
            other = "Trader" if self._is_portfolio else "PortfolioTrader"
            raise ConfigurationError(f"{bundle}: this bundle needs mltrade.{other}")
        self._reading = self._native.reading

    def read(self, bars: Bars) -> pd.DataFrame:
        """A frame or a file as the run read its own, with a row for each bar that `decide` takes.

        So the columns have the usual names, times are in UTC, and prices are adjusted.
        """
        symbols = "all" if self._is_portfolio else None
        with temporary_file(bars) as file:
            extra = self._native.extra_features
            named = {"data": {"file": file, "symbols": symbols, "extra_features": extra}}
            settings = settings_of(self._reading, named)
            parts, warnings = _core.read_bars(
                settings, list(filter(None, self._native.quote_columns))
            )
        warn(warnings)
        frames = [
            pd.DataFrame({"time": pd.DatetimeIndex(times, tz="UTC"), "symbol": symbol, **columns})
            for symbol, times, columns in parts
        ]
        return pd.concat(frames).sort_values("time", kind="stable").reset_index(drop=True)

    def _time_of(self, time: Any) -> int:
        if pd.api.types.is_number(time) or time is None:
            raise DataError(f"a bar needs a date or a timestamp as its 'time', not {time}")
        stamp = pd.Timestamp(time)
        if stamp.tzinfo is None:
            stamp = stamp.tz_localize(self._reading.get("data.timezone") or "UTC")
        return int(stamp.as_unit("ns").value)

    def _bar_of(self, bar: Bar) -> _NativeBar:
        """What the run had and this bar lacks is an error, since the model would see another bar."""
        fields = {str(name).lower(): value for name, value in bar.items()}

        def field(role: str, default: Any = None) -> Any:
            for name in (self._reading.get(f"data.columns.{role}", role).lower(), role):
                if name in fields:
                    return fields[name]
            if default is None:
                raise DataError(
                    f"the bar has no {role!r} among {list(fields)}; read() gives a frame those names"
                )
            return default

        try:
            times = [fields[name] for name in _TIME_NAMES if name in fields]
            close = float(field("close"))
            adjusted = float(fields.get("adj close", fields.get("adj_close", close)))
            if not math.isclose(adjusted, close) and self._reading.get("data.adjust") != "false":
                raise DataError("its adjusted close is not its close; read() adjusts a frame")
            usual = None if self._native.has_ranges else close
            values = [
                *(field(role, usual) for role in ("open", "high", "low")),
                close,
                field("volume", None if self._native.has_volume else 0),
                *(field(name.lower()) if name else math.nan for name in self._native.quote_columns),
                field("(adjustment)", 1),
            ]
            return (
                str(field("symbol")) if self._is_portfolio else "",
                self._time_of(times[0] if times else getattr(bar, "name", None)),
                [float(value) for value in values],
                [float(field(name.lower())) for name in self._native.extra_features],
            )
        except (ValueError, TypeError) as failure:
            raise DataError(f"the bar cannot be used: {failure}") from failure

    def warm_up(self, history: Bars) -> None:
        """Takes earlier bars, as `read` finds them, and decides nothing on them."""
        rows = self.read(history).to_dict("records")
        bars = [self._bar_of({str(name): value for name, value in row.items()}) for row in rows]
        for _, together in itertools.groupby(bars, lambda bar: bar[1]):
            self._native.warm_up(list(together))

    def _decide(
        self,
        bars: Iterable[Bar],
        equity: float,
        fills: Iterable[Fill],
        positions: Mapping[str, float] | None,
    ) -> list[Decision]:
        trades = [Fill(*fill) for fill in fills]
        decisions = self._native.decide(
            [self._bar_of(bar) for bar in bars],
            equity,
            [(own.symbol, own.units, own.price, own.forced) for own in trades],
            None if positions is None else dict(positions),
        )
        return [Decision(**{**own, "order": _ORDER_TYPES[own["order"]]}) for own in decisions]

    def save(self) -> bytes:
        """Its state, for `restore` after a restart."""
        return self._native.save()

    def restore(self, state: bytes) -> None:
        """Goes on from a saved state. One that is refused changes nothing."""
        self._native.restore(state)


class Trader(_Account):
    """Takes, bar by bar, the decisions that a bundle's model took in its backtest."""

    _is_portfolio = False

    def decide(
        self, bar: Bar, equity: float, fills: Iterable[Fill] = (), position: float | None = None
    ) -> Decision:
        """Takes a bar that has closed, the equity at that close, and the fills since the last.

        `position` is what the broker says is held. While it is not the sum of the fills, no order
        adds risk. A bar that is refused changes nothing.
        """
        return self._decide([bar], equity, fills, None if position is None else {"": position})[0]


class PortfolioTrader(_Account):
    """The same for a portfolio's bundle. Each bar and each fill also has a `symbol`."""

    _is_portfolio = True

    def decide(
        self,
        bars: Iterable[Bar],
        equity: float,
        fills: Iterable[Fill] = (),
        positions: Mapping[str, float] | None = None,
    ) -> list[Decision]:
        """Takes the bars of one time, and gives a decision for each. See `Trader.decide`.

        `positions` is all that the broker holds, so a symbol that is left out of it is flat.
        """
        return self._decide(bars, equity, fills, positions)
