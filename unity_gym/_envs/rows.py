"""The fixed rows of an env: those of all its players, one player after another."""

from collections.abc import Callable
from functools import partial
from itertools import accumulate, pairwise
from numbers import Integral
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from unity_gym._checks import checked_choice
from unity_gym._envs.base_env import AgentInfo, Chooser, PendingDecisions
from unity_gym._envs.rendering import FrameRecorder
from unity_gym._runner.collectors.agent_names import AgentIdentity
from unity_gym._runner.collectors.collector import PlayerAgents
from unity_gym._runner.collectors.group_collector import GroupCollector
from unity_gym._runner.collectors.row_collector import RowCollector, check_equal_spaces
from unity_gym._runner.collectors.row_step import Step, joined_steps
from unity_gym._runner.pool import PlayerPool
from unity_gym._spaces import no_op
from unity_gym._spaces.batches import unique_groups, unique_slots
from unity_gym._specs import BehaviorSpec
from unity_gym._ticks import Actions

_C = TypeVar("_C", bound=RowCollector | GroupCollector)


class Rows(Generic[_C]):
    """Starts the players, and numbers their rows. A row is an agent or a group.

    Attributes:
        spaces: The spaces of one agent, which are the same in every row.
        of_player: Each player's rows.
    """

    def __init__(
        self, pool: PlayerPool[_C], make_collector: Callable[[PlayerAgents], _C], **opening: Any
    ) -> None:
        self._pool = pool
        with pool.opened(make_collector, **opening):
            first, *_ = collectors = pool.collectors
            check_equal_spaces([collector.behavior for collector in collectors])
            self.spaces = first.agents.spaces_of(first.behavior)
        self._counts = [collector.row_count for collector in collectors]
        self.count = sum(self._counts)
        self.of_player = [slice(*ends) for ends in pairwise(accumulate(self._counts, initial=0))]
        self.frames = FrameRecorder(self.spaces.behavior.sensors, pool.options.player.render_mode)

    def restarted(self) -> NDArray[np.bool_]:
        """Return which rows' player was replaced in the latest step or reset."""
        players = self._pool.restarted()
        return np.repeat(players, self._counts) if True in players else np.zeros(self.count, bool)

    def locate(self, row: Any) -> tuple[int, int]:
        """Return a row's player, and its number in that player."""
        row = checked_index("row", row, self.count)
        player = next(index for index, rows in enumerate(self.of_player) if row < rows.stop)
        return player, row - self.of_player[player].start

    def info(self, player: int, behavior: BehaviorSpec, group: int, slot: int | None) -> AgentInfo:
        """Describe one of a player's agents. A slot of None becomes -1."""
        players = self._pool.size
        slot = -1 if slot is None else unique_slots(slot, player, players)
        group = int(unique_groups(group, player, players))
        identity = AgentIdentity(behavior.name, behavior.team, group, slot)
        return AgentInfo.of(self._pool, identity, self.spaces, player)

    def choose_actions(self, choose: Chooser, members: int = 1) -> Any:
        """Return a batch with `members` actions for each row. Idle agents get the no-op."""
        self._pool.check_can_step()
        spec = self.spaces.actions.spec
        actions = no_op(spec, np.ones((self.count * members, sum(spec.branches)), np.bool_))
        for collector, rows in zip(self._pool.collectors, self.of_player, strict=True):
            own = actions.take(slice(rows.start * members, rows.stop * members))  # a view
            for batch, picks, places, *_ in collector.requests:
                picked = batch if isinstance(picks, slice) else batch.take(list(picks))
                chosen = choose(PendingDecisions.of(collector.agents, picked))
                own.continuous[places], own.discrete[places] = chosen.continuous, chosen.discrete
        return self.spaces.actions.to_batch(actions)


class AgentRows(Rows[RowCollector]):
    """A row for each agent. `masks` has the flat masks of the latest step."""

    def __init__(
        self,
        pool: PlayerPool[RowCollector],
        make_collector: Callable[[PlayerAgents], RowCollector],
        **opening: Any,
    ) -> None:
        super().__init__(pool, make_collector, **opening)
        self.masks = np.tile(self.spaces.actions.all_allowed_mask, (self.count, 1))

    def agent_info(self, row: Any) -> AgentInfo:
        """Describe the agent in a row, or raise `ValueError`."""
        player, own_row = self.locate(row)
        collector = self._pool.collectors[player]
        state = collector.state_of(own_row)
        return self.info(player, state.behavior, state.group, collector.slots[own_row])

    def send(self, actions: Actions) -> None:
        """Send an action for each row."""
        collectors, answers = self._pool.collectors, {}
        parts = [actions] if len(collectors) == 1 else map(actions.take, self.of_player)
        for index, own in enumerate(parts):
            answers[index] = collectors[index].answer(own)
        self._pool.send(answers)

    def receive(self) -> Step:
        """Wait for the step or the reset that is under way."""
        steps: list[Step] = list(self._pool.receive().values())
        step = steps[0] if len(steps) == 1 else joined_steps(steps)
        self.masks = self.spaces.actions.flat_masks(step.masks)
        return step

    def observations(self, step: Step) -> Any:
        """Return the step's observations as a batch, and keep its frames for `render`."""
        self.frames.show(step.observations)
        return self.spaces.observations.batch(step.observations, self.count)


def row_collector(idle: str, *, next_step: bool = False) -> Callable[[PlayerAgents], RowCollector]:
    """Return what makes the collectors of a vector env, after checking its `idle` argument."""
    repeats = checked_choice("idle", idle, "error", "repeat") == "repeat"
    return partial(RowCollector, repeats_idle=repeats, next_step=next_step)


def checked_index(name: str, index: Any, count: int) -> int:
    """Return `index`, or raise `ValueError` unless it is from 0 to below `count`."""
    if not (isinstance(index, Integral) and 0 <= int(index) < count):
        raise ValueError(f"There is no {name} {index!r}. The {name}s are 0 to {count - 1}.")
    return int(index)
