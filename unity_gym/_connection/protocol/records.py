"""The agents' reports in a gRPC request, as a tick."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from unity_gym import _schema as schema
from unity_gym._connection.protocol.columns import ColumnReader
from unity_gym._connection.protocol.envelope import check_distinct, parsed
from unity_gym._connection.protocol.generations import Generation
from unity_gym._connection.protocol.limits import checked_action_spec
from unity_gym._connection.protocol.sensors import sensor_readers
from unity_gym._options import DecodingOptions
from unity_gym._specs import ActionSpec, BehaviorSpec
from unity_gym._ticks import Tick
from unity_gym.errors import ProtocolError

_MANY_RECORDS = 8  # from here on, parsing the request a second time saves more than it costs


class RecordReader:
    """Reads one player's requests, and learns each behavior from its first record."""

    def __init__(
        self, generation: Generation, decoding: DecodingOptions, behaviors: dict[str, BehaviorSpec]
    ) -> None:
        self._generation = generation
        self._decoding = decoding
        self._behaviors = behaviors
        self._action_specs: dict[str, ActionSpec] = {}
        self._readers: dict[str, ColumnReader] = {}

    def read(self, output: Any, request: bytes | memoryview) -> Tick:
        """Return the tick in a `UnityOutput`, which was parsed from `request`."""
        if output.HasField("init_output"):
            for brain in output.init_output.brain_parameters:
                self._note_actions(brain.brain_name, action_spec_of(brain))
        entries = output.rl_output.agent_infos[:]
        by_key, keys, merged = {}, [], None
        for place, entry in enumerate(entries):
            keys.append(key := entry.key)
            if not (records := entry.value.records[:]):
                continue
            if key not in self._readers:
                self._learn(entries)
            reader = self._readers[key]
            if len(records) >= _MANY_RECORDS and reader.can_merge:
                merged = merged or parsed(schema.MergedMessage, request).unity_output.rl_output
                by_key[key] = reader.read_merged(records, merged.agent_infos[place].value.merged)
            else:
                by_key[key] = reader.read(records)
        if len(keys) > 1:
            check_distinct("behavior", keys)
        return Tick(by_key, tuple(keys))

    def _note_actions(self, key: str, spec: ActionSpec) -> None:
        if (known := self._action_specs.setdefault(key, spec)) != spec:
            raise ProtocolError(f"{key!r} changed its actions from {known} to {spec}.")

    def _learn(self, entries: list[Any]) -> None:
        check_distinct("behavior", [entry.key for entry in entries])
        found, sensors = [], {}
        for entry in entries:
            if (key := entry.key) in self._readers or not entry.value.records:
                continue
            if key not in self._action_specs:
                raise ProtocolError(f"The player sent agents of {key!r} but not its parameters.")
            observations = entry.value.records[0].observations
            sensors[key] = sensor_readers(key, observations, self._generation, self._decoding)
            specs = tuple(reader.spec for reader in sensors[key])
            found.append(BehaviorSpec(key, specs, self._action_specs[key]))
        for key, behavior in select_sensors(found, self._behaviors, self._decoding.sensors).items():
            self._behaviors[key] = behavior
            self._readers[key] = ColumnReader(behavior, sensors[key])


def action_spec_of(brain: Any) -> ActionSpec:
    """Return the actions that a `BrainParameters` declares, in its newer or older fields."""
    if brain.action_spec.num_continuous or brain.action_spec.num_branches:
        spec = ActionSpec(brain.action_spec.num_continuous, tuple(brain.action_spec.branch_sizes))
        if (count := brain.action_spec.num_branches) != len(spec.branches):
            raise ProtocolError(
                f"{brain.brain_name!r} declares {count} branches, but {len(spec.branches)} sizes."
            )
    elif brain.action_space_type == schema.CONTINUOUS:
        spec = ActionSpec(continuous=sum(brain.action_sizes[:1]))
    else:
        spec = ActionSpec(branches=tuple(brain.action_sizes))
    return checked_action_spec(brain.brain_name, spec)


def select_sensors(
    found: Sequence[BehaviorSpec],
    known: Mapping[str, BehaviorSpec],
    choices: Sequence[str | int] | None,
) -> dict[str, BehaviorSpec]:
    """Return the behaviors just `found`, by key, each with only its chosen sensors.

    Teams name their sensors differently, so a name picks that position in every team. A behavior
    with none of the chosen sensors keeps all of its own: the choice was about another one.
    """
    selected = {}
    for behavior in found:
        positions = {
            sensor.position
            for team in (*known.values(), *found)
            if team.name == behavior.name
            for sensor in team.sensors + team.skipped_sensors
            if any(map(sensor.is_called, choices or ()))
        }
        kept = tuple(s for s in behavior.sensors if s.position in positions) or behavior.sensors
        skipped = tuple(sensor for sensor in behavior.sensors if sensor not in kept)
        selected[behavior.key] = replace(behavior, sensors=kept, skipped_sensors=skipped)
    return selected
