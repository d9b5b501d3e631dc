"""The calls that train."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict

from typing_extensions import Unpack

from . import _core
from ._frames import Bars, kept_file
from ._progress import watch
from ._results import Run
from ._settings import Options, PathLike, Symbols, optional_path, settings_of
from ._user_env import UserEnvironment

if TYPE_CHECKING:
    from ._user_env import EnvSource


class Training(TypedDict, total=False):
    """The keywords that `train`, `walk_forward` and `tune` share. `train` describes them."""

    model: str
    symbols: Symbols
    symbol: str
    steps: int
    seed: int
    device: str
    prior_trials: int
    options: Options | None
    out: PathLike | None
    force: bool
    resume: bool
    progress: bool | None


_KEYS = {
    "model": "model",
    "symbols": "data.symbols",
    "symbol": "data.symbol",
    "steps": "steps",
    "seed": "seed",
    "device": "device",
    "prior_trials": "test.prior_trials",
}


def _run(
    command: Callable[..., tuple[Path, tuple[str, str]]],
    bars: "Bars | None",
    given: Training,
    own: Mapping[str, object],
    env: "EnvSource | None" = None,
) -> Run:
    if unknown := given.keys() - Training.__annotations__.keys():
        raise TypeError(f"unexpected keyword {min(unknown)!r}; a key such as it goes in options")
    user = UserEnvironment(env)
    out = optional_path(given.get("out"))
    force, resume = given.get("force", False), given.get("resume", False)
    with kept_file(bars, out) as file, user.failures.raised():
        named = {key: given.get(keyword) for keyword, key in _KEYS.items()}
        settings = settings_of(given.get("options"), {**named, **own, "data.file": file})
        settings = user.with_defaults(settings, resume)
        folder, output = watch(
            lambda watcher: command(settings, out, force, resume, watcher, user.entry),
            given.get("progress"),
        )
    return Run(folder, output)


def train(
    bars: "Bars | None" = None, *, env: "EnvSource | None" = None, **keywords: Unpack[Training]
) -> Run:
    """Trains a model, and judges it on the newest bars, which it never saw.

    Ctrl-C saves a checkpoint, from which `resume=True` goes on.

    Args:
        bars: A pandas or Polars frame, a Series of closes, or a path. Without any it is the
            synthetic market. A frame is kept in `mltrade-frames`, beside the run's folder.
        env: In place of bars, a Gymnasium environment with discrete actions for DQN or PPO: an
            `Env`, a `VectorEnv`, an id, or a function that returns one of the first two.
        model: "dqn" (the default), "ppo", "direct", "linear" or a forecaster.
        symbols: "all" or a list, to trade a portfolio.
        symbol: Which one instrument, where the bars hold several.
        steps: Transitions, or a forecaster's updates.
        seed: Decides every random draw.
        device: "auto", "cpu", "cuda" or "cuda:N".
        prior_trials: Looks at the test span that mltrade has no record of.
        options: Any keys of `mltrade options`, such as `{"costs.spread_bps": 4}`, or a YAML file.
        out: The run's folder; by default a new one in `runs`.
        force: Replace the run in `out`, once this one is done.
        resume: Go on with the run in `out`, or start it.
        progress: Whether to show it; by default in a terminal and in a notebook.
    """
    return _run(_core.train, bars, keywords, {}, env)


def walk_forward(
    bars: "Bars | None" = None,
    *,
    folds: int | None = None,
    seeds: int | None = None,
    window: str | None = None,
    final: bool | None = None,
    **keywords: Unpack[Training],
) -> Run:
    """Trains fold by fold on earlier bars, and judges the folds joined.

    Args:
        bars: As for `train`, like the other keywords.
        folds: The parts of the test span; 5 by default.
        seeds: The trainings for each fold; 1 by default.
        window: "expanding" (the default) or "rolling".
        final: Also train a model to deploy, on the latest window.
    """
    own = {"walkforward": {"folds": folds, "seeds": seeds, "window": window, "final": final}}
    return _run(_core.walk_forward, bars, keywords, own)


def tune(
    bars: "Bars | None" = None,
    *,
    trials: int | None = None,
    space: Mapping[str, object] | None = None,
    env: "EnvSource | None" = None,
    **keywords: Unpack[Training],
) -> Run:
    """Searches for the best options on validation, and tests the winner once.

    Args:
        bars: As for `train`, like `env` and the other keywords.
        trials: The configurations to try; 100 by default.
        space: What to vary beside the model's own choice, such as `{"dqn.gamma": "0.8..0.99"}`.
    """
    return _run(_core.tune, bars, keywords, {"tune.trials": trials, "space": space}, env)
