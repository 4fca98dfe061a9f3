"""A shortcut for the usual request: its bytes are as before, but for floats and masks.

A stencil knows where those lie, and so reads a column of all agents at once, with no parsing. Any
other change, such as an ending or a reward that becomes zero, makes a request that it does not fit.
"""

from collections import OrderedDict
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from unity_gym._protocol.sensors import SensorReader
from unity_gym._protocol.spans import (
    IrregularError,
    Picker,
    Span,
    gathered,
    picker,
    runs_of,
    spans_at,
)
from unity_gym._ticks import Index, Records, Tick

_Data = bytes | memoryview

# Field numbers, from current.proto.
_TO_ENTRIES, _TO_RECORDS, _TO_FLOATS = (2, 1, 2), (2, 1), (4, 1)
_REWARD, _MASK, _OBSERVATION, _GROUP_REWARD = 7, 11, 13, 15

_MOST_STENCILS = 16
# Cutting one is slow, so it is paid for by hits. A scene that never repeats itself loses little.
_HIT_EARNS, _MISS_EARNS, _CUT_COSTS, _MOST_SAVED = 16, 1, 256, 1024


class Stencils:
    """The stencils of one player's latest kinds of request, by length."""

    def __init__(self, sensors: dict[str, list[SensorReader]]) -> None:
        self._sensors = sensors
        self._stencils: OrderedDict[int, _Stencil] = OrderedDict()
        self._savings = _MOST_SAVED

    def read(self, request: _Data) -> Tick | None:
        """Return the request's tick, or None if no stencil fits it."""
        stencil = self._stencils.get(len(request))
        if stencil is None or (tick := stencil.read(request)) is None:
            return None
        self._stencils.move_to_end(len(request))
        self._savings += _HIT_EARNS
        return tick

    def learn(self, request: _Data, tick: Tick) -> None:
        """Note a request that holds nothing but `tick`, and that had to be parsed."""
        self._savings = min(self._savings + _MISS_EARNS, _MOST_SAVED)
        if self._savings >= _CUT_COSTS:
            self._savings -= _CUT_COSTS
            try:
                self._stencils[len(request)] = _Stencil(request, tick, self._sensors)
            except IrregularError:
                return
            if len(self._stencils) > _MOST_STENCILS:
                self._stencils.popitem(last=False)


class _Stencil:
    def __init__(self, request: _Data, tick: Tick, sensors: dict[str, list[SensorReader]]) -> None:
        entries = spans_at(request, (0, len(request)), *_TO_ENTRIES)
        lists = [spans_at(request, entry, *_TO_RECORDS) for entry in entries]
        if list(map(len, lists)) != [len(tick.records.get(key, ())) for key in tick.behavior_keys]:
            raise IrregularError
        self._keys = tick.behavior_keys
        self._lists = {
            key: _ListStencil(request, spans, tick.records[key], sensors[key])
            for key, spans in zip(self._keys, lists, strict=True)
            if spans
        }
        holes = sorted(span for part in self._lists.values() for span in part.holes)
        edges = [0, *(edge for span in holes for edge in span), len(request)]
        self._fixed = picker(list(zip(edges[::2], edges[1::2], strict=True)))
        self._fixed_bytes = self._fixed(request)

    def read(self, request: _Data) -> Tick | None:
        if self._fixed(request) != self._fixed_bytes:
            return None
        return Tick({key: part.read(request) for key, part in self._lists.items()}, self._keys)


class _Column(NamedTuple):
    """One field, in the records that have it."""

    rows: Index
    pick: Picker


class _ListStencil:
    """One behavior's part of a stencil."""

    def __init__(
        self, request: _Data, records: list[Span], model: Records, sensors: list[SensorReader]
    ) -> None:
        def field(number: int, size: int, floats: bool = False) -> _Column | None:
            spans = [spans_at(request, record, number, floats=floats) for record in records]
            return self._cut(spans, size, floats)

        self.holes: list[Span] = []
        self._model = replace(
            model,
            ids=model.ids.copy(),
            observations=(),
            rewards=np.zeros(len(model)),
            group_ids=model.group_ids.copy(),
            done=model.done.copy(),
            truncated=model.truncated.copy(),
            masks=np.ones_like(model.masks),
        )
        self._rewards = field(_REWARD, 4, floats=True)
        self._group_rewards = field(_GROUP_REWARD, 4, floats=True)
        self._masks = field(_MASK, model.masks.shape[1]) if model.masks.size else None
        self._sensors = []
        observations = [spans_at(request, record, _OBSERVATION) for record in records]
        for position, sensor in enumerate(sensors):
            floats = [spans_at(request, own[position], *_TO_FLOATS) for own in observations]
            if not (sensor.is_float and self._cut(floats, sensor.float_bytes) and all(floats)):
                raise IrregularError
            if sensor.spec in model.behavior.sensors:
                self._sensors.append((sensor, runs_of([start for ((start, _),) in floats])))

    def read(self, request: _Data) -> Records:
        model = self._model
        rewards, group_rewards = model.rewards.copy(), model.rewards.copy()
        masks, observations = model.masks.copy(), []
        if column := self._rewards:
            rewards[column.rows] = column.pick(request)
        if column := self._group_rewards:
            group_rewards[column.rows] = column.pick(request)
        if column := self._masks:
            forbidden = np.frombuffer(b"".join(column.pick(request)), np.uint8)
            masks[column.rows] = forbidden.reshape(-1, masks.shape[1]) == 0
        for sensor, runs in self._sensors:
            floats = gathered(request, runs, sensor.float_bytes)
            observations.append(sensor.shaped(floats, len(rewards)))
        return Records(
            model.behavior,
            model.ids.copy(),
            tuple(observations),
            rewards,
            group_rewards,
            model.group_ids.copy(),
            model.done.copy(),
            model.truncated.copy(),
            masks,
        )

    def _cut(self, by_record: list[list[Span]], size: int, floats: bool = False) -> _Column | None:
        spans = [span for own in by_record for span in own]
        rows = np.flatnonzero(list(map(len, by_record)))
        if len(spans) != len(rows) or any(end - start != size for start, end in spans):
            raise IrregularError
        self.holes += spans
        column = _Column(slice(None) if all(by_record) else rows, picker(spans, floats))
        return column if spans else None
