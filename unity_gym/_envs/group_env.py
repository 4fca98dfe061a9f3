"""The Gymnasium vector env whose rows are groups of agents."""

from collections.abc import Mapping
from functools import partial
from typing import Any, Literal

import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode
from numpy.typing import NDArray
from typing_extensions import Unpack

from unity_gym._checks import checked_choice, optional_integer
from unity_gym._envs.base_env import AgentInfo, Chooser
from unity_gym._envs.gymnasium_vector_env import GymnasiumVectorEnv, StepResult
from unity_gym._envs.option_help import shows_options
from unity_gym._envs.player_owner import check_options
from unity_gym._envs.rows import Rows, checked_index
from unity_gym._options import Build, EnvKeywords
from unity_gym._runner.collectors.agent_names import AgentIdentity
from unity_gym._runner.collectors.group_collector import GroupCollector
from unity_gym._runner.collectors.group_step import GroupEnd, GroupStep
from unity_gym._runner.collectors.row_step import joined_steps
from unity_gym._runner.policy_router import Answer, RowActions
from unity_gym._runner.pool import PlayerPool
from unity_gym._spaces import stacked_space
from unity_gym._spaces.numbers import as_numbers
from unity_gym._ticks import Observations, all_true, joined_rows


@shows_options(EnvKeywords)
class UnityGroupEnv(GymnasiumVectorEnv, public_in="unity_gym"):
    """A Gymnasium vector env with one row for each group of agents.

    A group is a `SimpleMultiAgentGroup` in Unity: one team in one arena. A row's observation is
    `{"agents": (members, ...), "alive": (members,)}`, and its action has the shape
    `(members, ...)`. A dead or absent member has an observation of zeros, and its action is
    ignored. A row's reward is the group reward plus the sum of the members' own rewards. Its
    episode ends when the episodes of its last members end. The autoreset mode is SAME_STEP.

    Args:
        build: The path of a build, `"builtin:NAME"`, or None for the Unity Editor.
        num_processes: The number of players to start.
        idle: What to do when only some living members request a decision. `"error"` raises
            `SceneError`. `"repeat"` repeats the others' last observation, and sets their
            `info["deciding"]` to false.
        max_members: The number of members that a row has room for. The default is the size of the
            largest group at the start.
        **options: The options that all envs take, such as `seed` and `policies`.

    Attributes:
        max_members: The number of members that a row has room for.
        agent_observation_space: The observation space of one member.
        agent_action_space: The action space of one member.

    Raises:
        SceneError: The members have different spaces, or do not fit into rows.
        UnityError: A player cannot be started.
    """

    _pool: PlayerPool[GroupCollector]

    def __init__(
        self,
        build: Build,
        num_processes: int = 1,
        *,
        idle: Literal["error", "repeat"] = "error",
        max_members: int | None = None,
        **options: Unpack[EnvKeywords],
    ) -> None:
        check_options(UnityGroupEnv.__init__, options, EnvKeywords)
        make_collector = partial(
            GroupCollector,
            repeats_idle=checked_choice("idle", idle, "error", "repeat") == "repeat",
            max_members=optional_integer("max_members", max_members, 1) or 0,
        )
        self._make_pool(build, options, num_processes)
        self._rows = Rows(self._pool, make_collector, joins_policies=True)
        self._spaces, collectors = self._rows.spaces, self._pool.collectors
        self.max_members: int = max(collector.groups.width for collector in collectors)
        for collector in collectors:
            collector.widen(self.max_members)
        self.agent_observation_space = self._spaces.observations.space
        self.agent_action_space = self._spaces.actions.space
        observations = spaces.Dict(
            agents=stacked_space(self.agent_observation_space, self.max_members),
            alive=spaces.Box(0, 1, (self.max_members,), np.bool_),
        )
        actions = stacked_space(self.agent_action_space, self.max_members)
        self._set_up(observations, actions, AutoresetMode.SAME_STEP)
        self._masks = np.tile(self._spaces.actions.all_allowed_mask, (*self._shape, 1))

    def step(self, actions: Any) -> StepResult:
        """Send the members' actions, and wait until they request a decision again.

        Args:
            actions: An element of `action_space`, with a row for each group and a column for each
                member.

        Returns:
            The observations, rewards, terminations, truncations and infos of all groups. Where an
            episode has ended, `info["final_obs"]` has its last observation.

        Raises:
            ValueError: The actions do not fit the action space.
            SceneError: Only some members request a decision, and `idle` is `"error"`.
        """
        self.step_async(actions)
        return self.step_wait()

    def step_async(self, actions: Any) -> None:
        """Send the members' actions and return at once, so that you can work while the game runs.

        Args:
            actions: The same as for `step`.

        Raises:
            ValueError: The actions do not fit the action space.
        """
        self._pool.check_can_step()
        collectors = self._pool.collectors
        requests = [(p, each) for p, own in enumerate(collectors) for each in own.requests]
        places = [
            each.places + self._rows.of_player[p].start * self.max_members if p else each.places
            for p, each in requests
        ]
        # Check only the deciding members' actions, since a policy may give NaN for an absent one.
        deciding = _picked(actions, self.action_space, joined_rows(places))
        checked, first = self._spaces.actions.from_batch(deciding, sum(map(len, places))), 0
        answers: dict[int, Answer] = {player: [] for player in range(len(collectors))}
        for player, (batch, picks, own_places) in requests:
            rows = slice(first, first := first + len(own_places))
            own = checked if len(requests) == 1 else checked.take(rows)
            answers[player].append(RowActions(batch, picks, own))
        self._pool.send(answers)

    def step_wait(self) -> StepResult:
        """Wait for the step that `step_async` has started.

        Returns:
            The same as `step`.
        """
        step = self._receive()
        observations, info = self._to_output(step)
        terminated, truncated = self._end_flags(step.ends)
        if step.ends:
            info.update(self._finals_of(step, terminated | truncated))
        rewards = step.group_rewards + step.agent_rewards.sum(axis=1)
        return observations, rewards, terminated, truncated, info

    def action_masks(self) -> NDArray[np.bool_]:
        """Return the action masks of the current decisions.

        Returns:
            An array of the shape (rows, members, choices), which is true where a choice is allowed.
        """
        return self._masks.copy()

    def describe(self, row: int, member: int = 0) -> AgentIdentity:
        """Tell which agent has, or last had, a place in a row.

        Args:
            row: The group's row.
            member: The member's column in that row.

        Returns:
            The agent's behavior, team, group and slot. The group and the slot are unique across
            players. The slot is -1 for a column that no agent has used.

        Raises:
            ValueError: There is no such row or column.
        """
        return self._agent_info((row, member)).identity

    def _agent_info(self, agent: Any = 0) -> AgentInfo:
        index, column = agent if isinstance(agent, tuple) else (agent, 0)
        player, own_row = self._rows.locate(index)
        row = self._pool.collectors[player].groups.rows[own_row]
        if checked_index("member", column, self.max_members) >= len(row.members):
            return self._rows.info(player, row.behavior, row.group, None)
        member = row.members[column]
        return self._rows.info(player, member.behavior, row.group, member.slot)

    def _choose_actions(self, choose: Chooser) -> Any:
        return _unflattened(self._rows.choose_actions(choose, self.max_members), self._shape)

    @property
    def _shape(self) -> tuple[int, int]:
        return self.num_envs, self.max_members

    def _first_output(self) -> tuple[Any, dict[str, Any]]:
        return self._to_output(self._receive())

    def _receive(self) -> GroupStep:
        steps: list[GroupStep] = list(self._pool.receive().values())
        step = joined_steps(steps)  # which copies even one, since its collector reuses it
        masks = step.masks.reshape(step.alive.size, step.masks.shape[2])
        self._masks = _unflattened(self._spaces.actions.flat_masks(masks), self._shape)
        return step

    def _to_output(self, step: GroupStep) -> tuple[Any, dict[str, Any]]:
        if self.render_mode == "rgb_array":
            first_alive = np.arange(self.num_envs), step.alive.argmax(axis=1)
            self._rows.frames.show(tuple(sensor[first_alive] for sensor in step.observations))
        info = self._info_of(step, self._masks, self._every_row)
        return self._observation(step.observations, step.alive), info

    def _observation(self, sensors: Observations, alive: NDArray[np.bool_]) -> dict[str, Any]:
        flat = tuple([s.reshape(alive.size, *s.shape[alive.ndim :]) for s in sensors])
        agents = self._spaces.observations.batch(flat, alive.size)
        return {"agents": _unflattened(agents, alive.shape), "alive": alive}

    def _info_of(
        self, step: GroupStep, masks: NDArray[np.bool_], present: NDArray[np.bool_]
    ) -> dict[str, Any]:
        rewards = {"group_reward": step.group_rewards, "agent_rewards": step.agent_rewards}
        return self._info(
            masks, present, **rewards, agent_starts=step.starts, deciding=step.deciding
        )

    def _finals_of(self, step: GroupStep, ended: NDArray[np.bool_]) -> dict[str, Any]:
        finals = {row: self._final_observation(end) for row, end in step.ends.items()}
        nobody = np.zeros(self._shape, np.bool_)
        rewards = step.agent_rewards * ended[:, None], step.group_rewards * ended
        last = GroupStep((), nobody, nobody, nobody, nobody.copy(), *rewards)
        return self._finals(finals, self._info_of(last, all_true(self._masks.shape), ended), ended)

    def _final_observation(self, end: GroupEnd) -> dict[str, Any]:
        alive = np.zeros(self.max_members, np.bool_)
        sensors = tuple(
            np.zeros((self.max_members, *sensor.shape), sensor.dtype)
            for sensor in self._spaces.behavior.sensors
        )
        for column, final in end.finals.items():
            alive[column] = True
            for sensor, values in zip(sensors, final, strict=True):
                sensor[column] = values
        return self._observation(sensors, alive)


def _picked(actions: Any, space: spaces.Space[Any], places: NDArray[np.intp]) -> Any:
    """Return the actions at some places (row * members + column), as a batch."""
    if isinstance(space, spaces.Dict):
        if not isinstance(actions, Mapping) or actions.keys() != space.keys():
            return actions  # `from_batch` refuses these, with its own message
        return {key: _picked(actions[key], part, places) for key, part in space.items()}
    array = as_numbers(actions, "actions")
    if array.shape != space.shape:
        raise ValueError(
            f"Expected actions of shape {space.shape}, with a row for each group and a column for "
            f"each member, got shape {array.shape}."
        )
    return array.reshape(-1, *array.shape[2:]).take(places, axis=0)


def _unflattened(batch: Any, shape: tuple[int, ...]) -> Any:
    """Return a batch with `shape` in place of its first axis."""
    if isinstance(batch, dict):
        return {key: _unflattened(part, shape) for key, part in batch.items()}
    return batch.reshape(*shape, *batch.shape[1:])
