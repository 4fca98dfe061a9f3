"""What can spoil training, and what to do about each."""

from dataclasses import dataclass

_ADVICE = {
    "nan": "One such value ruins a network's weights. Look in the game for a division by zero, or "
    "for physics that blows up at a high --time-scale.",
    "blank": "A camera needs --graphics (on a server, Xvfb) and something in its view. For another "
    "sensor, see that the game writes to it, or leave it out with --sensor.",
    "constant": "It tells the agent nothing. See that the game updates it and that a camera has "
    "--graphics, or leave it out with --sensor. If it changes only rarely, raise --ticks.",
    "huge": "Networks learn best from values near 1. Scale it in the game, or normalize it in "
    "Python, for example with Stable-Baselines3's VecNormalize.",
    "no-reward": "There is nothing to learn from. See that the game calls AddReward. If rewards "
    "are just rare, raise --ticks, and consider shaping them or a curriculum.",
    "endless": "Trainers report returns only as episodes end. Set the agent's Max Step or call "
    "EndEpisode in the game. If episodes are just long, raise --ticks.",
    "empty-mask": "A masked policy has nothing to choose from. Keep one choice in each branch "
    "enabled in WriteDiscreteActionMask, such as one that does nothing.",
    "seed": "Runs cannot be repeated. ML-Agents seeds only UnityEngine.Random: look for "
    "System.Random, the clock, or game logic in Update rather than FixedUpdate.",
    "api": "Fix any other finding first, since NaN, empty masks and a seed that does not repeat "
    "fail these checkers too. If this one stays, report it to unity_gym with this output.",
}


@dataclass(frozen=True)
class Finding:
    """One problem. Scripts go by its `code`."""

    code: str
    problem: str
    behavior: str | None = None
    sensor: str | None = None

    @property
    def advice(self) -> str:
        """What to do."""
        return _ADVICE[self.code]
