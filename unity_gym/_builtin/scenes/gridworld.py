"""Walk the blue disc to the green square, and keep out of the red pit.

The observation is a 40×40 picture from above. The actions are up, down, left and right; a move into
a wall is masked, and wastes the turn if it is taken anyway. Each move costs 0.05. The goal adds 1
and the pit takes 1, and both terminate the episode; otherwise it is truncated after five moves for
each cell of a side.

Parameter: `size` (4), the cells to a side, rounded and kept within 2 to 12.
"""

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from unity_gym._builtin.academy import Academy
from unity_gym._builtin.agent import Agent
from unity_gym._builtin.messages import Action, Behavior
from unity_gym._builtin.sensors import CameraSensor

Cell = tuple[int, int]  # row and column, from the top left

MOVES = ((-1, 0), (1, 0), (0, -1), (0, 1))
DEFAULT_SIZE, MIN_SIZE, MAX_SIZE = 4, 2, 12
MOVE_REWARD, GOAL_REWARD, PIT_REWARD = -0.05, 1.0, -1.0

PICTURE_PIXELS = 40
WALL_PIXELS = 2
OVERSAMPLING = 4  # drawing large and shrinking gives smooth edges at any size of grid
WALL, FLOOR = (44, 48, 62), (16, 18, 26)
WALKER, GOAL, PIT = (60, 130, 255), (50, 230, 90), (250, 60, 50)


class Walker(Agent):
    """One grid, with a walker, a goal and a pit."""

    def __init__(self, academy: Academy) -> None:
        behavior = Behavior("GridWorld", branches=(len(MOVES),))
        super().__init__(academy, behavior, [CameraSensor(self._draw)])

    def begin_episode(self) -> None:
        """Put the walker, the goal and the pit on three different cells."""
        wanted_size = self.academy.parameter("size", DEFAULT_SIZE)
        self.size = round(min(max(wanted_size, MIN_SIZE), MAX_SIZE))
        self.max_step = 5 * self.size
        places = self.academy.random.choice(self.size**2, 3, replace=False)
        self.cell, self.goal, self.pit = (divmod(int(place), self.size) for place in places)

    def forbidden(self) -> list[bool]:
        """Flag the moves into a wall."""
        return [self._after(move) == self.cell for move in MOVES]

    def act(self, action: Action) -> None:
        """Make one move."""
        if not self.decisions:
            return  # the step that a reset cuts short still acts, and nobody chose that move
        self.cell = self._after(MOVES[action.discrete[0]])
        self.reward += MOVE_REWARD
        if self.cell in (self.goal, self.pit):
            self.reward += GOAL_REWARD if self.cell == self.goal else PIT_REWARD
            self.end_episode()

    def _after(self, move: tuple[int, int]) -> Cell:
        row, column = self.cell[0] + move[0], self.cell[1] + move[1]
        return (row, column) if 0 <= row < self.size and 0 <= column < self.size else self.cell

    def _draw(self) -> NDArray[np.uint8]:
        side, wall = PICTURE_PIXELS * OVERSAMPLING, WALL_PIXELS * OVERSAMPLING
        pitch = (side - 2 * wall) / self.size

        def box(cell: Cell) -> tuple[int, int, int, int]:
            top, left = (wall + index * pitch for index in cell)
            return round(left + 1), round(top + 1), round(left + pitch - 2), round(top + pitch - 2)

        picture = Image.new("RGB", (side, side), WALL)
        draw = ImageDraw.Draw(picture)
        for place in range(self.size**2):
            draw.rectangle(box(divmod(place, self.size)), FLOOR)
        draw.rectangle(box(self.goal), GOAL)
        draw.rectangle(box(self.pit), PIT)
        draw.ellipse(box(self.cell), WALKER)
        return np.asarray(picture.reduce(OVERSAMPLING))


def build(academy: Academy) -> None:
    """Put one grid in each area."""
    for _ in range(academy.num_areas):
        Walker(academy).enable()
