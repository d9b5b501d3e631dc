"""The market as Gymnasium environments, for other people's learners.

An action is an exposure: 0 to 4 stand for -1, -1/2, 0, 1/2 and 1 times a full position. An episode
trades one instrument from a random bar of the training span, and a reward is its scaled log return
after costs. `backtest` then judges a policy on the test span, which no episode has seen.
"""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import gymnasium
import numpy as np
import numpy.typing as npt
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from typing_extensions import Self

from . import _core
from ._backtest import Situation, backtest
from ._frames import Bars, table_of, temporary_file, warn
from ._results import Run
from ._settings import Options, PathLike, Symbols, settings_of
from .errors import ConfigurationError

if TYPE_CHECKING:
    from ._baselines3 import MarketVecEnv

__all__ = ["MarketEnv", "MarketVecEnv", "MarketVectorEnv"]

Observation = npt.NDArray[np.float32]

_FLAT = 2
_MAX_FEATURE = 5
_MARKET_FEATURES = 42
_ACCOUNT_FEATURES = ["exposure", "open_profit", "drawdown", "time_held", "last_fill", "last_miss"]


class _Market:
    """Bars with their features. It never changes, so copies share it."""

    def __init__(self, bars: "Bars | None", symbols: Symbols | None, options: Options | None):
        is_frame = bars is not None and not isinstance(bars, str | os.PathLike)
        self.bars = table_of(bars) if is_frame else bars
        self.settings = settings_of(options, {"data.symbols": symbols})
        with temporary_file(self.bars) as file:
            self.native = _core.Market.open(self.settings + settings_of({"data.file": file}))
        warn(self.native.warnings)

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return _Market, (self.bars, None, dict(self.settings))


class _Accounts:
    """Some accounts that step together. A copy has no episodes, and must be reset."""

    def __init__(self, market: _Market, span: str, count: int, device: str | None) -> None:
        self.market = market
        self._arguments = (span, count, device)
        self.native = _core.Accounts.open(market.native, span, count, device or "cpu")
        self.buffers: dict[str, Any] = self.native.buffers(device is not None)
        self._limits = np.array(self.native.branches)
        self._was_reset = False

    def __reduce__(self) -> tuple[Any, ...]:
        return _Accounts, (self.market, *self._arguments)

    def spaces(self) -> tuple[spaces.Space[Any], spaces.Space[Any]]:
        width = self.buffers["observation"].shape[1]
        seen = spaces.Box(-_MAX_FEATURE, _MAX_FEATURE, (width,), np.float32)
        if len(self._limits) == 1:
            return seen, spaces.Discrete(self._limits[0])
        return seen, spaces.MultiDiscrete(self._limits)

    def reset(self, random: np.random.Generator) -> None:
        self.native.reset(int(random.integers(2**63)))
        self._was_reset = True

    def step(self, actions: Any) -> None:
        if not self._was_reset:
            raise ConfigurationError("call reset() before step(), also on a copy")
        into = self.buffers["action"]
        if not isinstance(into, np.ndarray):
            # To check these would wait for the device. One out of range becomes a legal one.
            given = into.new_tensor(actions) if isinstance(actions, np.ndarray | list) else actions
            into.copy_(given.reshape(into.shape))
        else:
            chosen = np.asarray(actions)
            if chosen.size != into.size or chosen.dtype.kind not in "iu":
                raise ConfigurationError(f"step takes {into.size} whole numbers, not {actions!r}")
            chosen = chosen.reshape(into.shape)
            if chosen.min() < 0 or (chosen >= self._limits).any():
                raise ConfigurationError(f"an action is outside {self.spaces()[1]}: {actions!r}")
            into[...] = chosen
        self.native.step()


class _OnMarket:
    """What the three environments share."""

    _accounts: _Accounts

    @property
    def observation_names(self) -> list[str]:
        """What each number of an observation is. Zeros follow, up to a multiple of 8."""
        names = self._accounts.market.native.feature_names
        own = _ACCOUNT_FEATURES if "rank_over_5" not in names else [*_ACCOUNT_FEATURES[:-1], "cost"]
        return names[:_MARKET_FEATURES] + own + names[_MARKET_FEATURES:]

    def backtest(
        self,
        policy: Callable[[Observation], Any],
        *,
        prior_trials: int | None = None,
        out: PathLike | None = None,
        force: bool = False,
    ) -> Run:
        """Judges a function from one observation to an action on the test span. That is a look.

        Its exposures are sent as market orders. It may return the action first in a tuple, as the
        `predict` of Stable-Baselines3 does.
        """

        def decide(situation: Situation) -> float:
            action = policy(situation.observation)
            action = action[0] if isinstance(action, tuple) else action
            first = action.reshape(-1)[0] if hasattr(action, "reshape") else np.ravel(action)[0]
            if first not in range(5):
                raise ConfigurationError(f"an action is a whole number from 0 to 4, not {action}")
            return (int(first) - _FLAT) / 2

        market = self._accounts.market
        return backtest(
            market.bars,
            decide,
            start=market.native.start_of("test"),
            prior_trials=prior_trials,
            options=dict(market.settings),
            out=out,
            force=force,
        )


