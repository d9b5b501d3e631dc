"""Steps a user's Gymnasium environments for the library's trainers."""

import copy
import math
import os
import signal
import weakref
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias

import gymnasium
import numpy as np
import numpy.typing as npt
from gymnasium import spaces
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv

from ._callbacks import Failures
from .errors import ConfigurationError

if TYPE_CHECKING:
    from ._user_env import AnyEnv, EnvSource

Vector: TypeAlias = "VectorEnv[Any, Any, Any]"
Buffers: TypeAlias = dict[str, npt.NDArray[Any]]

_MAX_EPISODE_STEPS = 1000
_SAMPLED_STEPS = 128


def _as_vector(env: "AnyEnv") -> Vector:
    if isinstance(env, gymnasium.Env):
        return SyncVectorEnv([lambda: env], autoreset_mode=AutoresetMode.SAME_STEP)
    if isinstance(env, VectorEnv):
        return env
    raise ConfigurationError(f"env must be a Gymnasium Env or VectorEnv, not {type(env).__name__}")


def _registered(name: str) -> "AnyEnv":
    try:
        return gymnasium.make(name)
    except gymnasium.error.Error as failure:
        raise ConfigurationError(str(failure)) from failure


def _ignoring_ctrl_c(make: Callable[[], Any], trainer_process: int) -> Any:
    if os.getpid() != trainer_process:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
    return make()


def _with_own_workers(env: AsyncVectorEnv) -> Vector:
    """Ctrl-C reaches every process of a terminal, and a run needs its workers in order to stop."""
    makers = [partial(_ignoring_ctrl_c, make, os.getpid()) for make in env.env_fns]
    return AsyncVectorEnv(makers, context=env.context, autoreset_mode=env.autoreset_mode)


def _maker_of(source: "EnvSource") -> "Callable[[], AnyEnv]":
    """Validation and the test need environments beside the one that trains."""
    if callable(source):
        return source
    if isinstance(source, str):
        return partial(_registered, source)
    if isinstance(source, AsyncVectorEnv):
        return partial(SyncVectorEnv, source.env_fns)
    refusal = "the environment cannot be copied for validation ({}); give a function that makes one"
    if isinstance(getattr(source, "unwrapped", None), AsyncVectorEnv):
        raise ConfigurationError(refusal.format("it has processes of its own"))
    try:
        original = copy.deepcopy(source)
    except Exception as failure:
        raise ConfigurationError(refusal.format(failure)) from failure
    return partial(copy.deepcopy, original)


def _branches_of(space: spaces.Space[Any]) -> tuple[list[int], Any]:
    """The number of actions in each branch, and the first of each."""
    if isinstance(space, spaces.Discrete):
        return [int(space.n)], space.start
    if isinstance(space, spaces.MultiDiscrete) and space.nvec.ndim == 1:
        return space.nvec.tolist(), space.start
    raise ConfigurationError(f"the actions must be Discrete or a flat MultiDiscrete, not {space}")


class _Part:
    """One vector environment, of which the first `rows` are used."""

    def __init__(self, env: Vector, rows: slice, seed: int) -> None:
        self.env, self._rows, self._seed = env, rows, seed
        self._used = rows.stop - rows.start
        self._mode = env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP)
        self._first_action = _branches_of(env.single_action_space)[1]
        self._actions = np.zeros(env.action_space.shape or (), env.action_space.dtype)
        self._was_terminated = self._was_truncated = np.zeros(env.num_envs, bool)

    def _flat(self, observations: Any) -> npt.NDArray[np.float32]:
        space = self.env.single_observation_space
        if isinstance(space, spaces.Box):
            return np.array(observations, np.float32).reshape(self.env.num_envs, -1)
        each = gymnasium.vector.utils.iterate(self.env.observation_space, observations)
        return np.array([spaces.flatten(space, own) for own in each], np.float32)

    def reset(self, buffers: Buffers) -> None:
        seen, _ = self.env.reset(seed=self._seed)
        buffers["observation"][self._rows] = self._flat(seen)[: self._used]
        self._was_terminated = self._was_truncated = np.zeros(self.env.num_envs, bool)

    def step(self, buffers: Buffers) -> None:
        chosen = buffers["action"][self._rows]
        self._actions[: self._used] = chosen.reshape(self._actions[: self._used].shape)
        seen, reward, terminated, truncated, info = self.env.step(
            self._actions + self._first_action
        )
        terminated, truncated = np.array(terminated, bool), np.array(truncated, bool)
        observation = self._flat(seen)
        final = observation.copy()
        ended = terminated | truncated
        if self._mode == AutoresetMode.SAME_STEP:
            for row in np.flatnonzero(ended):
                space = self.env.single_observation_space
                final[row] = np.asarray(spaces.flatten(space, info["final_obs"][row]))
        elif self._mode == AutoresetMode.DISABLED and ended.any():
            observation = self._flat(self.env.reset(options={"reset_mask": ended})[0])
        elif self._mode == AutoresetMode.NEXT_STEP:
            # The step after an end only resets. It counts as an episode of its own, which ends as
            # that one did and in the same state, so no value flows from one episode to the next.
            was_ended = (self._was_terminated | self._was_truncated)[: self._used]
            final[: self._used][was_ended] = buffers["observation"][self._rows][was_ended]
            terminated, self._was_terminated = terminated | self._was_terminated, terminated
            truncated, self._was_truncated = truncated | self._was_truncated, truncated
        for name, values in (
            ("observation", observation),
            ("final_observation", final),
            ("reward", reward),
            ("terminated", terminated),
            ("truncated", truncated & ~terminated),
        ):
            buffers[name][self._rows] = values[: self._used]


