"""The problems that `check` and `train` look for, and the advice for each."""

from dataclasses import asdict, dataclass
from typing import Any

_ADVICE = {
    "exception": "Unity logs the exception and continues, but the rest of that method does not "
    "run. Actions, rewards or episode ends may be lost. To see the stack trace, keep the log with "
    "--log-dir. If an index is out of range, compare your code with the sizes in Behavior "
    "Parameters.",
    "no-sensor": "The agent cannot observe anything. Add a sensor component to it. Or set the "
    "Vector Observation Space Size in Behavior Parameters, and write a CollectObservations method.",
    "nan": "A single such value ruins the weights of a neural network. Look in the game for a "
    "division by zero, or for physics that becomes unstable at a high --time-scale.",
    "blank": "A camera needs --graphics (and Xvfb on a server), and something in its view. For "
    "any other sensor, check that the game writes to it. To leave it out, choose the other "
    "sensors with --sensor.",
    "constant": "The agent learns nothing from it. Check that the game updates it, and that Space "
    "Size in Behavior Parameters is the number of values that you add. A camera also needs "
    "--graphics. If it changes only rarely, nothing is wrong.",
    "huge": "Neural networks learn best from values between about -1 and 1. Scale the value in the "
    "game. For an observation, `normalize: true` in the config does that too, and so does "
    "Stable-Baselines3's VecNormalize.",
    "no-reward": "An agent cannot learn without rewards. Check that the game calls AddReward. If "
    "rewards are only rare, add small ones for progress, a curriculum, or a demonstration.",
    "same-reward": "All ways to play then earn the same, so there is nothing to learn. Give a "
    "reward for the goal, and check that its code is reached. SetReward replaces what AddReward "
    "gave earlier in the step.",
    "endless": "A trainer reports a return only when an episode ends. Set the agent's Max Step, "
    "or call EndEpisode in the game.",
    "lesson": "The curriculum may never go on. Lower the lesson's threshold, or make the lesson "
    "easier. `measure: reward` leaves out the group's rewards, and `total_reward` counts them.",
    "collapse": "The model has lost what it had learnt. The -best files have its best checkpoint. "
    "Start from that with --initialize-from, and with a lower learning_rate.",
    "no-winner": "Self-play takes an episode's last reward as its result, so nobody ever wins. "
    "End each game with a reward above 0 for the winner, and one below 0 for the loser.",
    "empty-mask": "The policy has no action to choose. In WriteDiscreteActionMask, keep at least "
    "one choice of each branch enabled, such as one that does nothing.",
    "seed": "The same seed does not repeat a run. ML-Agents seeds only UnityEngine.Random. Look "
    "for code that uses System.Random or the clock, and for game logic in Update that belongs in "
    "FixedUpdate.",
    "api": "Fix the other problems first, because NaN, empty masks and a seed that does not repeat "
    "a run also fail this checker. If it still fails, report this output to the unity_gym project.",
}


@dataclass(frozen=True)
class Finding:
    """One problem. Its `code` is stable, for scripts."""

    code: str
    problem: str
    behavior: str | None = None
    sensor: str | None = None

    @classmethod
    def of_behavior(cls, code: str, key: str, what: str) -> "Finding":
        """Return one whose sentence has the behavior as its subject."""
        return cls(code, f"The behavior {key!r} {what}.", key)

    @property
    def advice(self) -> str:
        """What to do."""
        return _ADVICE[self.code]

    def as_data(self) -> dict[str, Any]:
        """Return it for JSON."""
        return asdict(self) | {"advice": self.advice}
