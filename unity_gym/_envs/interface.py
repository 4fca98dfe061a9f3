"""What the extras and the learners may use of an env, beyond its public API.

They take the runner's and the connection's names from here too, so this is a list of all of those.
"""

from typing import Any

from unity_gym._connection.protocol.generations import NEWEST, is_before_package
from unity_gym._connection.session import player_seed
from unity_gym._envs.async_env import USE_POLICIES, UnityAsyncEnv
from unity_gym._envs.base_env import (
    Agent,
    AgentInfo,
    BaseEnv,
    Chooser,
    PendingDecisions,
    random_chooser,
    row_of,
    step_info,
)
from unity_gym._envs.named_env import NamedEnv
from unity_gym._options import EnvOptions
from unity_gym._reporting import Warnings
from unity_gym._runner.collectors.agent_names import AgentIdentity
from unity_gym._runner.collectors.named_collector import AgentState
from unity_gym._runner.collectors.row_step import Step
from unity_gym._runner.episodes import DecisionBatch, EpisodeEnd, Episodes
from unity_gym._spaces import no_op
from unity_gym._spaces.batches import unique_slots
from unity_gym._ticks import Actions
from unity_gym.side_channels._stats import StatsListener

__all__ = [
    "AGENT_INFO_METHOD",
    "NEWEST",
    "USE_POLICIES",
    "Agent",
    "AgentIdentity",
    "AgentInfo",
    "AgentState",
    "BaseEnv",
    "Chooser",
    "DecisionBatch",
    "EnvInterface",
    "EpisodeEnd",
    "Episodes",
    "PendingDecisions",
    "Step",
    "is_before_package",
    "player_seed",
    "random_chooser",
    "row_of",
    "step_info",
]

AGENT_INFO_METHOD = "_agent_info"  # for an env in another process, whose methods are called by name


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
    def warnings(self) -> Warnings:
        """The warnings that the env has given."""
        return self.env._pool.warnings

    @property
    def arguments(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """The positional and the keyword arguments that the env was made with."""
        return self.env._arguments

    @property
    def agents(self) -> list[Any]:
        """Arguments for `agent_info` that cover all the spaces that the env has so far."""
        if isinstance(self.env, UnityAsyncEnv):
            return list(self.env.action_spaces)
        if isinstance(self.env, NamedEnv):  # RLlib's `possible_agents` has names not yet given
            return list(self.env._names.in_order)
        return [0]

    def agent_info(self, agent: Any = 0) -> AgentInfo:
        """Return the identity and the spaces of a row, a (row, member) or a name.

        In `UnityAsyncEnv` the name is a behavior's, and the identity is that of its lowest team.
        """
        return self.env._agent_info(agent)

    def choose_actions(self, choose: Chooser) -> Any:
        """Return the argument of the next `step` or `send`, as `choose` decides. Send nothing."""
        return self.env._choose_actions(choose)

    def pending(self) -> list[PendingDecisions]:
        """Return the decisions that wait for an action, as Unity sent them."""
        found = []

        def note(pending: PendingDecisions) -> Actions:
            found.append(pending)
            return no_op(pending.batch.behavior.actions, pending.batch.masks)

        self.choose_actions(note)
        return found

    def pending_by_slot(self) -> dict[int, DecisionBatch]:
        """Return the same, as one row for each agent, by its slot in the env."""
        return {
            unique_slots(slot, player, self.env._pool.size): batch.take([row])
            for player, _, batch in self.pending()
            for row, slot in enumerate(batch.slots)
        }

    def listen_to_stats(self, listener: StatsListener | None) -> None:
        """Pass on each statistic as it comes. `pop_stats` still returns it too."""
        for driver in self.env._pool.drivers:
            driver.settings.channels.stats_listener = listener

    def agent_count(self, name: str) -> int:
        """Return how many agents a behavior of a `UnityAsyncEnv` has had at one time."""
        return self._async_env._agent_count(name)

    def has_groups(self, name: str) -> bool:
        """Tell whether one of that behavior's agents that wait for an action is in a group."""
        return self._async_env._has_groups(name)

    def is_waiting_with(self, batches: object) -> bool:
        """Whether `batches` are from the last `recv`, and have not been answered."""
        return self._async_env._is_waiting_with(batches)

    def has_policies_for(self, name: str) -> bool:
        """Whether `policies` has an entry for every agent in this batch of the last `recv`."""
        return self._async_env._has_policies_for(name)

    @property
    def _async_env(self) -> UnityAsyncEnv:
        assert isinstance(self.env, UnityAsyncEnv)
        return self.env
