"""Trains trading agents and forecasters on market bars, and says whether they have an edge.

>>> run = mltrade.train(bars, model="direct")  # a pandas or Polars frame, or a path
>>> run.verdict, run.equity
>>> mltrade.backtest(bars, exposure)  # the same verdict for a signal of your own

`mltrade.gym` has the market as Gymnasium environments. Errors derive from `mltrade.Error`.
"""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

from . import _core
from ._backtest import Situation, backtest
from ._data import features, inspect
from ._results import Comparison, Result, Run, compare, load
from ._trader import Decision, Fill, PortfolioTrader, Trader
from ._training import train, tune, walk_forward
from .errors import (
    CheckpointError,
    ConfigurationError,
    DataError,
    DeviceError,
    Error,
    NumericalError,
    OutOfMemoryError,
    RunWarning,
)

if TYPE_CHECKING:
    from . import gym as gym

__version__ = _core.VERSION

__all__ = [
    "CheckpointError",
    "Comparison",
    "ConfigurationError",
    "DataError",
    "Decision",
    "DeviceError",
    "Error",
    "Fill",
    "NumericalError",
    "OutOfMemoryError",
    "PortfolioTrader",
    "Result",
    "Run",
    "RunWarning",
    "Situation",
    "Trader",
    "backtest",
    "compare",
    "features",
    "inspect",
    "load",
    "train",
    "tune",
    "walk_forward",
]


def __getattr__(name: str) -> ModuleType:
    """Gymnasium is imported only by those who use it."""
    if name == "gym":
        return importlib.import_module(".gym", __name__)
    raise AttributeError(f"module 'mltrade' has no attribute {name!r}")
