"""Play on any scene, however its agents take turns."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TypeAlias

import numpy as np

from unity_gym._episodes import Decisions, Turn
from unity_gym._options import Options
from unity_gym._runner import Fleet, Order
from unity_gym._runner.arrivals import await_agents
from unity_gym._ticks import Actions
from unity_gym.errors import SceneError, UnityError

Chooser: TypeAlias = Callable[[Decisions], Actions]


class Game:
    """One player, from the first decision of an exposed agent.

    Attributes:
        ticks: How many turns have been handed out.
        failure: What ended play early. All that came before it is still worth a report.
    """

    def __init__(self, fleet: Fleet) -> None:
        self.fleet = fleet
        (self.scene,) = fleet.scenes
        self.ticks = 0
        self.failure: UnityError | None = None

    def turns(self, choose: Chooser, limit: int) -> Iterator[Turn]:
        """Yield what the exposed agents report in each tick, up to `limit`, and answer it."""
        scene = self.scene
        try:
            while True:
                turn, asking = scene.receive(), scene.exposed()
                endings = [e for e in turn.endings if scene.casting.exposes(e.behavior)]
                self.ticks += 1
                yield Turn(endings, asking, turn.revived)
                if self.ticks >= limit:
                    return
                scene.send(scene.reply({b: Order(slice(None), choose(b)) for b in asking}))
        except UnityError as error:
            self.failure = error


@contextmanager
def launched(options: Options) -> Iterator[Game]:
    """Start a player, and end it afterwards."""
    with closing(Fleet(options)) as fleet:
        with fleet.opening():
            try:
                await_agents(fleet.scenes[0], 1)
            except SceneError as error:
                if options.env.behavior:
                    raise ValueError(str(error)) from None  # the caller's choice, not the scene
                raise
        yield Game(fleet)


def at_random(seed: int | None) -> Chooser:
    """Return a chooser of random legal actions."""
    random = np.random.default_rng(seed)

    def choose(batch: Decisions) -> Actions:
        spec, rows = batch.behavior.actions, len(batch.slots)
        scores = random.random(batch.masks.shape) + batch.masks  # allowed choices beat the rest
        discrete = np.empty((rows, len(spec.branches)), np.int32)
        for branch, choices in enumerate(spec.branch_slices):
            discrete[:, branch] = scores[:, choices].argmax(axis=1)
        return Actions(random.uniform(-1, 1, (rows, spec.continuous)).astype(np.float32), discrete)

    return choose


def by_model(path: Path) -> Chooser:
    """Return a chooser that runs an ONNX model."""
    from unity_gym.onnx import OnnxPolicy  # an extra

    return OnnxPolicy(path)._decide
