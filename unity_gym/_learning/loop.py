"""The training loop, for any kind of learner: act, step the players, learn."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from unity_gym._envs.async_env import UnityAsyncEnv
from unity_gym._envs.interface import USE_POLICIES, EnvInterface, random_chooser
from unity_gym._learning.curriculum import Curriculum, Lesson
from unity_gym._learning.experience import Experience
from unity_gym._learning.learner import Learner, Transitions
from unity_gym._learning.self_play import SelfPlay, SelfPlayManager
from unity_gym._reporting import Warnings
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
        self.curriculum = Curriculum(lessons)
        self.self_play = SelfPlayManager(self.warnings)
        self._interface = EnvInterface(env)
        self._experience = Experience(self.self_play)
        self._batches: dict[str, AgentBatch] | None = None  # observed, and not yet answered

    def add(
        self,
        behavior: str,
        learner: Learner,
        self_play: SelfPlay | None = None,
        seed: int | None = None,
    ) -> None:
        """Let a learner play a behavior. `seed` is for the choice of its opponents."""
        self.learners[behavior] = learner
        self._experience.add(behavior, learner)
        if self_play:
            self.self_play.add(behavior, learner, self_play, seed)
        self._batches = None  # episodes that are under way have no learner

    @property
    def is_playing(self) -> bool:
        """Whether the next `step` goes on with the episodes of the last one."""
        return self._batches is not None and self._interface.is_waiting_with(self._batches)

    def step(self) -> dict[str, Transitions]:
        """Play one tick, and return the transitions that the learners have taken from it."""
        complete = self.play()
        self.learn(complete)
        return complete

    def play(self) -> dict[str, Transitions]:
        """Play one tick, and return the transitions that are now complete. No weight changes.

        It resets the env instead if a lesson asks for that, or if others have used the env.
        """
        self.self_play.count_steps()
        batches, self._batches = self._batches if self.is_playing else None, None
        if batches is None:
            self.curriculum.follow(self.learners)
            self._reset()
        elif any(lesson.require_reset for lesson in self._advance_lessons()):
            self._reset()
        else:
            self.env.send({n: self._act(n, batch) for n, batch in batches.items() if len(batch)})
        batches = self.env.recv()
        complete = self._experience.observe(batches)
        self._batches = batches
        return complete

    def learn(self, complete: Mapping[str, Transitions]) -> None:
        """Give the learners and the lessons what `play` returned."""
        for name, transitions in complete.items():
            self.curriculum.add_returns(name, transitions.returns[transitions.is_last].tolist())
            self.learners[name].take(transitions)

    def state(self) -> dict[str, Any]:
        """Return the lessons and the state of self-play. The learners have states of their own."""
        return {"curriculum": self.curriculum.state(), "self_play": self.self_play.state()}

    def load_state(self, state: Mapping[str, Any]) -> None:
        """Take over what `state` returned, after the learners have taken theirs."""
        self.curriculum.load_state(state["curriculum"])
        self.self_play.load_state(state["self_play"])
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
        raise ValueError(
            f"No agent of {behavior!r} appeared in {_STEPS_TO_APPEAR} steps of random play. The "
            f"behaviors are {list(env.action_spaces)}. To train one team, pass behavior= to the "
            "env."
        )

    def _advance_lessons(self) -> list[Lesson]:
        progress = {name: learner.progress for name, learner in self.learners.items()}
        complete = self.curriculum.advance(progress)
        if complete and not any(lesson.require_reset for lesson in complete):
            self.env.set_parameters(self.curriculum.values())
        return complete

    def _reset(self) -> None:
        self._experience.cut_episodes()
        self.env.async_reset(options={"parameters": self.curriculum.values()})

    def _act(self, name: str, batch: AgentBatch) -> Any:
        if name in self.learners:
            return self._experience.act(name, batch)
        if self._interface.has_policies_for(name):
            return USE_POLICIES
        raise BehaviorWithoutModelError(name)
