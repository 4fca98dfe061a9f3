"""What every env offers, whichever API it serves."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from unity_gym._envs.player_owner import PlayerOwner
from unity_gym._options import Build, EnvKeywords
from unity_gym._runner.collectors.agent_names import AgentIdentity
from unity_gym._runner.collectors.collector import PlayerAgents
from unity_gym._runner.episodes import DecisionBatch
from unity_gym._runner.pool import PlayerPool
from unity_gym._spaces import ActionFormat, BehaviorSpaces, random_actions
from unity_gym._ticks import Actions

Agent: TypeAlias = int | str  # a row or a name; in `UnityAsyncEnv`, a behavior's name


class AgentInfo(NamedTuple):
    """Who an agent is, and how its sensors and actions are converted."""

    identity: AgentIdentity
    spaces: BehaviorSpaces
    player: int
    package_version: str  # of the build's ML-Agents package; empty where the player does not say

    @classmethod
    def of(
        cls, pool: PlayerPool[Any], identity: AgentIdentity, spaces: BehaviorSpaces, player: int = 0
    ) -> "AgentInfo":
        """Return that of an agent in one of the pool's players."""
        return cls(identity, spaces, player, pool.drivers[0].codec.package_version)


class PendingDecisions(NamedTuple):
    """Agents of one behavior, in one player, that wait for the caller's actions.

    A reset may spend an episode's first decision on the no-op. So whatever is remembered about a
    slot holds only while its player's `reset_count` stays the same.
    """

    player: int
    reset_count: int
    batch: DecisionBatch  # as Unity sent it; only to be read

    @classmethod
    def of(cls, agents: PlayerAgents, batch: DecisionBatch) -> "PendingDecisions":
        """Return those of the player that `agents` belong to."""
        return cls(agents.index, agents.reset_count, batch)


Chooser: TypeAlias = Callable[[PendingDecisions], Actions]


class BaseEnv(PlayerOwner):
    """The base of every env class."""

    _warns_of_delayed_parameters = True
    _can_mask_observations = False  # whether it takes mask_format="observation"

    @abstractmethod
    def _agent_info(self, agent: Any = 0) -> AgentInfo:
        """See `EnvInterface.agent_info`."""

    @abstractmethod
    def _choose_actions(self, choose: Chooser) -> Any:
        """See `EnvInterface.choose_actions`."""

    def _make_pool(self, build: Build, options: EnvKeywords, num_processes: int = 1) -> None:
        """Check the options, and set `_pool`. No player starts yet."""
        self._pool = PlayerPool(build, options, num_processes)
        if self._pool.options.env.mask_format == "observation" and not self._can_mask_observations:
            raise ValueError(
                f"{type(self).__name__} does not put masks in its observations. Leave mask_format "
                "out, or use UnityEnv, UnityVectorEnv, UnityParallelEnv or UnityAECEnv."
            )


def random_chooser(seed: int | None) -> Chooser:
    """Return a chooser of random actions, among those that the masks allow."""
    random = np.random.default_rng(seed)
    return lambda pending: random_actions(
        pending.batch.behavior.actions, pending.batch.masks, random
    )


def step_info(
    actions: ActionFormat,
    mask_format: str,
    flat_mask: NDArray[np.bool_],
    group_reward: float,
    deciding: bool,
    restarted: bool,
) -> dict[str, Any]:
    """Return one agent's `info`. Its keys never change, and only discrete actions have a mask."""
    info: dict[str, Any] = {
        "group_reward": group_reward,
        "deciding": deciding,
        "restarted": restarted,
    }
    if actions.spec.branches:
        mask = flat_mask.astype(np.int8)
        info["action_mask"] = mask if mask_format == "flat" else actions.sample_mask(mask)
    return info


def row_of(batch: Any, row: int | slice | tuple[int, ...]) -> Any:
    """Return one row, or a slice, of a batch of observations, actions or masks."""
    if isinstance(batch, Mapping):
        return {key: row_of(part, row) for key, part in batch.items()}
    return None if batch is None else batch[row]