class Batch:
    """What ml::python::PythonEnvironment calls."""

    def __init__(self, parts: list[_Part], typical_reward: float, failures: Failures) -> None:
        env = parts[0].env
        self.observation_size = spaces.flatdim(env.single_observation_space)
        self.branches = _branches_of(env.single_action_space)[0]
        self.typical_reward = typical_reward
        self._parts, self._failures = parts, failures
        self._buffers: Buffers = {}

    def attach(self, buffers: Buffers) -> None:
        self._buffers = buffers
        self.reset()

    def reset(self) -> None:
        with self._failures.noted():
            for part in self._parts:
                part.reset(self._buffers)

    def step(self) -> None:
        with self._failures.noted():
            for part in self._parts:
                part.step(self._buffers)


class EnvPool:
    """Makes batches of any size from a source, and takes their environments back afterwards."""

    def __init__(self, source: "EnvSource", failures: Failures) -> None:
        self._make, self._failures = _maker_of(source), failures
        first = self._make()
        sample = _as_vector(first)
        spec = first.spec or next(iter(getattr(first.unwrapped, "envs", [first]))).spec
        self.max_episode_steps = (spec and spec.max_episode_steps) or _MAX_EPISODE_STEPS
        _branches_of(sample.single_action_space)
        self._typical_reward = _typical_reward(sample)
        self.given_count = sample.num_envs if sample is first else None
        self._made = [sample]
        weakref.finalize(self, _close_all, self._made)
        # The last is taken first, by the trainer.
        if isinstance(source, AsyncVectorEnv):
            self._made.append(_with_own_workers(source))
        self._idle = list(self._made)
        if isinstance(source, VectorEnv) and not isinstance(source, AsyncVectorEnv):
            self._idle.append(source)

    def _take(self) -> Vector:
        try:
            return self._idle.pop()
        except IndexError:
            self._made.append(made := _as_vector(self._make()))
            return made

    def batch(self, count: int, seed: int) -> Batch:
        with self._failures.noted():
            seeds = np.random.default_rng(seed)
            parts: list[_Part] = []
            first = 0
            while first < count:
                env = self._take()
                rows = slice(first, min(first + env.num_envs, count))
                parts.append(_Part(env, rows, int(seeds.integers(2**31))))
                first = rows.stop
            batch = Batch(parts, self._typical_reward, self._failures)
            weakref.finalize(batch, self._idle.extend, [part.env for part in parts])
            return batch


def _close_all(envs: list[Vector]) -> None:
    for env in envs:
        env.close()


def _typical_reward(env: Vector) -> float:
    """The root mean square of random actions' rewards, by which a learner scales its values."""
    env.reset(seed=0)
    env.action_space.seed(0)
    rewards = []
    for _ in range(_SAMPLED_STEPS):
        _, reward, terminated, truncated, _ = env.step(env.action_space.sample())
        rewards.append(reward)
        ended = np.logical_or(terminated, truncated)
        if env.metadata.get("autoreset_mode") == AutoresetMode.DISABLED and ended.any():
            env.reset(options={"reset_mask": ended})
    earned = np.array(rewards, np.float64)
    return math.sqrt(np.mean(earned[earned != 0] ** 2)) if earned.any() else 1.0
