"""The market for Stable-Baselines3, whose vector environments differ from Gymnasium's."""

from typing import Any

import gymnasium
import numpy as np
import numpy.typing as npt
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices, VecEnvStepReturn

from ._frames import Bars
from ._settings import Options, Symbols
from .gym import MarketVectorEnv, Observation, _OnMarket


class MarketVecEnv(_OnMarket, VecEnv):
    """`MarketVectorEnv` as a `VecEnv`, with the same arguments but for the device."""

    def __init__(
        self,
        bars: "Bars | None" = None,
        num_envs: int = 64,
        *,
        symbols: Symbols | None = None,
        options: Options | None = None,
        span: str = "train",
    ) -> None:
        self._env = MarketVectorEnv(bars, num_envs, symbols=symbols, options=options, span=span)
        self._accounts = self._env._accounts
        self._actions = np.zeros(0, np.int64)
        super().__init__(
            num_envs, self._env.single_observation_space, self._env.single_action_space
        )

    def reset(self) -> Observation:
        seen: Observation = self._env.reset(seed=self._seeds[0])[0]
        self._reset_seeds()
        return seen

    def step_async(self, actions: npt.NDArray[Any]) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        seen, reward, terminated, truncated, info = self._env.step(self._actions)
        ended = terminated | truncated
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        for row in np.flatnonzero(ended):
            infos[row]["terminal_observation"] = info["final_obs"][row]
            infos[row]["TimeLimit.truncated"] = bool(truncated[row])
        return seen, reward, ended, infos

    def close(self) -> None:
        self._env.close()

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        owner = self if attr_name.endswith("_space") else self._env
        return [getattr(owner, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        setattr(self._env, attr_name, value)

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **keywords: Any
    ) -> list[Any]:
        """For a method such as `action_masks`, whose result has a row for each account."""
        rows = getattr(self._env, method_name)(*args, **keywords)
        return [None if rows is None else rows[row] for row in self._get_indices(indices)]

    def env_is_wrapped(
        self,
        wrapper_class: type[gymnasium.Wrapper[Any, Any, Any, Any]],
        indices: VecEnvIndices = None,
    ) -> list[bool]:
        return [False for _ in self._get_indices(indices)]
