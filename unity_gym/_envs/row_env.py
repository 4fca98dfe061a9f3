"""What the envs with a fixed row for each agent share."""

from collections.abc import Callable
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unity_gym._envs.base_env import AgentInfo, BaseEnv, Chooser, PendingDecisions
from unity_gym._envs.rendering import FrameRecorder
from unity_gym._runner.batches import unique_groups, unique_slots
from unity_gym._runner.collectors.agent_names import AgentIdentity
from unity_gym._runner.collectors.collector import PlayerAgents
from unity_gym._runner.collectors.row_collector import RowCollector, check_equal_spaces
from unity_gym._runner.collectors.row_step import Step
from unity_gym._runner.pool import PlayerPool
from unity_gym._spaces import SpacesFactory, default_spaces, no_op
from unity_gym._ticks import Actions


class RowEnv(BaseEnv):
    """The rows of all players, one player after another."""

    _pool: PlayerPool[RowCollector]

    def agent_info(self, agent: Any = 0) -> AgentInfo:
        """For unity_gym's own extras: return the identity and the spaces of a row."""
        if not (isinstance(agent, Integral) and 0 <= int(agent) < self._size):
            raise ValueError(f"There is no row {agent!r}. The rows are 0 to {self._size - 1}.")
        player = next(index for index, rows in enumerate(self._rows) if int(agent) < rows.stop)
        collector, row = self._pool.collectors[player], int(agent) - self._rows[player].start
        state, players = collector.state_of(row), self._pool.size
        group = int(unique_groups(state.group, player, players))
        slot = unique_slots(collector.slots[row], player, players)
        identity = AgentIdentity(state.behavior.name, state.behavior.team, group, slot)
        return AgentInfo(identity, self._spaces, player, self._package_version)

    def choose_actions(self, choose: Chooser) -> Any:
        """For unity_gym's own extras: return the argument of the next step, as `choose` decides."""
        self._pool.check_can_step()
        spec = self._spaces.actions.spec
        actions = no_op(spec, np.ones((self._size, sum(spec.branches)), np.bool_))  # for idle rows
        for collector, own_rows in zip(self._pool.collectors, self._rows, strict=True):
            for batch, picks, rows, _ in collector.requests:
                own = batch if isinstance(picks, slice) else batch.take(list(picks))
                chosen = choose(PendingDecisions.of(collector.agents, own))
                actions.continuous[own_rows][rows] = chosen.continuous
                actions.discrete[own_rows][rows] = chosen.discrete
        return self._spaces.actions.to_batch(actions)

    def _open(
        self,
        pool: PlayerPool[RowCollector],
        make_collector: Callable[[PlayerAgents], RowCollector],
        make_spaces: SpacesFactory = default_spaces,
    ) -> None:
        self._pool = pool
        with pool.opened(make_collector, make_spaces=make_spaces):
            first, *_ = collectors = pool.collectors
            check_equal_spaces([collector.behavior for collector in collectors])
            self._spaces = first.agents.spaces_of(first.behavior)
        self._sizes = [len(collector.slots) for collector in collectors]
        ends = np.cumsum(self._sizes).tolist()
        self._rows = [slice(end - size, end) for size, end in zip(self._sizes, ends, strict=True)]
        self._size: int = ends[-1]
        self._masks = np.tile(self._spaces.actions.all_allowed_mask, (self._size, 1))
        self._frames = FrameRecorder(self._spaces.behavior.sensors, pool.options.player.render_mode)

    def _reset(self, seed: int | None, options: Any) -> Step:
        self._pool.reset(seed, options)
        return self._receive()

    def _send(self, actions: Actions) -> None:
        collectors = self._pool.collectors
        parts = [actions] if len(collectors) == 1 else map(actions.take, self._rows)
        self._pool.send({index: collectors[index].answer(own) for index, own in enumerate(parts)})

    def _receive(self) -> Step:
        step = Step.joined(list(self._pool.receive().values()))
        self._masks = self._spaces.actions.flat_masks(step.masks)
        return step

    def _restarted(self) -> NDArray[np.bool_]:
        """Return which rows' player was replaced in the latest step or reset."""
        return restarted_rows(self._pool, self._sizes)


class BatchedRowEnv(RowEnv):
    """What the two vector envs add."""

    def describe(self, row: int) -> AgentIdentity:
        """Tell which agent is in a row.

        Args:
            row: A number from 0 to `num_envs - 1`.

        Returns:
            The agent's behavior, team, group and slot. The group and the slot are unique across
            players, as in a `PolicyBatch`.

        Raises:
            ValueError: There is no such row.
        """
        return self.agent_info(row).identity

    def action_masks(self) -> NDArray[np.bool_]:
        """Return the current action masks.

        Returns:
            A flat row for each agent, which is true where a discrete choice is allowed.
        """
        return self._masks.copy()

    def step_async(self, actions: Any) -> None:
        """Send the actions and return at once, so that your code can work while the game runs.

        Call `step_wait` for the result.

        Args:
            actions: An action for each row.

        Raises:
            ValueError: An action is invalid, or `reset()` or `step_wait()` must be called first.
        """
        self._pool.check_can_step()
        self._send(self._spaces.actions.from_batch(actions, self._size))

    def _observations(self, step: Step) -> Any:
        self._frames.show(step.observations)
        return self._spaces.observations.batch(step.observations, self._size)


def restarted_rows(pool: PlayerPool[Any], sizes: list[int]) -> NDArray[np.bool_]:
    """Return which rows' player was just replaced, where the players have `sizes` rows."""
    players = pool.restarted()
    return np.repeat(players, sizes) if True in players else np.zeros(sum(sizes), np.bool_)
