"""Behaviors as the brains of `unityagents`, and ticks as its rounds. No I/O."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from unity_gym._envs.interface import EpisodeEnd, Episodes
from unity_gym._specs import BehaviorSpec
from unity_gym._ticks import Observations, Tick


@dataclass
class BrainParameters:
    """The observation and action sizes of a brain.

    `vector_observation_space_size` is the size of one frame, or the number of discrete states. With
    several branches, `vector_action_space_size` is a list of their sizes.
    """

    brain_name: str
    vector_observation_space_type: str
    vector_observation_space_size: int
    num_stacked_vector_observations: int
    number_visual_observations: int
    camera_resolutions: list[dict[str, Any]]
    vector_action_space_type: str
    vector_action_space_size: int | list[int]


@dataclass(eq=False)
class BrainInfo:
    """What a brain's agents report in one step, with a row or a list item for each agent.

    If an agent's `local_done` is true, its reward is the last one of the episode that ended, and
    its observation is the first one of the next episode. An agent that has not started a new
    episode has its final observation instead.

    Images are floats from 0 to 1, with the shape (height, width, channels).
    """

    vector_observations: NDArray[np.float64]
    visual_observations: list[NDArray[np.float64]]
    text_observations: list[str]
    memories: NDArray[np.float64]
    rewards: list[float]
    local_done: list[bool]
    max_reached: list[bool]
    agents: list[int]
    previous_vector_actions: NDArray[np.float64]
    previous_text_actions: list[str]


class Row(NamedTuple):
    """One agent in a round."""

    key: str  # of its behavior
    slot: int
    agent_id: int
    observation: Observations
    reward: float
    end: EpisodeEnd | None
    record: int | None  # among its behavior's records in the tick, if it requests a decision
    extras: dict[str, Any]


@dataclass
class Rounds:
    """Joins each episode end to its slot's next decision, as builds up to API-13 report them."""

    episodes: Episodes = field(default_factory=Episodes)
    _ends: dict[int, EpisodeEnd] = field(default_factory=dict)  # by slot, until they are shown

    def advance(self, tick: Tick) -> list[Row]:
        """Return the tick's rows in slot order, or none if no agent requests a decision."""
        events = self.episodes.advance(tick)
        self._ends.update((end.slot, end) for end in events.ends)
        rows = []
        for batch in events.decisions:
            records = tick.records[batch.behavior.key]
            places = np.arange(len(records))[batch.record_rows].tolist()
            for slot, place, reward in zip(batch.slots, places, batch.rewards, strict=True):
                observation = tuple(sensor[place] for sensor in records.observations)
                extras = {name: values[place] for name, values in records.extras.items()}
                end = self._ends.pop(slot, None)
                rows.append(self._row(slot, observation, reward, end, place, extras))
        if rows:
            ends, self._ends = self._ends.values(), {}
            rows += [self._row(end.slot, end.observation, 0, end, None, {}) for end in ends]
        return sorted(rows, key=lambda row: row.slot)

    def _row(
        self,
        slot: int,
        observation: Observations,
        reward: float,
        end: EpisodeEnd | None,
        record: int | None,
        extras: dict[str, Any],
    ) -> Row:
        state = self.episodes.slots[slot]
        reward = end.reward if end else float(reward)
        key = state.behavior.key
        return Row(key, slot, state.agent_id, observation, reward, end, record, extras)


def brain_parameters(name: str, behavior: BehaviorSpec, stack: int) -> BrainParameters:
    """Describe a behavior as a brain. All sensors but images make up its vector."""
    images = [sensor.shape for sensor in behavior.sensors if len(sensor.shape) == 3]
    size = sum(int(np.prod(s.shape)) for s in behavior.sensors if len(s.shape) != 3)
    states = sum(sensor.states for sensor in behavior.sensors)
    continuous, branches = behavior.actions.continuous, list(behavior.actions.branches)
    discrete_size = branches[0] if len(branches) == 1 else branches
    return BrainParameters(
        name,
        "discrete" if states else "continuous",
        states or size // max(stack, 1),
        stack,
        len(images),
        [{"height": h, "width": w, "blackAndWhite": channels == 1} for h, w, channels in images],
        "continuous" if continuous else "discrete",
        continuous + len(branches) if continuous else discrete_size,
    )


def brain_info(behavior: BehaviorSpec, rows: Sequence[Row]) -> BrainInfo:
    """Return a brain's rows, in new arrays."""
    vectors, images = [np.empty((len(rows), 0))], []
    for place, sensor in enumerate(behavior.sensors):
        values = np.array([row.observation[place] for row in rows], np.float64)
        values /= 255 if sensor.dtype == np.uint8 else 1
        if len(sensor.shape) == 3:
            images.append(values.reshape(len(rows), *sensor.shape))
        else:
            vectors.append(values.reshape(len(rows), int(np.prod(sensor.shape))))
    return BrainInfo(
        np.hstack(vectors),
        images,
        [row.extras.get("text", "") for row in rows],
        _padded([row.extras.get("memories", ()) for row in rows]),
        [row.reward for row in rows],
        [row.end is not None for row in rows],
        [row.end is not None and row.end.truncated for row in rows],
        [row.agent_id for row in rows],
        _padded([row.extras.get("previous_actions", ()) for row in rows]),
        [row.extras.get("previous_text", "") for row in rows],
    )


def _padded(rows: Sequence[Any]) -> NDArray[np.float64]:
    padded = np.zeros((len(rows), max(map(len, rows), default=0)))
    for target, row in zip(padded, rows, strict=True):
        target[: len(row)] = row
    return padded
