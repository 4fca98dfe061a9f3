"""The agents' reports in a gRPC request, as a tick."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unity_gym import _schema as schema
from unity_gym._options import DecodingOptions
from unity_gym._protocol.generations import Generation
from unity_gym._protocol.selection import select_sensors
from unity_gym._protocol.sensors import SensorReader, sensor_readers
from unity_gym._specs import ActionSpec, BehaviorSpec
from unity_gym._ticks import Records, Tick
from unity_gym.errors import ProtocolError

_scalars = attrgetter("id", "reward", "group_reward", "group_id", "done", "max_step_reached")


class RecordReader:
    """Reads one player's requests, and learns each behavior from its first record."""

    def __init__(
        self, generation: Generation, decoding: DecodingOptions, behaviors: dict[str, BehaviorSpec]
    ) -> None:
        self._generation = generation
        self._decoding = decoding
        self._behaviors = behaviors
        self._action_specs: dict[str, ActionSpec] = {}
        self._sensors: dict[str, list[SensorReader]] = {}

    def read(self, output: Any) -> Tick:
        """Return the tick in a `UnityOutput`."""
        if output.HasField("init_output"):
            for brain in output.init_output.brain_parameters:
                self._action_specs[brain.brain_name] = _action_spec(brain)
        lists = {entry.key: list(entry.value.records) for entry in output.rl_output.agent_infos}
        reporting = {key: records for key, records in lists.items() if records}
        if not reporting.keys() <= self._behaviors.keys():
            self._learn({key: rs[0] for key, rs in reporting.items() if key not in self._behaviors})
        return Tick({key: self._columns(key, rs) for key, rs in reporting.items()}, tuple(lists))

    def _learn(self, first_records: dict[str, Any]) -> None:
        found = []
        for key, record in first_records.items():
            if key not in self._action_specs:
                raise ProtocolError(f"The player sent agents of {key!r} but not its parameters.")
            readers = sensor_readers(key, record.observations, self._generation, self._decoding)
            self._sensors[key] = readers
            found.append(BehaviorSpec(key, tuple(r.spec for r in readers), self._action_specs[key]))
        self._behaviors.update(select_sensors(found, self._behaviors, self._decoding.sensors))

    def _columns(self, key: str, records: list[Any]) -> Records:
        behavior, readers = self._behaviors[key], self._sensors[key]
        by_agent = [record.observations for record in records]
        if any(len(observations) != len(readers) for observations in by_agent):
            raise ProtocolError(
                f"Agents of {key!r} do not all have {len(readers)} sensors. In Unity, give agents "
                "with different sensors different behavior names."
            )
        ids, rewards, group_rewards, groups, done, limit = zip(*map(_scalars, records), strict=True)
        ended = np.array(done)
        return Records(
            behavior,
            np.array(ids, np.int32),
            tuple(
                readers[sensor.position].read([agent[sensor.position] for agent in by_agent])
                for sensor in behavior.sensors
            ),
            np.array(rewards, np.float32),
            np.array(group_rewards, np.float32),
            np.array(groups, np.int32),
            ended,
            ended & np.array(limit),
            _allowed(records, sum(behavior.actions.branches)),
        )


def _allowed(records: Sequence[Any], choices: int) -> NDArray[np.bool_]:
    if not choices:
        return np.empty((len(records), 0), np.bool_)
    # Unity flags what is forbidden, and sends nothing until the agent first uses a mask.
    unmasked = bytes(choices)
    masks = (record.action_mask for record in records)
    forbidden = b"".join(mask if len(mask) == choices else unmasked for mask in masks)
    return np.logical_not(np.frombuffer(forbidden, np.uint8)).reshape(-1, choices)


def _action_spec(brain: Any) -> ActionSpec:
    if brain.action_spec.num_continuous or brain.action_spec.num_branches:
        spec = ActionSpec(brain.action_spec.num_continuous, tuple(brain.action_spec.branch_sizes))
    elif brain.action_space_type == schema.CONTINUOUS:
        spec = ActionSpec(continuous=sum(brain.action_sizes[:1]))
    else:
        spec = ActionSpec(branches=tuple(brain.action_sizes))
    if spec.continuous < 0 or min(spec.branches, default=1) < 1:
        raise ProtocolError(
            f"{brain.brain_name!r} declares {spec}. In Unity, give each branch a size above 0."
        )
    return spec
