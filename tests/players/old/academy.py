"""The clock of an old build. To a scene it looks like the built-in player's academy."""

import copy
import itertools

import numpy as np

from tests.players.old.bodies import Body
from tests.players.old.generations import require

MAX_SILENT_STEPS = 1000


def luck_of(random):
    """Return a number that shows the seed, and leave the generator as it is."""
    return int(copy.deepcopy(random).integers(1000))


class Academy:
    def __init__(self, generation, build_scene, areas):
        self.generation, self.num_areas = generation, areas
        self.agents, self.enabled_agents, self.agent_ids = [], [], itertools.count()
        self.has_reset = False
        self.max_step = 0  # of the whole scene
        self.parameters, self.stats = {}, []
        self.seed(0)
        # Object ids are often negative; the later counter starts at 0, which is absent on the wire.
        ids = itertools.count(-1042, -6) if generation.ending == "flag" else itertools.count()
        self.draw_id = ids.__next__

        build_scene(self)
        self.bodies = [Body(self, agent) for agent in self.enabled_agents]
        self.infos = {body.brain: [] for body in self.bodies}
        # A dry run finds what a build has stored: its shapes and its parameters' defaults.
        self._reset()
        self.shapes = {body.brain: body.measure() for body in self.bodies}

    def register(self, behavior):
        """Do nothing: the brains are those of the agents that the scene starts with."""

    def parameter(self, key, default):
        return self.parameters.setdefault(key, default)

    def add_stat(self, key, value):
        self.stats.append((key, value))

    def seed(self, seed):
        self.random = np.random.default_rng(seed % 2**32)
        self.luck = luck_of(self.random)

    def run(self, exchange):
        """Play for ever. `exchange(infos, scene_done)` hands out actions, or is true for RESET."""
        reset_wanted, silent = True, 0
        while True:
            if reset_wanted:
                self._reset()
                reset_wanted = False
            scene_done = self.generation.scene_done and 0 < self.max_step <= self.steps
            if scene_done:
                self._end_scene()
            for body in self.bodies:
                if self.steps % body.agent.decision_period == 0:
                    body.report()
            self.steps += 1
            silent += 1
            require(silent < MAX_SILENT_STEPS, "no agent is left to ask, so Unity would hang")
            if scene_done or any(self.infos.values()) or self._all_report():
                infos, self.infos = self.infos, {brain: [] for brain in self.infos}
                reset_wanted, silent = exchange(infos, scene_done), 0
            if reset_wanted and self.generation.resets_at_once:
                self._reset()
                reset_wanted = False
            for body in self.bodies:
                body.act()

    def _all_report(self):
        return self.generation.lockstep and (self.steps - 1) % self.agents[0].decision_period == 0

    def _reset(self):
        self.steps = 0
        for body in self.bodies:
            body.reset()

    def _end_scene(self):
        if not self.generation.lockstep:  # those stay done until RESET
            self._reset()
        for body in self.bodies:
            body.end_episode(interrupted=True)
