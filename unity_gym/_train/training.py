"""A run: a learner for each behavior, trained until all have had their steps, and saved."""

import os
import secrets
import signal
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, TypeAlias

import numpy as np
import torch

from unity_gym._envs.async_env import UnityAsyncEnv
from unity_gym._envs.interface import EnvInterface
from unity_gym._learning.curriculum import Curriculum, Lesson, LessonChange
from unity_gym._learning.learner import Transitions
from unity_gym._learning.loop import TrainingLoop
from unity_gym._learning.progress_bars import ProgressBars
from unity_gym._reporting import did_you_mean, one_line
from unity_gym._results.history import Summary, numbers_of
from unity_gym._results.stopping import StopRequest
from unity_gym._results.tags import ELO_TAG, LESSON_PREFIX, RETURN_TAG
from unity_gym._specs import split_key
from unity_gym._train.checkpoints import read_checkpoint
from unity_gym._train.config.config_file import Config
from unity_gym._train.config.flags import env_keywords
from unity_gym._train.diagnosis import Diagnosis
from unity_gym._train.learners import is_heavy
from unity_gym._train.outcome import Outcome, described
from unity_gym._train.run_learners import RunLearners
from unity_gym._train.run_plan import RunPlan
from unity_gym._train.run_writer import RunWriter
from unity_gym.errors import UnityError
from unity_gym.side_channels import StatsAggregationMethod

# How many ticks the behaviors that need steps may be absent: as many as they have played, within
# these limits.
_LEAST_PATIENCE, _MOST_PATIENCE = 10_000, 100_000

Callback: TypeAlias = Callable[[Summary], object]


def run_training(
    plan: RunPlan, say: Callable[[str], None], bars: ProgressBars | None, callback: Callback | None
) -> Outcome:
    """Start the players and train. An error before the first step is raised.

    Args:
        say: Is given each line of progress.
        bars: If given, they take the place of a line at each summary.
        callback: Is given each summary, and stops the run by returning False.
    """
    config = plan.config.model_copy(deep=True)  # gets all that is chosen, and is stored
    if config.env_settings.seed < 0:
        config.env_settings.seed = secrets.randbelow(1_000_000)
    with ExitStack() as stack:
        stack.enter_context(plan.folder.locked())
        saved = read_checkpoint(plan.resumed) if plan.resumed else {}
        lessons = _lessons(config)
        curriculum, done = Curriculum(lessons), 0
        if saved:
            curriculum.load_state(saved["curriculum"])
            done = sum(own["steps"] for own in plan.folder.behaviors.values())
        keywords: dict[str, Any] = {"log_dir": plan.folder.logs, **env_keywords(config, plan.flags)}
        # From the first tick on: a game can read a parameter as it builds its scene.
        keywords["parameters"] = curriculum.values()
        # A resumed run should not play the same episodes again.
        keywords["seed"] = seed = config.env_settings.seed + done
        players = config.env_settings.num_envs
        kind: Callable[..., UnityAsyncEnv] = UnityAsyncEnv
        if plan.flags.ray:
            from unity_gym.cluster import UnityClusterEnv

            kind = UnityClusterEnv
            keywords |= {"address": plan.flags.ray, "cpus_per_player": plan.flags.cpus_per_player}
            keywords.setdefault("max_restarts", 0)  # the config's, and not the cluster's default
        env = stack.enter_context(kind(config.env_settings.env_path, players, **keywords))
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        _keep_freed_memory()
        return _Training(plan, config, env, lessons, seed, stack, say, bars, callback).run(saved)


def _keep_freed_memory() -> None:
    """Let a minibatch use the last one's memory, where it would otherwise wait for new pages.

    glibc keeps twice the largest block that was freed, if that had at most 32 MiB: see mallopt(3).
    """
    np.empty(31 * 2**20, np.uint8)