class MarketEnv(_OnMarket, gymnasium.Env[Observation, Any]):
    """One account.

    Args:
        bars: As for `mltrade.train`, like `symbols` and `options`. With `env.router=false` an
            action also has an order type and an urgency.
        span: Where episodes are drawn from: "train", "validation" or "test".
        render_mode: It draws nothing.
    """

    metadata: dict[str, Any] = {"render_modes": []}  # noqa: RUF012 - as Gymnasium declares it

    def __init__(
        self,
        bars: "Bars | None" = None,
        *,
        symbols: Symbols | None = None,
        options: Options | None = None,
        span: str = "train",
        render_mode: None = None,
    ) -> None:
        self.render_mode = render_mode
        self._accounts = _Accounts(_Market(bars, symbols, options), span, 1, None)
        self.observation_space, self.action_space = self._accounts.spaces()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Starts flat, at a random bar."""
        super().reset(seed=seed)
        self._accounts.reset(self.np_random)
        return self._accounts.buffers["observation"][0].copy(), {}

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        """Ruin terminates an episode, and `env.episode_bars` truncates it."""
        self._accounts.step(action)
        io = self._accounts.buffers
        ends = bool(io["terminated"][0]), bool(io["truncated"][0])
        return io["final_observation"][0].copy(), float(io["reward"][0]), *ends, {}

    def action_masks(self) -> npt.NDArray[np.bool_]:
        """Which actions the limits allow. Any other becomes the nearest one that they do."""
        mask: npt.NDArray[np.bool_] = self._accounts.buffers["mask"][0].copy()
        return mask


class MarketVectorEnv(_OnMarket, VectorEnv[Any, Any, Any]):
    """Many accounts, stepped in one call. An episode that ends starts again in the same step.

    Args:
        bars: As for `MarketEnv`, like the other keywords.
        num_envs: From 1 to 65,536.
        device: With "cuda", "cuda:N" or "cpu" it takes and gives torch tensors there. They are its
            own memory, not copies, and so change with the next step. Without one it gives NumPy
            arrays that are yours to keep.
        autoreset_mode: With `NEXT_STEP`, which Gymnasium's wrappers of observations need, the step
            after an end only resets. That is for arrays alone.
    """

    def __init__(
        self,
        bars: "Bars | None" = None,
        num_envs: int = 256,
        *,
        symbols: Symbols | None = None,
        options: Options | None = None,
        span: str = "train",
        device: str | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.SAME_STEP,
    ) -> None:
        mode = AutoresetMode(autoreset_mode)
        if mode == AutoresetMode.DISABLED or (mode == AutoresetMode.NEXT_STEP and device):
            raise ConfigurationError("autoreset_mode is SAME_STEP, or without a device NEXT_STEP")
        self.metadata = {"autoreset_mode": mode}
        self._accounts = _Accounts(_Market(bars, symbols, options), span, num_envs, device)
        self._has_ended = np.zeros(num_envs, bool)
        self._copies = device is None
        self.num_envs = num_envs
        self.single_observation_space, self.single_action_space = self._accounts.spaces()
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)

    def _read(self, name: str) -> Any:
        buffer = self._accounts.buffers[name]
        return buffer.copy() if self._copies else buffer

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Starts every account flat, at a random bar."""
        if options and "reset_mask" in options:
            raise ConfigurationError("the accounts are only reset together")
        super().reset(seed=seed)
        self._accounts.reset(self.np_random)
        self._has_ended[:] = False
        return self._read("observation"), {}

    def _step_and_reset_later(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        """An account that has ended is flat in a new episode already, and stays so for one bar."""
        chosen = np.array(actions)
        if len(chosen) == self.num_envs:
            chosen[self._has_ended] = _FLAT if chosen.ndim == 1 else (_FLAT, 0, 0)
        self._accounts.step(chosen)
        goes_on = ~self._has_ended
        terminated, truncated = (self._read(name) & goes_on for name in ("terminated", "truncated"))
        self._has_ended = terminated | truncated
        reward = self._read("reward") * goes_on
        return self._read("final_observation"), reward, terminated, truncated, {}

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        """Where an episode has ended, `final_obs` in the info has the state that it reached."""
        if self.metadata["autoreset_mode"] == AutoresetMode.NEXT_STEP:
            return self._step_and_reset_later(actions)
        self._accounts.step(actions)
        terminated, truncated = self._read("terminated"), self._read("truncated")
        ended = terminated | truncated
        info: dict[str, Any] = {}
        if not self._copies or ended.any():
            info = {"final_obs": self._read("final_observation"), "_final_obs": ended}
        return self._read("observation"), self._read("reward"), terminated, truncated, info

    def action_masks(self) -> Any:
        """Which actions the limits allow, in a row for each account."""
        return self._read("mask")


def __getattr__(name: str) -> object:
    """Stable-Baselines3 is imported only by those who use it."""
    if name == "MarketVecEnv":
        from ._baselines3 import MarketVecEnv

        return MarketVecEnv
    raise AttributeError(f"module 'mltrade.gym' has no attribute {name!r}")
