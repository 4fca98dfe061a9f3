"""Walk through a row of rooms. One of a room's four doors leads to the next, and the others back.

The observation is the room, one-hot. The only reward is 1, for leaving the last room, which
terminates the episode. Otherwise it is truncated after 30 doors. Random play almost never earns
anything, so the scene needs curiosity or a demonstration.
"""

from unity_gym._builtin.academy import Academy
from unity_gym._builtin.agent import Agent
from unity_gym._builtin.messages import Action, Behavior
from unity_gym._builtin.sensors import VectorSensor

DOORS = 4
WAY_ON = (2, 0, 3, 1, 1, 3, 0, 2, 3, 0, 1, 2)  # each room's door that leads on
MAX_DOORS = 30


class Visitor(Agent):
    """One row of rooms, with one visitor."""

    def __init__(self, academy: Academy) -> None:
        behavior = Behavior("Doors", branches=(DOORS,))
        super().__init__(academy, behavior, [VectorSensor(self._observe)])
        self.max_step = MAX_DOORS

    def begin_episode(self) -> None:
        """Go back to the first room."""
        self.room = 0

    def act(self, action: Action) -> None:
        """Go through one door."""
        if not self.decisions:
            return  # the step that a reset cuts short still acts, and nobody chose that door
        leads_on = action.discrete[0] == WAY_ON[self.room]
        self.room = self.room + 1 if leads_on else max(0, self.room - 1)
        if self.room == len(WAY_ON):
            self.reward += 1
            self.end_episode()

    def _observe(self) -> list[float]:
        return [float(room == self.room) for room in range(len(WAY_ON))]


def build(academy: Academy) -> None:
    """Put one row of rooms in each area."""
    for _ in range(academy.num_areas):
        Visitor(academy).enable()