class _Training:
    def __init__(
        self,
        plan: RunPlan,
        config: Config,
        env: UnityAsyncEnv,
        lessons: dict[str, list[Lesson]],
        seed: int,
        stack: ExitStack,
        say: Callable[[str], None],
        bars: ProgressBars | None,
        callback: Callback | None,
    ) -> None:
        self._plan, self._env, self._say, self._bars = plan, env, say, bars
        self._loop = TrainingLoop(env, lessons, as_unity=True, on_new_behavior=self._meet_late)
        self._learners = RunLearners(plan, config, self._loop, seed)
        self._progress, self._seen = self._learners.progress, self._learners.seen
        self._writer = RunWriter(plan, config, self._loop, self._progress, self._seen, stack)
        self._stop, self._callback, self._is_stopped_by_callback = StopRequest(), callback, False
        self._lessons, self._diagnoses, self._ticks = lessons, dict[str, Diagnosis](), 0

    def run(self, saved: dict[str, Any]) -> Outcome:
        self._begin(saved)
        failure: Exception | None = None
        with self._stop.listening():
            try:
                self._learn()
            except KeyboardInterrupt:
                self._stop.signal = self._stop.signal or signal.SIGINT
                self._say("Stopping. The models are being saved.")
            except (UnityError, ValueError, OSError) as error:
                failure = error
            finally:
                with self._stop.saving():
                    failure = self._finish(failure)
        behaviors = {name: self._status(name) for name in self._progress}
        lessons, findings = self._loop.curriculum.numbers, self._writer.findings
        is_complete = self._is_done() and not failure
        return Outcome(
            behaviors, lessons, findings, self._stop.signal, failure, is_complete, self._ticks > 0
        )

    def _is_done(self) -> bool:
        return all(own.learner.is_done for own in self._progress.values())

    def _begin(self, saved: dict[str, Any]) -> None:
        """Make the learners. Only then is anything written."""
        plan = self._plan
        if saved:
            self._learners.restore(saved)
        followed = {
            lesson.completion_criteria.behavior
            for parameter in plan.config.environment_parameters.values()
            for lesson in parameter.curriculum[:-1]
            if lesson.completion_criteria
        }
        for name in sorted(followed - self._progress.keys()):
            self._loop.await_behavior(name)
        for name in list(self._env.action_spaces):
            self._meet(name)
        known = {split_key(name)[0] for name in self._progress}
        for name in sorted(plan.config.behaviors.keys() - known - self._progress.keys()):
            hint = did_you_mean(name, known)
            plan.support.note(f"No agent of {name!r} has appeared so far.{hint}")
        EnvInterface(self._env).listen_to_stats(self._add_stat)
        self._writer.add_behaviors()
        if not (saved or self._writer.keeps_old_run):
            self._writer.save([])

    def _meet(self, name: str) -> None:
        self._learners.meet(name)
        own = self._progress[name]
        self._diagnoses[name] = Diagnosis(self._seen[name].spaces.behavior, own.settings)
        self._diagnoses[name].begin_lesson(self._lessons_measuring(name))
        kind, learner = own.settings.trainer_type.upper(), own.learner
        self._say(
            f"{name!r} has had its {learner.steps:,} steps, and only plays."
            if learner.is_done
            else f"Training {name!r} with {kind}, from step {learner.steps:,} to "
            f"{learner.max_steps:,}."
        )
        # Small networks gain nothing from more threads, and the players need their cores.
        gains = any(is_heavy(each.learner.setup.spec) for each in self._progress.values())
        torch.set_num_threads(max(1, min(4, (os.cpu_count() or 1) // 2)) if gains else 1)

    def _meet_late(self, name: str) -> None:
        with self._stop.saving():
            self._meet(name)
            self._writer.add_behaviors()

    def _learn(self) -> None:
        loop, stop = self._loop, self._stop
        useful_ticks = 0
        while not (self._is_done() or self._is_stopped_by_callback):
            complete = loop.play(self._learn_meanwhile)
            stop.is_updating = True
            if len(self._env.action_spaces) > len(self._seen):
                for name in [name for name in self._env.action_spaces if name not in self._seen]:
                    self._meet_late(name)
            loop.learn(complete)
            for change in loop.curriculum.take_changes():
                self._begin_lesson(change)
            ticks = self._ticks = self._ticks + 1
            if used := [name for name, each in complete.items() if self._progress[name].add(each)]:
                useful_ticks = ticks
                for name in used:
                    self._diagnose(name, complete[name])
                self._report_and_save()
            elif ticks - useful_ticks > min(max(_LEAST_PATIENCE, useful_ticks), _MOST_PATIENCE):
                waiting = [name for name, own in self._progress.items() if not own.learner.is_done]
                raise ValueError(
                    f"The run cannot finish: {waiting} still need steps, and have had none for "
                    f"{ticks - useful_ticks:,} ticks. Keep their agents in the scene, or lower "
                    "their max_steps."
                )
            stop.is_updating = False
            if stop.signal:
                raise KeyboardInterrupt

    def _learn_meanwhile(self) -> None:
        for own in self._progress.values():
            if own.settings.threaded:
                self._stop.is_updating = True
                own.learner.learn_meanwhile()
        self._stop.is_updating = False

    def _begin_lesson(self, lesson: LessonChange) -> None:
        title = lesson.name or lesson.number
        self._say(
            f"{lesson.parameter!r} is now in lesson {title!r}, with the value {lesson.value}."
        )
        for own in self._progress.values():
            own.begin_lesson()
        for name, diagnosis in self._diagnoses.items():
            diagnosis.begin_lesson(self._lessons_measuring(name))

    def _lessons_measuring(self, name: str) -> dict[str, Lesson]:
        current = {key: self._lessons[key][n] for key, n in self._loop.curriculum.numbers.items()}
        return {key: x for key, x in current.items() if x.behavior in (name, split_key(name)[0])}

    def _diagnose(self, name: str, transitions: Transitions) -> None:
        for finding in self._diagnoses[name].add(transitions):
            if self._writer.add_finding(finding):
                self._say(f"Finding ({finding.code}): {finding.problem} {finding.advice}")

    def _report_and_save(self) -> None:
        for name, own in self._progress.items():
            if own.is_summary_due:
                steps = own.learner.steps
                past = 0 if own.learner.is_done else steps % own.settings.summary_freq
                self._summarize(name, steps - past)
            if self._bars:
                learner = own.learner
                status = learner.steps, learner.max_steps, own.recent_return, self._elo(name)
                self._bars.draw(name, *status)
        with self._stop.saving():
            self._writer.save_what_is_due()

    def _summarize(self, name: str, steps: int) -> None:
        own, self_play = self._progress[name], self._loop.self_play
        values = own.take_summary()
        for parameter, number in self._loop.curriculum.numbers.items():
            values[one_line(LESSON_PREFIX + parameter)] = number
        if name in self_play.sides:
            values[ELO_TAG] = self._elo(name)
            values["Self-play/Learning Team"] = self_play.learning_team
        values |= own.game_stats.take(values.__contains__)
        self._writer.add_summary(name, steps, values)
        if RETURN_TAG not in values and (since := own.unusual_wait):
            self._say(f"{name!r}: {steps:,} steps, and no episode has ended in the last {since:,}")
        elif not self._bars:
            self._say(described(name, self._status(name) | {"steps": steps}))
        if callback := self._callback:
            self._callback = None  # if it raises, the last summaries and the save go on without it
            answer = callback(Summary(name, steps, numbers_of(values)))
            self._is_stopped_by_callback = answer is not None and not answer
            self._callback = None if self._is_stopped_by_callback else callback

    def _finish(self, failure: Exception | None) -> Exception | None:
        """Write the last summaries and checkpoints, and return the failure to report."""
        progress, folder = self._progress, self._plan.folder
        try:
            for own in progress.values():
                own.learner.catch_up()
            if self._writer.keeps_old_run and not self._is_done():
                self._plan.support.note(
                    f"This run learnt nothing, so the earlier one stays in {str(folder.path)!r}."
                )
                return failure
            try:
                for name, own in progress.items():
                    if own.learner.steps > own.summary_steps:
                        self._summarize(name, own.learner.steps)
            finally:  # also if the callback raises
                self._writer.save_last()
        except (ValueError, OSError) as error:
            return error
        return failure

    def _add_stat(self, key: str, value: float, method: StatsAggregationMethod) -> None:
        for own in self._progress.values():  # Unity does not say which behavior it is about
            if not own.learner.is_done:
                own.game_stats.add(key, value, method)

    def _elo(self, name: str) -> float | None:
        side = self._loop.self_play.sides.get(name)
        return side.elo if side else None

    def _status(self, name: str) -> dict[str, Any]:
        own, folder = self._progress[name], self._plan.folder
        has_model = not self._writer.keeps_old_run and folder.model(name).exists()
        return {
            "steps": own.learner.steps,
            "return": own.recent_return,
            "elo": self._elo(name),
            "model": str(folder.model(name)) if has_model else None,
        }


def _lessons(config: Config) -> dict[str, list[Lesson]]:
    lessons: dict[str, list[Lesson]] = {}
    for name, parameter in config.environment_parameters.items():
        for lesson in parameter.curriculum:
            is_last = lesson is parameter.curriculum[-1]
            criteria = lesson.completion_criteria
            given = {} if is_last or not criteria else criteria.known_keys()
            own = Lesson(lesson.value.as_parameter(), name=lesson.name, **given)
            lessons.setdefault(name, []).append(own)
    return lessons
