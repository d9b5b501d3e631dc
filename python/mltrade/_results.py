"""What the calls give back."""

import html
import json
import tempfile
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import numpy.typing as npt
import pandas as pd

from . import _core
from ._frames import Bars, read_csv, temporary_file, warn
from ._settings import Options, PathLike, Symbols, settings_of
from ._user_env import UserEnvironment
from .errors import CheckpointError

if TYPE_CHECKING:
    from ._user_env import EnvSource


class Result:
    """A summary. It prints as the command line shows it, and a notebook shows its report."""

    summary: dict[str, Any]
    """The command's JSON."""
    html: str | None
    """The report as one page, where there is one."""

    def __init__(self, output: tuple[str, str], page: str | None = None) -> None:
        self.summary = json.loads(output[0])
        self.html = page
        self._text = output[1]

    @property
    def verdict(self) -> str | None:
        """It is "edge", "no_evidence" or "too_little_data", and None where nothing was judged."""
        verdict: str | None = self.summary.get("verdict")
        return verdict

    def __repr__(self) -> str:
        return self._text.rstrip()

    def _repr_html_(self) -> str | None:
        if self.html is None:
            return None
        style = "width: 100%; height: 720px; border: 0"
        return f'<iframe sandbox style="{style}" srcdoc="{html.escape(self.html)}"></iframe>'


def _text_if_there(file: Path) -> str | None:
    return file.read_text(encoding="utf-8") if file.exists() else None


class Run(Result):
    """A folder that `train`, `backtest`, `walk_forward` or `tune` wrote.

    Its frames have the columns of its CSV files, and their times, in UTC, as the index too.
    """

    folder: Path

    def __init__(self, folder: Path, output: tuple[str, str]) -> None:
        super().__init__(output, _text_if_there(folder / "report.html"))
        self.folder = folder.absolute()

    def _file(self, name: str) -> Path:
        """A study has what it lacks in its winner or its final run."""
        for inner in (".", "best", "final"):
            if (self.folder / inner / name).exists():
                return self.folder / inner / name
        raise CheckpointError(f"{self.folder}: this kind of run has no {name}")

    @cached_property
    def equity(self) -> pd.DataFrame:
        """The account at each close. `exposure` is the target decided there."""
        return read_csv(self._file("equity.csv"))

    @cached_property
    def orders(self) -> pd.DataFrame:
        """Each order, and what became of it."""
        return read_csv(self._file("orders.csv"))

    @cached_property
    def positions(self) -> pd.DataFrame:
        """Of a portfolio: each instrument at each of its closes."""
        return read_csv(self._file("positions.csv"))

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """Of a forecaster: its forecasts on the test span, beside what came."""
        return read_csv(self._file("predictions.csv"))

    @cached_property
    def trials(self) -> pd.DataFrame:
        """Of a study: a row for each training."""
        return read_csv(self._file("trials.csv"))

    @cached_property
    def metrics(self) -> pd.DataFrame:
        """What training logged."""
        lines = self._file("metrics.jsonl").read_text(encoding="utf-8").splitlines()
        return pd.json_normalize([json.loads(line) for line in lines])

    def evaluate(
        self,
        bars: "Bars | None" = None,
        *,
        symbols: Symbols | None = None,
        quotes: "Bars | None" = None,
        trades: "Bars | None" = None,
        options: Options | None = None,
        env: "EnvSource | None" = None,
    ) -> Result:
        """Scores it again: on its own test span, or on all of other `bars`. That is a look.

        `options` may change the costs and the account. A run in your own environment needs `env`.
        With `quotes`, and perhaps `trades`, the verdict goes by a replay of the span on them.
        """
        user = UserEnvironment(env)
        with (
            temporary_file(bars) as file,
            temporary_file(quotes, "the quotes") as quotes_file,
            temporary_file(trades, "the trades") as trades_file,
            tempfile.TemporaryDirectory() as scratch,
        ):
            replay = {"quotes": quotes_file, "trades": trades_file}
            changes = settings_of(
                options, {"data.file": file, "data.symbols": symbols, "replay": replay}
            )
            page = Path(scratch, "report.html")
            has_page = self.html is not None and self.summary.get("env", "market") == "market"
            with user.failures.raised():
                output = _core.evaluate(
                    self.folder, changes, page if has_page else None, user.entry
                )
            result = Result(output, _text_if_there(page))
        warn(result.summary["warnings"])
        return result

    def export(
        self, out: PathLike, *, onnx: bool = False, int8: bool = False, force: bool = False
    ) -> Result:
        """Writes its model as a bundle, for `Trader`, `mltrade predict` and `mltrade serve`."""
        result = Result(_core.export_bundle(self.folder, Path(out), onnx, int8, force))
        warn(result.summary["warnings"])
        return result

    @cached_property
    def _policy(self) -> _core.Policy:
        return _core.Policy.open(self._file("checkpoints/best.safetensors"))

    def act(self, observations: npt.ArrayLike) -> npt.NDArray[np.int64]:
        """A DQN's or a PPO agent's best action, counted from 0, for a flat observation or each row.

        Where an action has several branches, the last axis has one entry for each.
        """
        seen = np.asarray(observations, np.float32, order="C")
        rows = seen.reshape(-1, seen.shape[-1])
        actions = self._policy.act(rows).astype(np.int64).reshape(*seen.shape[:-1], -1)
        return actions[..., 0] if actions.shape[-1] == 1 else actions


def load(folder: PathLike) -> Run:
    """Opens a finished run or study, whether Python or the command line wrote it."""
    try:
        text = Path(folder, "summary.json").read_text(encoding="utf-8")
        summary = json.loads(text)
    except (OSError, ValueError) as failure:
        raise CheckpointError(f"{folder}: no finished run is here ({failure})") from failure
    verdict = summary.get("verdict")
    judged = f"\nVerdict  {verdict}: {summary.get('reason')}" if verdict else ""
    return Run(Path(folder), (text, f"Run      {folder}{judged}"))


class Comparison(Result):
    """Runs side by side."""

    @property
    def table(self) -> pd.DataFrame:
        """A row for each run: its figures, the options that differ, and those on the common bars."""
        return pd.json_normalize(self.summary["runs"]).set_index("run")


def compare(*runs: Run | PathLike | Iterable[Run | PathLike]) -> Comparison:
    """Says whether runs differ by more than luck on the bars that they share. It is no look."""
    folders = [
        run.folder if isinstance(run, Run) else Path(run)
        for given in runs
        for run in (
            given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
        )
    ]
    comparison = Comparison(*_core.compare(folders))
    warn(comparison.summary["warnings"])
    return comparison
