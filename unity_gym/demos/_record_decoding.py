"""Decodes one file's records into arrays, with the code that decodes a player's messages."""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from unity_gym._connection.protocol.columns import ColumnReader
from unity_gym._connection.protocol.generations import BEFORE_1_0
from unity_gym._connection.protocol.old import proto_messages
from unity_gym._connection.protocol.old.brains import BrainReader
from unity_gym._connection.protocol.old.dones import joined
from unity_gym._connection.protocol.records import action_spec_of
from unity_gym._connection.protocol.sensors import sensor_readers
from unity_gym._options import DecodingOptions
from unity_gym._reporting import NO_FLAG, in_python
from unity_gym._specs import ActionSpec, BehaviorSpec, SensorSpec
from unity_gym._ticks import Records
from unity_gym.demos._container import Container
from unity_gym.demos._demo import ImageOrder
from unity_gym.demos._stored_actions import StoredActions
from unity_gym.errors import DemoError

_FIRST_RELEASE = 6
_CHANNELS_FIRST = [1, 2, 2]  # as dimension properties
_SCALAR_BYTES = 32  # a record's id, rewards and flags
_BATCH_BYTES, _BATCH_RECORDS = 4 * 2**20, 1024

_Decode = Callable[[list[Any]], Records]


class Budget:
    """The bytes that one call of `read` may still decode."""

    def __init__(self, limit: int) -> None:
        self._limit = self._left = limit

    def check(self, size: int) -> None:
        """Raise `DemoError` if `size` bytes are more than are left."""
        if size > self._left:
            advice = in_python(f"If that is right, raise max_bytes from {self._limit:,}.", NO_FLAG)
            needed = self._limit - self._left + size
            raise DemoError(f"Reading it takes at least {needed:,} bytes. {advice}")

    def spend(self, size: int) -> None:
        """Take `size` bytes, or raise `DemoError`."""
        self.check(size)
        self._left -= size


@dataclass
class Recording:
    """Every record of a file, with nothing shifted or left out.

    Attributes:
        behavior: The behavior. If the file has no records, it has no sensors.
        records: The records, or None if there are none.
        actions: The action stored in each record.
        resets_on_done: Whether a done record shows the next episode, as up to toolkit 0.13.
        image_shape_order: How images' shapes are declared. With no images, `"chw"`.
        guesses_float_order: Whether a float image's values may be in another order than was read.
    """

    behavior: BehaviorSpec
    records: Records | None
    actions: StoredActions
    resets_on_done: bool = False
    image_shape_order: ImageOrder = "chw"
    guesses_float_order: bool = False


def decoded(
    container: Container, decoding: DecodingOptions, spec: ActionSpec | None, budget: Budget
) -> Recording:
    """Return what the file holds. A `spec` replaces the actions that it declares."""
    brain = container.brain
    actions = StoredActions(container, spec or action_spec_of(brain), budget.check)
    if not (count := len(actions.present)):
        return Recording(BehaviorSpec(brain.brain_name, (), actions.spec), None, actions)
    if brain.floats_are_channels_first and not decoding.float_image_order:
        decoding = copy.copy(decoding)
        decoding.float_image_order = "chw"
    reader_of = _bare_reader if container.is_bare else _pair_reader
    behavior, decode = reader_of(container, actions.spec, decoding)
    channels_first = _declared_channels_first(container, behavior)
    row_bytes = _row_bytes(behavior)
    budget.spend(count * row_bytes)
    batches = container.batches(min(_BATCH_RECORDS, 1 + _BATCH_BYTES // row_bytes))
    records = joined([replace(decode(batch), extras={}) for batch in batches])
    has_images = any(len(sensor.shape) == 3 for sensor in behavior.sensors)
    is_order_known = decoding.float_image_order or brain.floats_are_channels_last
    return Recording(
        behavior,
        records,
        actions,
        _resets_on_done(container, records, actions),
        "hwc" if has_images and not channels_first else "chw",
        not is_order_known
        and any(s.dtype == np.float32 and s.shape[2] > 1 for s in channels_first),
    )


def _declared_channels_first(container: Container, behavior: BehaviorSpec) -> list[SensorSpec]:
    if container.is_bare:
        return []
    declared = next(container.records()).info.observations
    return [
        sensor
        for sensor, own in zip(behavior.sensors, declared, strict=True)
        if len(sensor.shape) == 3
        and tuple(own.shape) == (sensor.shape[2], *sensor.shape[:2])
        # If all three sizes are equal, only the properties show the order.
        and (len(set(sensor.shape)) > 1 or own.dimension_properties[:] == _CHANNELS_FIRST)
    ]


def _pair_reader(
    container: Container, spec: ActionSpec, decoding: DecodingOptions
) -> tuple[BehaviorSpec, _Decode]:
    name, first = container.brain.brain_name, next(container.records())
    sensors = sensor_readers(name, first.info.observations, BEFORE_1_0, decoding)
    behavior = BehaviorSpec(name, tuple(sensor.spec for sensor in sensors), spec)
    columns = ColumnReader(behavior, sensors)
    return behavior, lambda pairs: columns.read([pair.info for pair in pairs])


def _bare_reader(
    container: Container, spec: ActionSpec, decoding: DecodingOptions
) -> tuple[BehaviorSpec, _Decode]:
    brain = proto_messages.brain_of(container.brain_bytes, _FIRST_RELEASE)
    cameras = brain.cameras or proto_messages.cameras_of(next(container.records()))
    reader = BrainReader(replace(brain, cameras=cameras), decoding)
    reader.behavior = replace(reader.behavior, actions=spec)
    return reader.behavior, lambda records: proto_messages.records_of(reader, records)


def _row_bytes(behavior: BehaviorSpec) -> int:
    spec = behavior.actions
    sensors = sum(math.prod(sensor.shape) * sensor.dtype.itemsize for sensor in behavior.sensors)
    actions = 4 * (spec.continuous + len(spec.branches)) + sum(spec.branches)
    return sensors + actions + _SCALAR_BYTES


def _resets_on_done(container: Container, records: Records, actions: StoredActions) -> bool:
    """Guess whether toolkit 0.13 or older wrote the file, because no field has the version."""
    if container.brain.HasField("action_spec"):
        return False
    # Later ids come from a counter, and earlier ones are Unity's object ids.
    if container.is_bare or container.brain.stacked_vectors or records.ids[0] < 0:
        return True
    # Later toolkits open an episode with a record whose action is zeros.
    opens = records.done[:-1] & ~records.done[1:] & (records.ids[:-1] == records.ids[1:])
    first = actions.rows.take(1 + np.flatnonzero(opens))
    return bool(first.continuous.any() or first.discrete.any())
