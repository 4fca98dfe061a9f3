"""Waiting for agents to turn up, at a launch or a reset. Those that ask meanwhile get the no-op."""

from typing import NamedTuple

from unity_gym._episodes import Decisions
from unity_gym._runner.scene import Scene
from unity_gym.errors import SceneError

_CENSUS_TICKS = 100
_ARRIVAL_TICKS = 1000


class Sighting(NamedTuple):
    """A slot's latest decision."""

    batch: Decisions
    row: int


def await_agents(scene: Scene, count: int) -> dict[int, Sighting]:
    """Read on until `count` exposed slots have asked, one of them in the latest turn."""
    seen: dict[int, Sighting] = {}
    ticks = 0
    scene.receive()
    while not (_note(scene, seen) and len(seen) >= count):
        # Known agents may take as long as `timeout` allows. Unknown ones may not exist.
        known = sum(scene.casting.exposes(seat.behavior) for seat in scene.episodes.seats)
        ticks += known < count or bool(seen)
        if ticks > _ARRIVAL_TICKS:
            raise _too_few(scene, len(seen), count)
        scene.skip_turn()
    return seen


def take_census(scene: Scene) -> dict[int, Sighting]:
    """Read on until all known slots have been heard from again, and no new one has come."""
    seen = await_agents(scene, 1)
    count, unheard = len(seen), set(seen)
    for _ in range(_CENSUS_TICKS):
        scene.skip_turn()
        asking = _note(scene, seen)
        unheard.difference_update(asking, (ending.slot for ending in scene.turn.endings))
        if asking and not unheard:
            if len(seen) == count:
                break
            count, unheard = len(seen), set(seen)
    return seen


def _note(scene: Scene, seen: dict[int, Sighting]) -> list[int]:
    asking = {
        slot: Sighting(batch, row)
        for batch in scene.exposed()
        for row, slot in enumerate(batch.slots)
    }
    seen.update(asking)
    return list(asking)


def _too_few(scene: Scene, seen: int, count: int) -> SceneError:
    keys = [behavior.key for behavior in scene.behaviors]
    if not seen:
        return SceneError(
            f"No agent of the chosen behavior asked for a decision in {_ARRIVAL_TICKS} ticks. "
            f"The choices for behavior= are {keys}."
        )
    return SceneError(
        f"Only {seen} of {count} agents asked for a decision in {_ARRIVAL_TICKS} ticks. Set "
        f"expected_agents to the number that one player always has. Its behaviors are {keys}."
    )
