"""A user's Gymnasium environment, as the library takes it. Gymnasium is imported only for one."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias

from . import _core
from ._callbacks import Failures
from ._settings import Settings

if TYPE_CHECKING:
    import gymnasium
    from gymnasium.vector import VectorEnv

    AnyEnv: TypeAlias = gymnasium.Env[Any, Any] | VectorEnv[Any, Any, Any]
    EnvSource: TypeAlias = AnyEnv | Callable[[], AnyEnv] | str


class UserEnvironment:
    """Without a source it adds nothing to a call."""

    def __init__(self, source: "EnvSource | None") -> None:
        self.failures = Failures()
        self.entry: tuple[Callable[[int, int], object], int] | None = None
        self._count: int | None = None
        if source is None:
            return
        from ._batches import EnvPool

        pool = EnvPool(source, self.failures)
        self.entry = (pool.batch, pool.max_episode_steps)
        self._count = pool.given_count

    def with_defaults(self, settings: Settings, resume: bool) -> Settings:
        """A vector environment trains with its own count, unless the settings give one."""
        if self.entry is None:
            return settings
        defaults: Settings = [("env.name", _core.USER_ENVIRONMENT)]
        model = dict(settings).get("model", None if resume else "dqn")
        if self._count is not None and model in ("dqn", "ppo"):
            defaults.append((f"{model}.environments", str(self._count)))
        return defaults + settings
