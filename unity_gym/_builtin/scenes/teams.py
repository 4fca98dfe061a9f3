"""Two teams of two race for a coin on a 7×7 field. The first to take six coins wins.

Everyone sees and moves as if their team began on the left: for team 1 the field is rotated 180
degrees. The branches are stay, up, down and stay, left, right; a move into a wall is masked, and is
a stay if it is taken anyway. Runners pass through each other.

A coin is a group reward of 1 for the team that takes it and of -1 for the other. If both arrive
together, neither scores. A runner earns 0.1 of its own for each row or column that it comes nearer
to the coin, and loses as much for going away. The sixth coin terminates all four episodes;
otherwise they are truncated after 40 decisions.
"""

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from unity_gym._builtin.academy import Academy
from unity_gym._builtin.agent import Agent, Group
from unity_gym._builtin.messages import Action, Behavior
from unity_gym._builtin.sensors import CameraSensor, Sensor, VectorSensor

Cell = NDArray[np.int64]  # row and column, from the center

REACH = 3  # cells from the center to a wall
CELLS = np.argwhere(np.ones((2 * REACH + 1,) * 2)) - REACH
STARTS = ((-1, -REACH), (1, -REACH))
MOVES = (0, -1, 1)
COINS_TO_WIN, MAX_DECISIONS = 6, 40
COIN_REWARD, APPROACH_REWARD = 1.0, 0.1

CELL_PIXELS = 6
OVERSAMPLING = 3  # drawing large and shrinking gives smooth edges
GRASS, STRIPE = (22, 62, 44), (28, 76, 53)
SELF, MATE, RIVAL, COIN = (170, 215, 255), (60, 130, 255), (250, 70, 60), (255, 215, 40)


class Runner(Agent):
    """One of a match's four agents."""

    def __init__(self, academy: Academy, match: "Match", team: int) -> None:
        sensors: list[Sensor] = [
            CameraSensor(self._draw, name="camera"),
            VectorSensor(lambda: self.facing * (match.coin - self.cell) / REACH, name="coin"),
            VectorSensor(lambda: self._places().ravel() / REACH, name="runners"),
            VectorSensor(lambda: match.score[:: self.facing] / COINS_TO_WIN, name="score"),
        ]
        super().__init__(academy, Behavior("Teams", team=team, branches=(3, 3)), sensors)
        self.match = match
        self.facing = -1 if team else 1  # turns the field's directions into this team's, and back
        self.cell: Cell = np.zeros(2, np.int64)

    def forbidden(self) -> list[bool]:
        """Flag the moves into a wall."""
        place = (self.facing * self.cell).tolist()
        return [abs(index + move) > REACH for index in place for move in MOVES]

    def act(self, action: Action) -> None:
        """Move by up to one row and one column."""
        if not self.decisions:
            return  # the step that a reset cuts short still acts, and nobody chose that move
        distance = self.distance_to_coin()
        move = [self.facing * MOVES[choice] for choice in action.discrete]
        self.cell = (self.cell + move).clip(-REACH, REACH)
        self.reward += APPROACH_REWARD * (distance - self.distance_to_coin())

    def distance_to_coin(self) -> int:
        """Count the rows and the columns to the coin."""
        return int(abs(self.match.coin - self.cell).sum())

    def _places(self) -> NDArray[np.int64]:
        """Return the cells of this runner, its mate and its rivals, as its team sees them."""
        runners = sorted(self.match.runners, key=lambda r: (r.group != self.group, r != self))
        return self.facing * np.array([runner.cell for runner in runners])

    def _draw(self) -> NDArray[np.uint8]:
        pitch = CELL_PIXELS * OVERSAMPLING
        side = (2 * REACH + 1) * pitch
        picture = Image.new("RGB", (side, side), GRASS)
        draw = ImageDraw.Draw(picture)
        for left in range(pitch, side, 2 * pitch):
            draw.rectangle((left, 0, left + pitch - 1, side), STRIPE)

        def disc(cell: Cell, color: tuple[int, int, int], margin: int) -> None:
            top, left = ((cell + REACH) * pitch + margin).tolist()
            width = pitch - 1 - 2 * margin
            draw.ellipse((left, top, left + width, top + width), color)

        for cell, color in zip(self._places()[::-1], (RIVAL, RIVAL, MATE, SELF), strict=True):
            disc(cell, color, margin=0)
        disc(self.facing * self.match.coin, COIN, margin=OVERSAMPLING)
        return np.asarray(picture.reduce(OVERSAMPLING))


class Match:
    """One field, with its runners, coin and score."""

    def __init__(self, academy: Academy) -> None:
        self.random = academy.random
        self.groups = [Group(academy), Group(academy)]
        self.runners = [Runner(academy, self, team) for team in (0, 1) for _ in STARTS]
        for runner in self.runners:
            runner.enable()
            self.groups[runner.behavior.team].add(runner)
        academy.on_reset.append(self._begin)
        academy.after_step.append(self._judge)

    def _begin(self) -> None:
        self.score: NDArray[np.int64] = np.zeros(2, np.int64)
        for runner, start in zip(self.runners, 2 * STARTS, strict=True):
            runner.cell = runner.facing * np.array(start)
        self._drop_coin()

    def _drop_coin(self) -> None:
        self.coin: Cell = self.random.choice(CELLS)
        while self._teams_on_coin():
            self.coin = self.random.choice(CELLS)

    def _teams_on_coin(self) -> set[int]:
        return {runner.behavior.team for runner in self.runners if not runner.distance_to_coin()}

    def _judge(self) -> None:
        # After all four have moved, so that the order in which they act favors nobody.
        arrived = self._teams_on_coin()
        if len(arrived) == 1:
            (team,) = arrived
            self.score[team] += 1
            self.groups[team].add_reward(COIN_REWARD)
            self.groups[1 - team].add_reward(-COIN_REWARD)
        is_won = COINS_TO_WIN in self.score
        if is_won or self.runners[0].decisions == MAX_DECISIONS:
            for group in self.groups:
                group.end_episode(interrupted=not is_won)
            self._begin()
        elif arrived:
            self._drop_coin()


def build(academy: Academy) -> None:
    """Put one match in each area."""
    for _ in range(academy.num_areas):
        Match(academy)
