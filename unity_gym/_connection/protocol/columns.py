"""One behavior's list of records, as an array for each field."""

from collections.abc import Sequence
from operator import attrgetter, itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unity_gym import _schema as schema
from unity_gym._connection.protocol.limits import check_padded_bytes
from unity_gym._connection.protocol.sensors import SensorReader
from unity_gym._specs import BehaviorSpec
from unity_gym._ticks import Records
from unity_gym.errors import ProtocolError

_id, _mask, _observations = map(attrgetter, ("id", "action_mask", "observations"))
_MERGED_SCALARS: dict[str, type] = {
    "reward": np.float64,
    "group_reward": np.float64,
    "group_id": np.int32,
    "done": np.bool_,
    "max_step_reached": np.bool_,
}
_scalars = attrgetter("id", *_MERGED_SCALARS)
_ALLOWED = bytes([1]).ljust(256, b"\0")  # a table that inverts Unity's flags, where 1 forbids


class ColumnReader:
    """`read` takes any records. `read_merged` gives the same, faster where they are many."""

    def __init__(self, behavior: BehaviorSpec, sensors: Sequence[SensorReader]) -> None:
        self._behavior = behavior
        self._sensor_count = len(sensors)
        self._chosen = [(sensor.position, sensors[sensor.position]) for sensor in behavior.sensors]
        self._choices = sum(behavior.actions.branches)
        self._shapes = [_packed(sensor.declared_shape) for sensor in sensors]
        self.can_merge = all(sensor.spec.dtype == np.float32 for sensor in sensors)

    def read(self, records: list[Any]) -> Records:
        """Return the columns of these `AgentInfo` messages."""
        by_agent = list(map(_observations, records))
        if set(map(len, by_agent)) != {self._sensor_count}:
            raise ProtocolError(
                f"Agents of {self._behavior.key!r} do not all have {self._sensor_count} sensors. "
                "In Unity, give agents with different sensors different behavior names."
            )
        observations = []
        for position, sensor in self._chosen:
            observations.append(sensor.read(list(map(itemgetter(position), by_agent))))
        ids, rewards, group_rewards, groups, done, limit = zip(*map(_scalars, records), strict=True)
        return Records(
            self._behavior,
            np.array(ids, np.int32),
            tuple(observations),
            np.array(rewards, np.float64),
            np.array(group_rewards, np.float64),
            np.array(groups, np.int32),
            np.array(done, np.bool_),
            np.array(limit, np.bool_),
            allowed_choices(records, self._choices),
        )

    def read_merged(self, records: list[Any], merged: Any) -> Records:
        """Return the same as `read`, with the help of the records' `MergedRecords`."""
        count, sensors = len(records), merged.observations
        floats, observations = sensors.float_data.data[:], []
        if sensors.shape[:] != self._shapes * count or len(floats) != self._sensor_count * count:
            return self.read(records)
        for position, sensor in self._chosen:
            if (array := sensor.from_floats(floats[position :: self._sensor_count])) is None:
                return self.read(records)
            observations.append(array)
        columns: list[NDArray[Any]] = [np.fromiter(map(_id, records), np.int32, count)]
        for name, dtype in _MERGED_SCALARS.items():
            if not (values := getattr(merged, name)):
                columns.append(np.zeros(count, dtype))
            else:
                each = values[:] if len(values) == count else map(attrgetter(name), records)
                columns.append(np.fromiter(each, dtype, count))
        ids, rewards, group_rewards, groups, done, limit = columns
        masks = allowed_choices(records, self._choices, any_sent=bool(merged.action_mask))
        return Records(
            self._behavior,
            ids,
            tuple(observations),
            rewards,
            group_rewards,
            groups,
            done,
            limit,
            masks,
        )


def allowed_choices(
    records: Sequence[Any], choices: int, any_sent: bool = True
) -> NDArray[np.bool_]:
    """Return a row for each record, true where its mask allows a choice."""
    shape, unmasked = (len(records), choices), bytes(choices)
    if not choices:
        return np.zeros(shape, np.bool_)
    check_padded_bytes("action masks", len(records), choices)
    # An agent sends no mask until it first uses one, and one of another length means nothing.
    masks = list(map(_mask, records)) if any_sent else [unmasked] * len(records)
    if set(map(len, masks)) != {choices}:
        masks = [mask if len(mask) == choices else unmasked for mask in masks]
    forbidden = bytearray().join(masks)
    return np.ndarray(shape, np.bool_, forbidden.translate(_ALLOWED))


def _packed(shape: list[int]) -> bytes:
    """Return a shape as it is on the wire, without the two bytes that say what field it is."""
    return bytes(schema.Observation(shape=shape).SerializeToString()[2:])
