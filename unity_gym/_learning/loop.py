"""The training loop, for any kind of learner: act, step the players, learn."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from unity_gym._envs.async_env import UnityAsyncEnv
from unity_gym._envs.interface import USE_POLICIES, EnvInterface, random_chooser
from unity_gym._learning.curriculum import Curriculum, Lesson
from unity_gym._learning.experience import Experience
from unity_gym._learning.learner import Learner, Transitions
from unity_gym._learning.number_gate import NumberGate
from unity_gym._learning.self_play import SelfPlay, SelfPlayManager
from unity_gym._learning.unitys_self_play import UnitysSelfPlay
from unity_gym._reporting import Warnings, did_you_mean, option_name
from unity_gym._spaces.batches import AgentBatch

_STEPS_TO_APPEAR = 2000


class BehaviorWithoutModelError(ValueError):
    """Agents request a decision, and their behavior has no learner and no policy."""

    def __init__(self, behavior: str) -> None:
        super().__init__(
            f"Agents of {behavior!r} request a decision, but they have no model and no policy. "
            f"Give them a model with trainer.add(..., behavior={behavior!r}), or pass "
            f"policies={{{behavior!r}: function}} to the env."
        )
        self.behavior = behavior


class TrainingLoop:
    """Lets a learner for each behavior play in a `UnityAsyncEnv`, or in a wrapper of one.

    Args:
        as_unity: Follow the rules of Unity's trainer: self-play is `UnitysSelfPlay`, a lesson's
            `"reward"` leaves out the group's, and `add` does not reset the scene.
        on_new_behavior: `play` calls it with the name of a behavior that requests a decision, and
            has no learner and no policy. It can `add` a learner, which then gets that decision.
            If it does not, the next `play` raises `BehaviorWithoutModelError`.

    Attributes:
        learners: By behavior.
    """

    def __init__(
        self,
        env: UnityAsyncEnv,
        lessons: Mapping[str, Sequence[Lesson]],
        *,
        as_unity: bool = False,
        on_new_behavior: Callable[[str], None] | None = None,
    ) -> None:
        self.env = env
        self._as_unity = as_unity
        self._on_new_behavior = on_new_behavior
        self.warnings = Warnings()
        self.learners: dict[str, Learner] = {}
        self.curriculum = Curriculum(lessons, as_unity=as_unity)
        self.self_play = (UnitysSelfPlay if as_unity else SelfPlayManager)(self.warnings)
        self._interface = EnvInterface(env)
        self._gate = NumberGate(self._interface.warnings)
        self._experience = Experience(self.self_play, self._gate)
        self._batches: dict[str, AgentBatch] | None = None  # observed, and not yet answered

    def add(
        self,
        behavior: str,
        learner: Learner,
        self_play: SelfPlay | None = None,
        seed: int | None = None,
    ) -> None:
        """Let a learner play a behavior, which need not have appeared.

        `seed` is for the choice of its opponents.
        """
        self.learners[behavior] = learner
        if self_play:
            self.self_play.add(behavior, learner, self_play, seed)
        if not (self._as_unity and self.is_playing):
            self._batches = None
        self._experience.add(behavior, learner, (self._batches or {}).get(behavior))
        if self._batches is not None:
            self.follow_lessons()

    def follow_lessons(self) -> None:
        """Let the lessons measure the learners, or raise `ValueError` if one of them cannot."""
        self.curriculum.follow(self.learners, self.self_play.sides)

    @property
    def is_playing(self) -> bool:
        """Whether the next `step` goes on with the episodes of the last one."""
        return self._batches is not None and self._interface.is_waiting_with(self._batches)

    def step(self) -> dict[str, Transitions]:
        """Play one tick, and return the transitions that the learners have taken from it."""
        complete = self.play()
        self.learn(complete)
        return complete

    def play(self, meanwhile: Callable[[], None] | None = None) -> dict[str, Transitions]:
        """Play one tick, and return the transitions that are now complete.

        It resets the env instead if a lesson or self-play asks for that, or if others have used
        the env.

        Args:
            meanwhile: Is called while the players step.

        Raises:
            BehaviorWithoutModelError: Nothing has happened, so `add` and `play` can follow.
            ValueError: The game keeps sending unusable numbers. None has reached a learner.
        """
        batches = self._batches if self.is_playing else None
        for name in self._without_model(batches or {}):
            raise BehaviorWithoutModelError(name)
        self.self_play.count_steps()
        self._batches = None
        if batches is None:
            self.follow_lessons()
            self._reset()
        elif self._advance_lessons() or self.self_play.needs_reset:
            self._reset()
        else:
            self.env.send({n: self._act(n, batch) for n, batch in batches.items() if len(batch)})
        if meanwhile:
            meanwhile()
        batches = self.env.recv()
        if self._on_new_behavior and (new := self._without_model(batches)):
            for name in new:
                self._on_new_behavior(name)
            self.follow_lessons()
        complete = self._experience.observe(batches)
        self._batches = batches
        return complete

    def learn(self, complete: Mapping[str, Transitions]) -> None:
        """Give the learners and the lessons what `play` returned."""
        for name, transitions in complete.items():
            self.curriculum.add_returns(name, transitions)
            self.learners[name].take(transitions)

    def state(self) -> dict[str, Any]:
        """Return all that a later run needs, beside the learners' own states."""
        return {
            "curriculum": self.curriculum.state(),
            "self_play": self.self_play.state(),
            "number_gate": self._gate.state(),
        }

    def load_state(self, state: Mapping[str, Any]) -> None:
        """Take over what `state` returned, after the learners have taken theirs."""
        self.curriculum.load_state(state["curriculum"])
        self.self_play.load_state(state["self_play"])
        self._gate.load_state(state.get("number_gate", {}))  # release 0.2.0 had none
        self._batches = None

    def await_behavior(self, behavior: str) -> str:
        """Play at random until a behavior has appeared, and return its name."""
        env = self.env
        if behavior in env.action_spaces:
            return behavior
        env.async_reset()
        choose = random_chooser(0)
        for _ in range(_STEPS_TO_APPEAR):
            if behavior in env.recv():
                return behavior
            env.send(self._interface.choose_actions(choose))
        advice = f"To train one team, choose it with the env's option {option_name('behavior')}."
        if parameters := self.curriculum.parameters_that_follow(behavior):
            advice = f"The curriculum of {parameters[0]!r} names it. Write it as the scene does."
        raise ValueError(
            f"No agent of {behavior!r} appeared in {_STEPS_TO_APPEAR} steps of random play. The "
            f"behaviors are {list(env.action_spaces)}. {advice}"
            + did_you_mean(behavior, env.action_spaces)
        )

    def _without_model(self, batches: Mapping[str, AgentBatch]) -> list[str]:
        return [
            name
            for name in batches
            if name not in self.learners and not self._interface.has_policies_for(name)
        ]

    def _advance_lessons(self) -> bool:
        """Begin the lessons that are due, and return whether they need a reset."""
        progress = {name: learner.progress for name, learner in self.learners.items()}
        elo = {name: side.elo for name, side in self.self_play.sides.items()}
        complete = self.curriculum.advance(progress, elo)
        needs_reset = any(lesson.require_reset for lesson in complete)
        if complete and not (needs_reset or self.self_play.needs_reset):
            self.env.set_parameters(self.curriculum.values())
        return needs_reset

    def _reset(self) -> None:
        self._experience.cut_episodes()
        self.env.async_reset(options={"parameters": self.curriculum.values()})

    def _act(self, name: str, batch: AgentBatch) -> Any:
        return self._experience.act(name, batch) if name in self.learners else USE_POLICIES
