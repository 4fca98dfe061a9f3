"""Gives `done` its modern meaning, and pads actions to one for each record of the wire."""

from collections import OrderedDict, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from unity_gym._specs import BehaviorSpec
from unity_gym._ticks import Actions, Observations, Records

_MAX_ABSENT_AGENTS = 1000  # for each brain: a removed agent never says that it has gone
_COLUMNS = ("ids", "rewards", "group_rewards", "group_ids", "done", "truncated", "masks")


class _LastObservation(NamedTuple):
    observation: Observations
    text: str
    has_left: bool


class DoneSplitter:
    """Up to API-13 an agent resets before it reports, so one record spans two episodes.

    Its reward and flags end the old one, whose last observation is never sent. Its observation
    opens the new one, and its action is that episode's first.
    """

    def __init__(self, restarts_agents: Callable[[BehaviorSpec], bool]) -> None:
        self._restarts_agents = restarts_agents
        self._last_seen: defaultdict[str, OrderedDict[int, _LastObservation]] = defaultdict(
            OrderedDict
        )

    def deciding(self, records: Records) -> NDArray[np.bool_]:
        """Return which of the wire's records request a decision."""
        return ~records.done | self._restarts_agents(records.behavior)

    def split(self, records: Records) -> Records:
        """Return the episode ends in the wire's records, followed by the decisions."""
        last_seen = self._last_seen[records.behavior.key]
        resets = self._restarts_agents(records.behavior)
        split = records
        if records.done.any():
            # In API-1 and API-2, an agent that does not reset repeats its last record.
            left = [
                agent in last_seen and last_seen[agent].has_left for agent in records.ids.tolist()
            ]
            ends = _rows(records, records.done & ~np.array(left))
            decisions = _rows(records, self.deciding(records))
            decisions.rewards[decisions.done] = 0
            decisions.done[:] = False
            if resets:
                _fill_final_observations(ends, last_seen)
            split = joined([ends, decisions])
        split.truncated &= split.done
        self._remember(records, last_seen, resets)
        return split

    @staticmethod
    def _remember(
        records: Records, last_seen: OrderedDict[int, _LastObservation], resets: bool
    ) -> None:
        texts = records.extras.get("text", [""] * len(records))
        for row, agent in enumerate(records.ids.tolist()):
            observation = tuple([np.array(sensor[row]) for sensor in records.observations])
            last_seen[agent] = _LastObservation(
                observation, texts[row], records.done.item(row) and not resets
            )
            last_seen.move_to_end(agent)
        while len(last_seen) > len(records) + _MAX_ABSENT_AGENTS:
            last_seen.popitem(last=False)


def episode_ends_of(records: Records) -> Records:
    """Return the rows that end an episode."""
    return _rows(records, records.done)


def joined(parts: Sequence[Records]) -> Records:
    """Return the rows of several lists of one behavior's records."""
    first = parts[0]
    sensors = zip(*(part.observations for part in parts), strict=True)
    columns: dict[str, Any] = {
        name: np.concatenate([getattr(part, name) for part in parts]) for name in _COLUMNS
    }
    extras = {name: _stacked([part.extras[name] for part in parts]) for name in first.extras}
    return replace(
        first, observations=tuple(map(np.concatenate, sensors)), extras=extras, **columns
    )


def pad_actions(
    behavior: BehaviorSpec, actions: Actions | None, deciding: NDArray[np.bool_]
) -> dict[str, NDArray[Any]]:
    """Return "vector" and the extras, with a row for each record. The rest get blanks."""
    spec = behavior.actions
    rows = {"vector": np.zeros((len(deciding), spec.continuous + len(spec.branches)), np.float32)}
    if actions is not None:
        rows["vector"][deciding] = np.hstack([actions.continuous, actions.discrete])
        for name, values in (actions.extras or {}).items():
            blank = "" if values.dtype == object else 0
            rows[name] = np.full((len(deciding), *values.shape[1:]), blank, values.dtype)
            rows[name][deciding] = values
    return rows


def _fill_final_observations(ends: Records, last_seen: Mapping[int, _LastObservation]) -> None:
    """Put in each agent's last observation, or zeros if it has not sent one yet."""
    nothing = _LastObservation(tuple(np.zeros(()) for _ in ends.observations), "", False)
    for row, agent in enumerate(ends.ids.tolist()):
        last = last_seen.get(agent, nothing)
        for sensor, values in zip(ends.observations, last.observation, strict=True):
            sensor[row] = values
        if "text" in ends.extras:
            ends.extras["text"][row] = last.text


def _rows(records: Records, chosen: NDArray[np.bool_]) -> Records:
    columns: dict[str, Any] = {name: getattr(records, name)[chosen] for name in _COLUMNS}
    observations = tuple(sensor[chosen] for sensor in records.observations)
    extras = {name: values[chosen] for name, values in records.extras.items()}
    return replace(records, observations=observations, extras=extras, **columns)


def _stacked(parts: Sequence[NDArray[Any]]) -> NDArray[Any]:
    if parts[0].ndim == 2:  # memories can differ in length
        width = max(part.shape[1] for part in parts)
        parts = [np.pad(part, ((0, 0), (0, width - part.shape[1]))) for part in parts]
    return np.concatenate(parts)
