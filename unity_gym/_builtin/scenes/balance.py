"""Keep a ball on a square plate by tilting it.

The observation is the plate's tilt, the ball's position and its velocity, each along x and y. The
action is the tilt to move towards, from -1 to 1 on each axis. A decision survived earns 0.1. A fall
costs 1 and terminates the episode; otherwise it is truncated after 100 decisions.

Parameters: `gravity` (9.81) and `ball_speed` (0.5), the most that the ball starts with on an axis.
Statistic: `Balance/FinalDistance`, from the center, when an episode ends.
"""

import numpy as np

from unity_gym._builtin.academy import Academy
from unity_gym._builtin.agent import Agent
from unity_gym._builtin.messages import Action, Behavior
from unity_gym._builtin.sensors import VectorSensor

DECISION_PERIOD = 5
MAX_STEP = 100 * DECISION_PERIOD
STEP_SECONDS = 0.02
EDGE = 1.0  # meters from the center
MAX_TILT = 0.35  # radians
TILT_RESPONSE = 0.3  # the share of the way to the wanted tilt that the plate covers in a step
ROLLING = 5 / 7  # a solid ball turns the rest of gravity's pull into spin
STEP_REWARD = 0.1 / DECISION_PERIOD
FALL_REWARD = -1.0


class Balancer(Agent):
    """One plate and its ball."""

    def __init__(self, academy: Academy) -> None:
        super().__init__(
            academy,
            Behavior("Balance", continuous=2),
            [VectorSensor(lambda: np.concatenate([self.tilt, self.position, self.velocity]))],
            decision_period=DECISION_PERIOD,
            max_step=MAX_STEP,
        )

    def begin_episode(self) -> None:
        """Level the plate and set the ball rolling near its center."""
        self.reward = 0.0  # a reset would carry over what the last episode had not yet reported
        self.gravity = self.academy.parameter("gravity", 9.81)
        ball_speed = self.academy.parameter("ball_speed", 0.5)
        self.tilt = np.zeros(2)
        self.position = self.academy.random.uniform(-EDGE / 2, EDGE / 2, 2)
        self.velocity = self.academy.random.uniform(-1, 1, 2) * ball_speed

    def act(self, action: Action) -> None:
        """Tilt the plate and roll the ball for one step."""
        if not self.decisions:
            return  # the ball waits until the policy has seen it
        self.tilt += TILT_RESPONSE * (np.array(action.continuous).clip(-1, 1) - self.tilt)
        self.velocity += ROLLING * self.gravity * STEP_SECONDS * np.sin(MAX_TILT * self.tilt)
        self.position += STEP_SECONDS * self.velocity
        if abs(self.position).max() > EDGE:
            self.reward += FALL_REWARD
            self.end_episode()
        else:
            self.reward += STEP_REWARD

    def end_episode(self, *, interrupted: bool = False) -> None:
        """Send the statistic at the end of every episode."""
        self.academy.add_stat("Balance/FinalDistance", float(np.hypot(*self.position)))
        super().end_episode(interrupted=interrupted)


def build(academy: Academy) -> None:
    """Put one plate in each area."""
    for _ in range(academy.num_areas):
        Balancer(academy).enable()
