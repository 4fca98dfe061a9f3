"""Tic-tac-toe. Team 0 plays the crosses and team 1 the rings.

The crosses open the first game after a reset, so that slots and names do not depend on the seed.
Chance decides who starts the later ones.

Only the player whose turn it is requests a decision. `board` is the nine cells in reading order: 1
for the player's own marks and -1 for the other's. `camera` is the same picture for both. The action
is a cell; one that is taken is masked, and playing it anyway loses the game. A game terminates both
episodes, with 1 for the winner and -1 for the loser, or 0 for a draw.
"""

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from unity_gym._builtin.academy import Academy
from unity_gym._builtin.agent import Agent
from unity_gym._builtin.messages import Action, Behavior
from unity_gym._builtin.sensors import CameraSensor, Sensor, VectorSensor

EMPTY, CROSS, RING = 0, 1, -1
LINES = np.array(
    [(0, 1, 2), (3, 4, 5), (6, 7, 8), (0, 3, 6), (1, 4, 7), (2, 5, 8), (0, 4, 8), (2, 4, 6)]
)

CELL_PIXELS, MARGIN_PIXELS, STROKE_PIXELS = 16, 3, 2
OVERSAMPLING = 3  # drawing large and shrinking gives smooth edges
GRID, PAPER = (70, 76, 96), (16, 18, 26)
INKS = {CROSS: (60, 130, 255), RING: (250, 70, 60)}


class Contestant(Agent):
    """One side of a game."""

    def __init__(self, academy: Academy, game: "Game", team: int) -> None:
        sensors: list[Sensor] = [
            VectorSensor(lambda: self.mark * game.board, name="board"),
            CameraSensor(game.draw, name="camera"),
        ]
        behavior = Behavior("TicTacToe", team=team, branches=(9,))
        super().__init__(academy, behavior, sensors, decision_period=None)
        self.game = game
        self.mark = RING if team else CROSS

    def forbidden(self) -> list[bool]:
        """Flag the cells that are taken."""
        return [mark != EMPTY for mark in self.game.board.tolist()]

    def act(self, action: Action) -> None:
        """Mark a cell."""
        if self.decisions:  # the step that a reset cuts short still acts, and nobody chose that
            self.game.play(action.discrete[0])


class Game:
    """One board and its two contestants."""

    def __init__(self, academy: Academy) -> None:
        self.random = academy.random
        self.turn = 0  # the team to move
        self.contestants = [Contestant(academy, self, team) for team in (0, 1)]
        for contestant in self.contestants:
            contestant.enable()
        academy.on_reset.append(lambda: self._begin(starter=0))
        academy.before_step.append(lambda: self.contestants[self.turn].request_decision())

    def play(self, cell: int) -> None:
        """Make the move of the contestant whose turn it is."""
        mark = self.contestants[self.turn].mark
        if self.board[cell] != EMPTY:
            self._finish(winner=-mark)
            return
        self.board[cell] = mark
        if (self.board[LINES] == mark).all(axis=1).any():
            self._finish(winner=mark)
        elif EMPTY not in self.board:
            self._finish(winner=EMPTY)
        else:
            self.turn = 1 - self.turn

    def draw(self) -> NDArray[np.uint8]:
        """Return a picture of the board."""
        pitch, margin, stroke = (
            OVERSAMPLING * pixels for pixels in (CELL_PIXELS, MARGIN_PIXELS, STROKE_PIXELS)
        )
        picture = Image.new("RGB", (3 * pitch, 3 * pitch), PAPER)
        draw = ImageDraw.Draw(picture)
        for edge in (pitch, 2 * pitch):
            draw.line((edge, 0, edge, 3 * pitch), GRID, OVERSAMPLING)
            draw.line((0, edge, 3 * pitch, edge), GRID, OVERSAMPLING)
        for cell, mark in enumerate(self.board.tolist()):
            top, left = (index * pitch + margin for index in divmod(cell, 3))
            bottom, right = (start + pitch - 2 * margin for start in (top, left))
            if mark == CROSS:
                draw.line((left, top, right, bottom), INKS[mark], stroke)
                draw.line((left, bottom, right, top), INKS[mark], stroke)
            elif mark == RING:
                draw.ellipse((left, top, right, bottom), outline=INKS[mark], width=stroke)
        return np.asarray(picture.reduce(OVERSAMPLING))

    def _begin(self, starter: int) -> None:
        self.board: NDArray[np.int64] = np.full(9, EMPTY)
        self.turn = starter

    def _finish(self, winner: int) -> None:
        for contestant in self.contestants:
            contestant.reward += winner * contestant.mark
            contestant.end_episode()
        self._begin(starter=int(self.random.integers(2)))


def build(academy: Academy) -> None:
    """Put one board in each area."""
    for _ in range(academy.num_areas):
        Game(academy)
