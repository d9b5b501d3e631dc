from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy
from numpy.typing import NDArray

_Settings: TypeAlias = Sequence[tuple[str, str | Sequence[str]]]
_Environment: TypeAlias = tuple[Callable[[int, int], object], int]

VERSION: str

USER_ENVIRONMENT: str

class Watcher:
    def __init__(
        self,
        on_note: Callable[[str], None],
        on_warning: Callable[[str], None],
        on_progress: Callable[[int, int, float | None], None],
    ) -> None: ...
    def stop(self) -> None: ...

def train(
    settings: _Settings,
    out: Path | None,
    replace: bool,
    resume: bool,
    watcher: Watcher,
    environment: _Environment | None,
) -> tuple[Path, tuple[str, str]]: ...
def walk_forward(
    settings: _Settings,
    out: Path | None,
    replace: bool,
    resume: bool,
    watcher: Watcher,
    environment: _Environment | None,
) -> tuple[Path, tuple[str, str]]: ...
def tune(
    settings: _Settings,
    out: Path | None,
    replace: bool,
    resume: bool,
    watcher: Watcher,
    environment: _Environment | None,
) -> tuple[Path, tuple[str, str]]: ...
def backtest(
    settings: _Settings,
    column: str,
    file: Path | None,
    strategy: Callable[[str, int, Sequence[float], NDArray[numpy.float32]], float] | None,
    start: str,
    out: Path | None,
    replace: bool,
) -> tuple[Path, tuple[str, str]]: ...
def evaluate(
    run: Path, changes: _Settings, report: Path | None, environment: _Environment | None
) -> tuple[str, str]: ...
def read_config(file: Path) -> list[tuple[str, str | list[str]]]: ...
def compare(runs: Sequence[Path]) -> tuple[tuple[str, str], str]: ...
def export_bundle(
    run: Path, out: Path, onnx: bool, int8: bool, replace: bool
) -> tuple[str, str]: ...
def features(
    settings: _Settings,
) -> tuple[
    list[str], list[tuple[str, NDArray[numpy.int64], NDArray[numpy.float32]]], list[str]
]: ...
def inspect(settings: _Settings) -> tuple[str, str]: ...
def read_bars(
    settings: _Settings, columns: Sequence[str]
) -> tuple[
    list[tuple[str, NDArray[numpy.int64], dict[str, NDArray[numpy.float64]]]], list[str]
]: ...

class Market:
    @staticmethod
    def open(settings: _Settings) -> Market: ...
    @property
    def warnings(self) -> list[str]: ...
    @property
    def feature_names(self) -> list[str]: ...
    def start_of(self, span: str) -> str: ...

class Accounts:
    @staticmethod
    def open(market: Market, span: str, count: int, device: str) -> Accounts: ...
    @property
    def branches(self) -> list[int]: ...
    def buffers(self, as_tensors: bool) -> dict[str, Any]: ...
    def reset(self, seed: int) -> None: ...
    def step(self) -> None: ...

class Trader:
    def __init__(self, bundle: Path, guards: bool) -> None: ...
    @property
    def is_portfolio(self) -> bool: ...
    @property
    def has_ranges(self) -> bool: ...
    @property
    def has_volume(self) -> bool: ...
    @property
    def reading(self) -> dict[str, str]: ...
    @property
    def extra_features(self) -> list[str]: ...
    @property
    def quote_columns(self) -> list[str]: ...
    def warm_up(
        self, bars: Sequence[tuple[str, int, Sequence[float], Sequence[float]]]
    ) -> None: ...
    def decide(
        self,
        bars: Sequence[tuple[str, int, Sequence[float], Sequence[float]]],
        equity: float,
        fills: Sequence[tuple[str, float, float, bool]],
        positions: Mapping[str, float] | None,
    ) -> list[dict[str, Any]]: ...
    def save(self) -> bytes: ...
    def restore(self, state: bytes) -> None: ...

class Policy:
    @staticmethod
    def open(checkpoint: Path) -> Policy: ...
    def act(self, observations: NDArray[numpy.float32]) -> NDArray[numpy.int32]: ...
