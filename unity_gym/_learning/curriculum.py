"""Curricula: environment parameters that change as a behavior learns."""

from collections import deque
from collections.abc import Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from statistics import fmean
from typing import Any, Literal, NamedTuple

from unity_gym._checks import checked_choice, checked_integer
from unity_gym._learning.learner import Transitions
from unity_gym._reporting import did_you_mean, logger
from unity_gym.side_channels._parameters import Parameter, checked_parameters


@dataclass(frozen=True)
class Lesson:
    """One value of an environment parameter, and the condition for moving to the next lesson.

    The names are those of `mlagents-learn`. But in its config files, `"reward"` leaves out the
    group's rewards.

    Args:
        value: The parameter's value: a number or a sampler.
        threshold: The lesson is complete when its `measure` is above this. The last lesson needs
            no threshold.
        measure: `"reward"` and `"total_reward"` are the mean return of the latest episodes, with
            the group's rewards. `"progress"` is the model's steps so far divided by its total
            steps, from 0 to 1. `"elo"` is its rating in self-play.
        min_lesson_length: The number of episodes that must end during the lesson. The mean return
            is taken over the largest such number that any lesson has for the behavior.
        signal_smoothing: Smooth the mean return: 0.75 times its new value plus 0.25 times the old.
        require_reset: Reset the scenes when the next lesson begins. Otherwise the game gets the new
            value in the middle of its episodes.
        behavior: The behavior that is measured. The default is the first one that was added
            to the trainer.
        name: The lesson's name in the log.

    Raises:
        ValueError: An argument is outside its range.
    """

    value: Parameter
    threshold: float | None = None
    _: KW_ONLY
    measure: Literal["reward", "total_reward", "progress", "elo"] = "reward"
    min_lesson_length: int = 0
    signal_smoothing: bool = True
    require_reset: bool = False
    behavior: str | None = None
    name: str = ""

    def __post_init__(self) -> None:
        checked_parameters({"value": self.value})
        checked_choice("measure", self.measure, "reward", "total_reward", "progress", "elo")
        checked_integer("min_lesson_length", self.min_lesson_length, 0)
        if self.measure == "progress" and not 0 <= (self.threshold or 0) <= 1:
            raise ValueError(f"A threshold of progress is from 0 to 1, not {self.threshold}.")


class LessonChange(NamedTuple):
    """A lesson that has just begun. `number` counts from 0, and `name` may be empty."""

    parameter: str
    number: int
    name: str
    value: Parameter


