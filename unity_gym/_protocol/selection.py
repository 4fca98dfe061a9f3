"""Applies the `sensors` option to newly seen behaviors."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from unity_gym._specs import BehaviorSpec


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
