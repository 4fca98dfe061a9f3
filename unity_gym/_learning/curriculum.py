"""Curricula: environment parameters that change as a behavior learns."""

from collections import deque
from collections.abc import Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from statistics import fmean
from typing import Any, Literal

from unity_gym._checks import checked_choice, checked_integer
from unity_gym._reporting import logger
from unity_gym.side_channels._parameters import Parameter, checked_parameters


@dataclass(frozen=True)
class Lesson:
    """One value of an environment parameter, and the condition for moving to the next lesson.

    The names and their meanings are those of `mlagents-learn`.

    Args:
        value: The parameter's value: a number or a sampler.
        threshold: The lesson is complete when its `measure` is above this. The last lesson needs
            no threshold.
        measure: `"reward"` is the mean return of the latest episodes. `"progress"` is the model's
            steps so far divided by its total steps, from 0 to 1.
        min_lesson_length: The number of episodes that must end during the lesson. The mean return
            is taken over the largest such number that any lesson has for the behavior.
        signal_smoothing: Smooth the mean return: 0.75 times its new value plus 0.25 times the old.
        require_reset: Reset the scenes when the next lesson begins. Otherwise the game gets the new
            value in the middle of its episodes.
        behavior: The behavior whose returns or progress count. The default is the first one that
            was added to the trainer.
        name: The lesson's name in the log.

    Raises:
        ValueError: An argument is outside its range.
    """

    value: Parameter
    threshold: float | None = None
    _: KW_ONLY
    measure: Literal["reward", "progress"] = "reward"
    min_lesson_length: int = 0
    signal_smoothing: bool = True
    require_reset: bool = False
    behavior: str | None = None
    name: str = ""

    def __post_init__(self) -> None:
        checked_parameters({"value": self.value})
        checked_choice("measure", self.measure, "reward", "progress")
        checked_integer("min_lesson_length", self.min_lesson_length, 0)
        if self.measure == "progress" and not 0 <= (self.threshold or 0) <= 1:
            raise ValueError(f"A threshold of progress is from 0 to 1, not {self.threshold}.")


class Curriculum:
    """The lessons of all parameters.

    Attributes:
        numbers: Each parameter's current lesson, counted from 0.
    """

    def __init__(self, lessons: Mapping[str, Sequence[Lesson]]) -> None:
        for name, own in lessons.items():
            if not (isinstance(own, Sequence) and own and all(isinstance(x, Lesson) for x in own)):
                raise TypeError(f"The curriculum of {name!r} must be a list of Lessons: {own!r}.")
            if any(lesson.threshold is None for lesson in own[:-1]):
                raise ValueError(f"Each lesson of {name!r} but the last needs a threshold.")
        self._lessons = {name: list(own) for name, own in lessons.items()}
        self.numbers = dict.fromkeys(lessons, 0)
        self._smoothed = dict.fromkeys(lessons, 0.0)
        self._returns: dict[str, deque[float]] = {}
        checked_parameters(self.values())

    def values(self) -> dict[str, Parameter]:
        """Return the value of each parameter in its current lesson."""
        return {name: self._lessons[name][number].value for name, number in self.numbers.items()}

    def follow(self, behaviors: Collection[str]) -> None:
        """Keep these behaviors' returns, or raise `ValueError` if a lesson names another."""
        self._default = next(iter(behaviors))
        lengths = dict.fromkeys(behaviors, 1)
        for name, own in self._lessons.items():
            for lesson in own:
                if (behavior := lesson.behavior or self._default) not in lengths:
                    raise ValueError(
                        f"A lesson of {name!r} follows the behavior {behavior!r}, which has no "
                        f"model. The models are for {list(behaviors)}."
                    )
                lengths[behavior] = max(lengths[behavior], lesson.min_lesson_length)
        self._returns = {b: deque(self._returns.get(b, ()), n) for b, n in lengths.items()}

    def add_returns(self, behavior: str, returns: Sequence[float]) -> None:
        """Take in the episodes that a learner has finished."""
        self._returns[behavior].extend(returns)

    def advance(self, progress: Mapping[str, float]) -> list[Lesson]:
        """Go on wherever a lesson is complete, and return those lessons."""
        complete = {}
        for name, number in self.numbers.items():
            lesson = self._lessons[name][number]
            if number + 1 < len(self._lessons[name]) and self._is_complete(name, lesson, progress):
                complete[name] = lesson
        for name in complete:
            self.numbers[name] += 1
            lesson = self._lessons[name][self.numbers[name]]
            title = lesson.name or self.numbers[name]
            logger.info("Parameter %r is now in lesson %r, at %r", name, title, lesson.value)
        for returns in self._returns.values() if complete else ():
            returns.clear()  # they were earned in an easier game
        return list(complete.values())

    def state(self) -> dict[str, Any]:
        """Return all that a later run needs to go on."""
        returns = {behavior: list(own) for behavior, own in self._returns.items()}
        return {"numbers": self.numbers, "smoothed": self._smoothed, "returns": returns}

    def load_state(self, state: Mapping[str, Any]) -> None:
        """Take over what `state` returned, for the parameters that are in both."""
        for name in self.numbers.keys() & state["numbers"].keys():
            self.numbers[name] = min(state["numbers"][name], len(self._lessons[name]) - 1)
            self._smoothed[name] = state["smoothed"][name]
        self._returns = {behavior: deque(own) for behavior, own in state["returns"].items()}

    def _is_complete(self, name: str, lesson: Lesson, progress: Mapping[str, float]) -> bool:
        assert lesson.threshold is not None
        behavior = lesson.behavior or self._default
        if len(returns := self._returns[behavior]) < lesson.min_lesson_length:
            return False
        if lesson.measure == "progress":
            return progress[behavior] > lesson.threshold
        if not returns:
            return False
        measure = fmean(returns)
        if lesson.signal_smoothing:
            measure = self._smoothed[name] = 0.25 * self._smoothed[name] + 0.75 * measure
        return measure > lesson.threshold