class Curriculum:
    """The lessons of all parameters.

    Args:
        as_unity: The measure `"reward"` leaves out the group's rewards, as in Unity's trainer.

    Attributes:
        numbers: Each parameter's current lesson, counted from 0.
    """

    def __init__(self, lessons: Mapping[str, Sequence[Lesson]], *, as_unity: bool = False) -> None:
        for name, own in lessons.items():
            if not (isinstance(own, Sequence) and own and all(isinstance(x, Lesson) for x in own)):
                raise TypeError(f"The curriculum of {name!r} must be a list of Lessons: {own!r}.")
            if any(lesson.threshold is None for lesson in own[:-1]):
                raise ValueError(f"Each lesson of {name!r} but the last needs a threshold.")
        self._lessons = {name: list(own) for name, own in lessons.items()}
        self.numbers = dict.fromkeys(lessons, 0)
        self._smoothed = dict.fromkeys(lessons, 0.0)
        self._as_unity = as_unity
        self._returns: dict[str, deque[float]] = {}
        self._own_returns: dict[str, deque[float]] = {}
        self._changes: list[LessonChange] = []
        # The stored number and smoothed value of parameters that have no curriculum in this run.
        self._paused: dict[str, tuple[int, float]] = {}
        checked_parameters(self.values())

    def values(self) -> dict[str, Parameter]:
        """Return the value of each parameter in its current lesson."""
        return {name: self._lessons[name][number].value for name, number in self.numbers.items()}

    def follow(self, behaviors: Collection[str], rated: Collection[str]) -> None:
        """Keep these behaviors' returns. `rated` are those that have an Elo rating.

        Raises:
            ValueError: A lesson measures another behavior, or a rating that does not exist.
        """
        self._default = next(iter(behaviors))
        lengths = dict.fromkeys(behaviors, 1)
        for name, own in self._lessons.items():
            for lesson in own:
                if (behavior := lesson.behavior or self._default) not in lengths:
                    raise ValueError(
                        f"A lesson of {name!r} follows the behavior {behavior!r}, which has no "
                        f"model. The models are for {list(behaviors)}."
                        + did_you_mean(behavior, behaviors)
                    )
                if lesson.measure == "elo" and behavior not in rated:
                    raise ValueError(
                        f"A lesson of {name!r} measures the Elo of {behavior!r}, which has none. "
                        "Turn on self_play for that behavior, or choose another measure."
                    )
                lengths[behavior] = max(lengths[behavior], lesson.min_lesson_length)
        self._returns, self._own_returns = (
            {behavior: deque(kept.get(behavior, ()), n) for behavior, n in lengths.items()}
            for kept in (self._returns, self._own_returns)
        )

    def parameters_that_follow(self, behavior: str) -> list[str]:
        """Return the parameters that have a lesson which names this behavior."""
        lessons = self._lessons.items()
        return [name for name, own in lessons if any(each.behavior == behavior for each in own)]

    def add_returns(self, behavior: str, transitions: Transitions) -> None:
        """Take in the episodes that a learner has finished."""
        if len(returns := transitions.returns[is_last := transitions.is_last]):
            self._returns[behavior] += returns.tolist()
            self._own_returns[behavior] += (returns - transitions.group_returns[is_last]).tolist()

    def advance(self, progress: Mapping[str, float], elo: Mapping[str, float]) -> list[Lesson]:
        """Go on wherever a lesson is complete, and return those lessons."""
        complete = {
            name: lesson
            for name, number in self.numbers.items()
            if number + 1 < len(own := self._lessons[name])
            and self._is_complete(name, lesson := own[number], progress, elo)
        }
        for name in complete:
            self.numbers[name] = number = self.numbers[name] + 1
            lesson = self._lessons[name][number]
            self._changes.append(LessonChange(name, number, lesson.name, lesson.value))
            title = lesson.name or number
            logger.info("Parameter %r is now in lesson %r, at %r", name, title, lesson.value)
        for returns in (*self._returns.values(), *self._own_returns.values()) if complete else ():
            returns.clear()  # they were earned in an easier game
        return list(complete.values())

    def take_changes(self) -> list[LessonChange]:
        """Return the lessons that have begun since the last call."""
        changes, self._changes = self._changes, []
        return changes

    def state(self) -> dict[str, Any]:
        """Return all that a later run needs to go on."""
        paused = self._paused.items()
        return {
            "numbers": self.numbers | {name: number for name, (number, _) in paused},
            "smoothed": self._smoothed | {name: smoothed for name, (_, smoothed) in paused},
            "returns": {behavior: list(own) for behavior, own in self._returns.items()},
            "own_returns": {behavior: list(own) for behavior, own in self._own_returns.items()},
            "curricula": self._curricula(),
        }

    def load_state(self, state: Mapping[str, Any]) -> None:
        """Take over what `state` returned.

        A parameter that now has one plain value, or none, keeps its lesson for a later run.
        """
        curricula, self._paused = self._curricula(), {}
        for name, number in state["numbers"].items():
            if name in curricula:
                self.numbers[name] = min(number, len(self._lessons[name]) - 1)
                self._smoothed[name] = state["smoothed"][name]
            else:
                self._paused[name] = number, state["smoothed"][name]
        # Release 0.2.0 stored neither "curricula" nor "own_returns".
        is_same_game = set(state.get("curricula", curricula)) == set(curricula)
        self._returns, self._own_returns = (
            {behavior: deque(own) for behavior, own in state.get(key, {}).items() if is_same_game}
            for key in ("returns", "own_returns")
        )

    def _curricula(self) -> list[str]:
        return [name for name, own in self._lessons.items() if len(own) > 1]

    def _is_complete(
        self, name: str, lesson: Lesson, progress: Mapping[str, float], elo: Mapping[str, float]
    ) -> bool:
        assert lesson.threshold is not None
        behavior = lesson.behavior or self._default
        is_own = self._as_unity and lesson.measure == "reward"
        returns = (self._own_returns if is_own else self._returns)[behavior]
        if len(returns) < lesson.min_lesson_length:
            return False
        if lesson.measure in ("progress", "elo"):
            return (elo if lesson.measure == "elo" else progress)[behavior] > lesson.threshold
        if not returns:
            return False
        measure = fmean(returns)
        if lesson.signal_smoothing:
            measure = self._smoothed[name] = 0.25 * self._smoothed[name] + 0.75 * measure
        return measure > lesson.threshold
