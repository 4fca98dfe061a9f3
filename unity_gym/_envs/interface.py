"""What the extras and the learners may use of an env, beyond its public API."""

from typing import Any

from unity_gym._envs.async_env import USE_POLICIES, UnityAsyncEnv
from unity_gym._envs.base_env import (
    Agent,
    AgentInfo,
    BaseEnv,
    Chooser,
    PendingDecisions,
    random_chooser,
)
from unity_gym._options import EnvOptions
from unity_gym._runner.episodes import DecisionBatch
from unity_gym.side_channels._stats import StatsListener

__all__ = [
    "USE_POLICIES",
    "Agent",
    "AgentInfo",
    "BaseEnv",
    "Chooser",
    "DecisionBatch",
    "EnvInterface",
    "PendingDecisions",
    "random_chooser",
]


class EnvInterface:
    """The only caller of an env's private methods from outside the env. It keeps no state.

    It takes one of unity_gym's envs or a wrapper of one, and raises `TypeError` for anything else.
    """

    def __init__(self, env: Any) -> None:
        unwrapped = getattr(env, "unwrapped", env)
        if not isinstance(unwrapped, BaseEnv):
            raise TypeError(f"Expected one of unity_gym's envs, not a {type(unwrapped).__name__}.")
        self.env = unwrapped

    @property
    def options(self) -> EnvOptions:
        """The env's options, as checked."""
        return self.env._pool.options.env

    @property
    def arguments(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """The positional and the keyword arguments that the env was made with."""
        return self.env._arguments

    def agent_info(self, agent: Any = 0) -> AgentInfo:
        """Return the identity and the spaces of a row, a (row, member) or a name.

        In `UnityAsyncEnv` the name is a behavior's, and the identity is that of its lowest team.
        """
        return self.env.agent_info(agent)

    def choose_actions(self, choose: Chooser) -> Any:
        """Return the argument of the next `step` or `send`, as `choose` decides. Send nothing."""
        return self.env.choose_actions(choose)

    def listen_to_stats(self, listener: StatsListener | None) -> None:
        """Pass on each statistic as it comes. `pop_stats` still returns it too."""
        for driver in self.env._pool.drivers:
            driver.settings.channels.stats_listener = listener

    def agent_count(self, name: str) -> int:
        """Return how many agents a behavior of a `UnityAsyncEnv` has had at one time."""
        return self._async_env.agent_count(name)

    def is_waiting_with(self, batches: object) -> bool:
        """Whether `batches` are from the last `recv`, and have not been answered."""
        return self._async_env.is_waiting_with(batches)

    def has_policies_for(self, name: str) -> bool:
        """Whether `policies` has an entry for every agent in this batch of the last `recv`."""
        return self._async_env._has_policies_for(name)

    @property
    def _async_env(self) -> UnityAsyncEnv:
        assert isinstance(self.env, UnityAsyncEnv)
        return self.env
