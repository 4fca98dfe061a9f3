"""Noticing that a behavior was edited between two of an env's players, and saying how. No I/O."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from unity_gym._runner.policy_router import PolicyRouter
from unity_gym._specs import BehaviorSpec, SensorSpec
from unity_gym.errors import SceneError


class FirstBehaviors:
    """Each behavior as it first reported, which is what the env's spaces were made from."""

    def __init__(self, router: PolicyRouter) -> None:
        self._router = router
        self._first: dict[str, BehaviorSpec] = {}
        self._checked: dict[str, BehaviorSpec] = {}

    def check(self, behaviors: Mapping[str, BehaviorSpec]) -> None:
        """Raise `SceneError` if one has changed. Those that get the no-op may change freely."""
        for key, behavior in behaviors.items():
            if self._checked.get(key) is behavior:
                continue
            if self._router.controls(behavior) or self._router.has_policy(behavior):
                check_unchanged(self._first.setdefault(key, behavior), behavior)
            self._checked[key] = behavior


def check_unchanged(before: BehaviorSpec, now: BehaviorSpec) -> None:
    """Raise `SceneError`, with what has changed, unless `now` fits the spaces of `before`."""
    if changes := list(_changes(before, now)):
        raise SceneError(
            f"{now.key!r} has changed since this env was made: {'; '.join(changes)}. The spaces "
            "of an env cannot change. Close the env and make a new one, or undo the edit in Unity."
        )


def _changes(before: BehaviorSpec, now: BehaviorSpec) -> Iterator[str]:
    old, new = ([_described(sensor) for sensor in each.sensors] for each in (before, now))
    # Unity sorts sensors by name, so a new name can put one in another's place.
    places = {sensor.name: place for place, sensor in enumerate(before.sensors)}
    has_moved = before.key == now.key and any(
        places.get(sensor.name, place) != place and old[place : place + 1] != new[place : place + 1]
        for place, sensor in enumerate(now.sensors)
    )
    if has_moved or replace(before, actions=now.actions).layout != now.layout:
        yield f"its sensors were {', '.join(old) or 'none'}, and are now {', '.join(new) or 'none'}"
    was, has = before.actions, now.actions
    if was.continuous != has.continuous:
        yield f"it had {was.continuous} continuous actions, and now has {has.continuous}"
    if was.branches != has.branches:
        yield f"its discrete branches were {list(was.branches)}, and are now {list(has.branches)}"


def _described(sensor: SensorSpec) -> str:
    form = f"of {sensor.states} states" if sensor.states else sensor.dtype
    return f"{sensor.key!r} {sensor.shape} {form}"
