"""Three walkers must cross a trench, and one of them must fall into it to be the bridge.

The field has 3 rows and 5 columns, and the middle column is the trench. A walker that steps into
it falls: it is disabled until the group's episode ends, and the others can walk over its cell. The
group wins when both others are in the last column. It loses at a second fall, and is truncated
after 15 decisions. The choices are stay, up, down, left and right. A move into a wall is masked.

All rewards are the group's: -0.005 for each step, 0.1 for each walker that reaches the far side for
the first time, and 1 for the win. So falling pays only through what the group earns afterwards.
"""

import numpy as np
from numpy.typing import NDArray

from unity_gym._builtin.academy import Academy
from unity_gym._builtin.agent import Agent, Group
from unity_gym._builtin.messages import Action, Behavior
from unity_gym._builtin.sensors import VectorSensor

Cell = tuple[int, int]  # row and column

ROWS, COLUMNS, TRENCH = 3, 5, 2
MOVES = ((0, 0), (-1, 0), (1, 0), (0, -1), (0, 1))
ARENAS_PER_AREA, MAX_DECISIONS = 4, 15
STEP_REWARD, CROSSING_REWARD, WIN_REWARD = -0.005, 0.1, 1.0


class Walker(Agent):
    """One of an arena's three agents."""

    def __init__(self, academy: Academy, arena: "Arena") -> None:
        sensors = [VectorSensor(self._observe, name="field")]
        super().__init__(academy, Behavior("Bridge", branches=(len(MOVES),)), sensors)
        self.arena = arena
        self.cell: Cell = (0, 0)
        self.has_crossed = False

    def forbidden(self) -> list[bool]:
        """Flag the moves into a wall."""
        return [self._moved(choice) == self.cell and choice > 0 for choice in range(len(MOVES))]

    def act(self, action: Action) -> None:
        """Move by one cell."""
        if self.decisions:  # the step that a reset cuts short still acts, and nobody chose that
            self.cell = self._moved(action.discrete[0])

    def _moved(self, choice: int) -> Cell:
        row, column = self.cell[0] + MOVES[choice][0], self.cell[1] + MOVES[choice][1]
        return (row, column) if 0 <= row < ROWS and 0 <= column < COLUMNS else self.cell

    def _observe(self) -> NDArray[np.float32]:
        own_row, own_column, bridge_row = np.zeros(ROWS), np.zeros(COLUMNS), np.zeros(ROWS)
        own_row[self.cell[0]] = own_column[self.cell[1]] = 1
        if self.arena.bridge:
            bridge_row[self.arena.bridge[0]] = 1
        mates = sorted(mate.cell for mate in self.arena.walkers if mate is not self)
        places = np.divide(mates, (ROWS - 1, COLUMNS - 1)).ravel()
        return np.concatenate([own_row, own_column, bridge_row, places], dtype=np.float32)


class Arena:
    """One field, with its group."""

    def __init__(self, academy: Academy) -> None:
        self.academy = academy
        self.group = Group(academy)
        self.walkers = [Walker(academy, self) for _ in range(ROWS)]
        self._begin()
        academy.on_reset.append(self._begin)
        academy.after_step.append(self._judge)

    def _begin(self) -> None:
        self.bridge: Cell | None = None
        rows = self.academy.random.permutation(ROWS).tolist()
        for walker, row in zip(self.walkers, rows, strict=True):
            walker.cell, walker.has_crossed = (row, 0), False
            walker.enable()
            self.group.add(walker)

    def _judge(self) -> None:
        standing = [walker for walker in self.walkers if walker.group]
        is_lost = False
        self.group.add_reward(STEP_REWARD)
        for walker in list(standing):
            if walker.cell[1] == TRENCH and walker.cell != self.bridge:
                if self.bridge:
                    is_lost = True
                else:
                    self.bridge = walker.cell
                    standing.remove(walker)
                    walker.disable()
            elif walker.cell[1] > TRENCH and not walker.has_crossed:
                walker.has_crossed = True
                self.group.add_reward(CROSSING_REWARD)
        is_won = all(walker.cell[1] == COLUMNS - 1 for walker in standing)
        if is_won or is_lost or standing[0].decisions == MAX_DECISIONS:
            self.group.add_reward(WIN_REWARD * is_won)
            self.academy.add_stat("Bridge/Won", float(is_won))
            self.group.end_episode(interrupted=not (is_won or is_lost))
            self._begin()


def build(academy: Academy) -> None:
    """Put four arenas in each area."""
    for _ in range(ARENAS_PER_AREA * academy.num_areas):
        Arena(academy)
