"""A run: a model for each behavior, trained until all have had their steps, and saved."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple

import torch
from stable_baselines3.common.logger import Logger

from unity_gym._envs.async_env import UnityAsyncEnv
from unity_gym._envs.interface import EnvInterface
from unity_gym._learning.curriculum import Curriculum
from unity_gym._learning.loop import BehaviorWithoutModelError, TrainingLoop
from unity_gym._reporting import did_you_mean
from unity_gym._specs import split_key
from unity_gym._train.config.config_file import Config, write_config
from unity_gym._train.config.flags import env_keywords
from unity_gym._train.config.keys import BehaviorSettings
from unity_gym._train.config.unsupported_keys import Unsupported
from unity_gym._train.models import chosen_settings, device_for, fitted_settings, plan_for
from unity_gym._train.progress import BehaviorProgress
from unity_gym._train.run_plan import RunPlan
from unity_gym._train.stopping import StopRequest
from unity_gym._train.tensorboard_events import EventWriter
from unity_gym.errors import DemoError, UnityError
from unity_gym.onnx import export
from unity_gym.onnx._export.sb3_model import model_bytes
from unity_gym.sb3 import Lesson, Trainer
from unity_gym.sb3._backend.checkpoint import read_checkpoint
from unity_gym.sb3._log import recent_return


class Outcome(NamedTuple):
    """How a run ended. All that it learned is saved."""

    behaviors: dict[str, dict[str, Any]]  # "steps", "return" and "elo"
    lessons: dict[str, int]
    signal: int  # that stopped it, or 0
    failure: Exception | None


def train(plan: RunPlan, say: Callable[[str], None], summarize: Callable[[str], None]) -> Outcome:
    """Start the players and train. An error before the first step is raised."""
    curriculum, settings = _curriculum(plan.config), plan.config.env_settings
    keywords: dict[str, Any] = {"log_dir": plan.folder.logs} | env_keywords(plan.config, plan.flags)
    # From the first tick on: a game can read a parameter as it builds its scene.
    saved, keywords["parameters"] = _starting_point(plan, Curriculum(curriculum))
    if settings.seed >= 0:
        # A resumed run should not play the same episodes again.
        done = sum(own["steps"] for own in plan.folder.behaviors.values()) if plan.resumes else 0
        keywords["seed"] = settings.seed + done
    with ExitStack() as stack:
        stack.enter_context(plan.folder.locked())
        env = stack.enter_context(UnityAsyncEnv(plan.flags.build, settings.num_envs, **keywords))
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        run = _Run(plan, Trainer(env, curriculum=curriculum), stack, say, summarize)
        return run.train(keywords.get("seed"), saved)


class _Run:
    def __init__(
        self,
        plan: RunPlan,
        trainer: Trainer,
        stack: ExitStack,
        say: Callable[[str], None],
        summarize: Callable[[str], None],
    ) -> None:
        self._plan, self._trainer, self._stack = plan, trainer, stack
        self._folder, self._env, self._support = plan.folder, trainer.env, plan.support
        self._say, self._summarize = say, summarize
        self._config = plan.config.model_copy(deep=True)  # gets the settings that are chosen
        self._stop = StopRequest()
        self._logged: set[str] = set()
        self._progress: dict[str, BehaviorProgress] = {}

    def train(self, seed: int | None, saved: list[str]) -> Outcome:
        self._seed, failure = seed and seed % 2**32, None
        self._begin(saved)
        with self._stop.listening():
            try:
                self._learn()
            except KeyboardInterrupt:
                self._say("Stopping. The models are being saved.")
            except (UnityError, ValueError, OSError) as error:
                failure = error
            finally:
                self._save(list(self._progress))
        if not failure and self._has_diverged():  # in its last update
            failure = ValueError(
                "Training has diverged: the model's weights are no longer finite numbers. Check "
                "for very large rewards or observations, or lower learning_rate."
            )
        behaviors = {name: self._status(name) for name in self._progress}
        return Outcome(behaviors, self._trainer.lessons, self._stop.signal, failure)

    def _begin(self, saved: list[str]) -> None:
        """Make the models. Only then is anything of an earlier run replaced."""
        plan, env = self._plan, self._env
        followed = {
            lesson.completion_criteria.behavior
            for parameter in plan.config.environment_parameters.values()
            for lesson in parameter.curriculum[:-1]
            if lesson.completion_criteria
        }
        if plan.resumes:
            if new := sorted(env.action_spaces.keys() - {*saved, *self._folder.behaviors}):
                raise ValueError(
                    f"The run has models for {saved}, and the scene has {new}. If the run was "
                    "started with --behavior, pass that again. Otherwise start a new run."
                )
            for name in saved:
                self._add_model(TrainingLoop(env, {}).await_behavior(name))
            try:
                self._trainer.load(self._folder.checkpoint)
            except ValueError as error:
                raise ValueError(
                    f"{error} To resume, use the same network settings and the same --sensor "
                    "flags as before. To start a new run, pass another --run-id."
                ) from None
        for name in [*env.action_spaces, *sorted(followed)]:
            if name not in self._progress:
                self._add_model(TrainingLoop(env, {}).await_behavior(name))
        seen = {split_key(name)[0] for name in self._progress}
        for name in sorted(plan.config.behaviors.keys() - seen - self._progress.keys()):
            hint = did_you_mean(name, seen)
            self._support.note(f"No agent of {name!r} has appeared so far.{hint}")
        if not plan.resumes:
            self._folder.clear()
        self._open_results()

    def _learn(self) -> None:
        while not self._is_complete():
            models, progress = self._trainer.models, self._progress
            left = {
                n: max(0, progress[n].settings.max_steps - m.num_timesteps)
                for n, m in models.items()
            }
            intervals = {name: own.settings.summary_freq for name, own in progress.items()}
            try:
                self._trainer.learn(left, progress, log_interval=intervals, progress_bar=True)
            except BehaviorWithoutModelError as error:
                self._add_model(error.behavior)
                self._open_results()
            if self._stop.signal:
                raise KeyboardInterrupt

    def _add_model(self, name: str) -> None:
        behavior = EnvInterface(self._env).agent_info(name).spaces.behavior
        settings = fitted_settings(self._settings_of(name), behavior, self._support)
        self._config.behaviors[name] = settings
        plan, wanted = plan_for(settings), self._config.torch_settings.device
        try:
            model = self._trainer.add(
                plan.algorithm,
                plan.policy,
                behavior=name,
                seed=self._seed,
                device=device_for(wanted, behavior, self._support),
                **plan.arguments,
            )
        except DemoError as error:  # a wrong setting, like every other refusal
            raise ValueError(f"demo_path: {error}") from None
        initial = self._plan.initial
        if path := initial.get(name) or initial.get(behavior.name) or initial.get(None):
            self._trainer.initialize_from(path, name)
        model_bytes(model)  # what cannot be exported must be known before it is trained
        self._progress[name] = BehaviorProgress(
            settings,
            plan.beta,
            self._stop,
            save=lambda is_checkpoint: self._save([name] if is_checkpoint else []),
            summarize=partial(self._summarize_behavior, name),
            is_complete=self._is_complete,
        )
        # Only a CNN gains from more threads, and the players need their cores.
        has_cameras = any(
            EnvInterface(self._env).agent_info(n).spaces.behavior.cameras for n in self._progress
        )
        torch.set_num_threads(max(1, min(4, (os.cpu_count() or 1) // 2)) if has_cameras else 1)

    def _settings_of(self, name: str) -> BehaviorSettings:
        config, flags = self._plan.config, self._plan.flags
        if settings := config.settings_of(name):
            return settings
        if flags.config and config.behaviors:
            reason = (
                "The scene has this behavior, and the file has settings only for "
                f"{list(config.behaviors)}. Write the name exactly as the scene has it."
            )
            instead = "It gets the settings that are chosen without a file."
            self._support.refuse([Unsupported(f"behaviors.{name}", reason, instead)])
        return chosen_settings(EnvInterface(self._env).agent_count(name), flags.steps)

    def _open_results(self) -> None:
        for name, model in self._trainer.models.items():
            if name not in self._logged:
                self._logged.add(name)
                writer = EventWriter(self._folder.folder(name), model.num_timesteps + 1)
                self._stack.callback(writer.close)
                model.set_logger(Logger(None, [writer]))
                kind, steps = type(model).__name__, self._progress[name].settings.max_steps
                first = model.num_timesteps
                self._say(f"Training {name!r} with {kind}, from step {first:,} to {steps:,}.")
        write_config(self._folder.config, self._config)
        self._save([])

    def _save(self, checkpoints: list[str]) -> None:
        """Write the state of the run, and a checkpoint of each of these behaviors."""
        models, folder = self._trainer.models, self._folder
        if self._has_diverged():
            self._support.note("Training has diverged, so the last checkpoint stays as it is.")
            return
        with self._stop.saving():
            self._trainer.save(folder.checkpoint)
            for name in checkpoints:
                steps, status = models[name].num_timesteps, self._status(name)
                self._trainer.save_weights(folder.numbered(name, steps, ".ckpt"), name)
                export(models[name], folder.numbered(name, steps, ".onnx"))
                # A later lesson is harder, and under self-play the return says little.
                result = status["return"] if status["elo"] is None else status["elo"]
                score = [] if result is None else [sum(self._trainer.lessons.values()), result]
                folder.note_checkpoint(
                    name, steps, score, self._progress[name].settings.keep_checkpoints
                )

    def _has_diverged(self) -> bool:
        policies = [model.policy for model in self._trainer.models.values()]
        return not all(each.isfinite().all() for own in policies for each in own.parameters())

    def _status(self, name: str) -> dict[str, Any]:
        model, elo = self._trainer.models[name], self._trainer.elo.get(name)
        return {"steps": model.num_timesteps, "return": recent_return(model), "elo": elo}

    def _summarize_behavior(self, name: str) -> None:
        self._summarize(described(name, self._status(name)))

    def _is_complete(self) -> bool:
        models = self._trainer.models
        return all(
            models[n].num_timesteps >= own.settings.max_steps for n, own in self._progress.items()
        )


def described(name: str, status: dict[str, Any]) -> str:
    """Return one line about how a behavior is doing."""
    parts = [f"{status['steps']:,} steps"]
    if status["return"] is not None:
        parts.append(f"recent return {status['return']:.3g}")
    if status["elo"] is not None:
        parts.append(f"Elo {status['elo']:.0f}")
    return f"{name!r}: {', '.join(parts)}"


def _starting_point(plan: RunPlan, curriculum: Curriculum) -> tuple[list[str], dict[str, Any]]:
    """Return the behaviors that have a saved model, and the parameters of the current lessons."""
    state = read_checkpoint(plan.folder.checkpoint) if plan.resumes else {}
    if "curriculum" in state:
        curriculum.load_state(state["curriculum"])
    return list(state.get("models", ())), curriculum.values()


def _curriculum(config: Config) -> dict[str, list[Lesson]]:
    curriculum: dict[str, list[Lesson]] = {}
    for name, parameter in config.environment_parameters.items():
        for lesson in parameter.curriculum:
            is_last = lesson is parameter.curriculum[-1]
            criteria = lesson.completion_criteria
            given = {} if is_last or not criteria else criteria.known_keys()
            own = Lesson(lesson.value.as_parameter(), name=lesson.name, **given)
            curriculum.setdefault(name, []).append(own)
    return curriculum
