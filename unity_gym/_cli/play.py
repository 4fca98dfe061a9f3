"""Random legal play on any scene, however its agents take turns."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from unity_gym._episodes import Decisions
from unity_gym._runner import Order, Scene
from unity_gym._ticks import Actions


@dataclass
class Episode:
    """One agent's score so far, or in all once `behavior` names where it ended."""

    total_reward: float = 0
    length: int = 0
    behavior: str = ""
    truncated: bool = False


@dataclass
class Progress:
    """What one tick added."""

    steps: int  # one for each action sent
    finished: list[Episode]


def play_randomly(scene: Scene, random: np.random.Generator) -> Iterator[Progress]:
    """Play for ever, and report after each tick."""
    playing: defaultdict[int, Episode] = defaultdict(Episode)
    while True:
        turn = scene.receive()
        finished = []
        for ending in turn.endings:
            episode = playing.pop(ending.slot)
            episode.total_reward += ending.reward
            episode.behavior, episode.truncated = ending.behavior.key, ending.truncated
            finished.append(episode)
        for batch in turn.decisions:
            for slot, reward in zip(batch.slots, batch.rewards.tolist(), strict=True):
                playing[slot].total_reward += reward
                playing[slot].length += 1
        yield Progress(sum(len(batch.slots) for batch in turn.decisions), finished)
        orders = {b: Order(slice(None), _random_actions(b, random)) for b in turn.decisions}
        scene.send(scene.reply(orders))


def _random_actions(batch: Decisions, random: np.random.Generator) -> Actions:
    spec, rows = batch.behavior.actions, len(batch.slots)
    scores = random.random(batch.masks.shape) + batch.masks  # every allowed choice beats the rest
    discrete = np.empty((rows, len(spec.branches)), np.int32)
    for branch, choices in enumerate(spec.branch_slices):
        discrete[:, branch] = scores[:, choices].argmax(axis=1)
    return Actions(random.uniform(-1, 1, (rows, spec.continuous)).astype(np.float32), discrete)
