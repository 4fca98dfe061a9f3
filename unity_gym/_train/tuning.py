"""Searches for good settings with Optuna. Each trial is a run, in the study's folder."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean
from typing import Any

import optuna
from optuna.trial import Trial, TrialState
from rich.console import Console

from unity_gym._results.history import Summary
from unity_gym._results.run_folder import CONFIG_FILE, LOCK_FILE, folder_lock
from unity_gym._results.tags import GROUP_RETURN_TAG, LESSON_PREFIX, RETURN_TAG
from unity_gym._train.api import run_with
from unity_gym._train.config.config_file import (
    Config,
    config_of_overrides,
    read_config,
    write_config,
)
from unity_gym._train.config.flags import Flags, run_path
from unity_gym._train.config.keys import CheckpointSettings
from unity_gym._train.config.unsupported_keys import Support
from unity_gym._train.run_plan import given_config

_STUDY, _BEST = "study.db", "best.yaml"
_SUMMARIES = 10  # in a trial. Pruning compares trials at each
_RANDOM_TRIALS = 5


@dataclass
class Tuned:
    """How a study stands.

    Attributes:
        trials: Each one's `"number"`, `"state"`, `"score"` and `"settings"`, best first.
        best: The config of the best one, if any is complete.
    """

    folder: Path
    trials: list[dict[str, Any]] = field(default_factory=list)
    best: Path | None = None
    signal: int = 0
    failure: Exception | None = None


def tune(
    flags: Flags, trials: int | None, hours: float | None, say: Callable[[str], None]
) -> Tuned:
    """Run trials until the study has so many, or for so long. A study that exists goes on."""
    config = given_config(flags, Support(say, flags.ignore_unsupported))
    asked = config if config.behavior_sections() else config_of_overrides(flags.overrides)
    sections = asked.behavior_sections().values()
    if any(own.self_play for own in sections):
        raise ValueError(
            "tune compares returns, and under self-play those stay near a draw however well the "
            "model plays. Train each config, and rank the runs with unity-gym compare."
        )
    kinds = {own.trainer_type == "sac" for own in sections}
    if len(kinds) > 1:
        raise ValueError("The config has both sac and another trainer_type. Tune one at a time.")
    steps = flags.steps or min(own.max_steps for own in sections)
    path = run_path(config, flags)
    tuned = Tuned(path if flags.run_id else path.with_name(f"{path.name}-tune"))
    seed = flags.player_options.get("seed", config.env_settings.seed)
    deadline = time.monotonic() + 3600 * (hours or math.inf)
    with _opened(tuned.folder, config, flags) as study:
        while _count(study) < (trials or math.inf) and time.monotonic() < deadline:
            # A new sampler for each trial, so that a resumed study draws what it would have drawn.
            own_seed = None if seed < 0 else (seed * 1000 + len(study.trials)) % 2**32
            study.sampler = optuna.samplers.TPESampler(
                n_startup_trials=_RANDOM_TRIALS, seed=own_seed
            )
            trial = study.ask()
            _Trial(trial, flags, steps, is_sac=True in kinds).run(study, tuned)
            _take_stock(study, tuned, config)
            say(_described(study.trials[trial.number], study))
            if tuned.signal or tuned.failure:
                break
        _take_stock(study, tuned, config)
    return tuned


class _Trial:
    def __init__(self, trial: Trial, flags: Flags, steps: int, is_sac: bool) -> None:
        self._interval = max(1, steps // _SUMMARIES)
        self._trial, self._is_pruned = trial, False
        self._returns: dict[str, list[float]] = defaultdict(list)
        self._reported = 0
        # The first trial has the settings as they were given, so the best is never worse.
        space = _suggested(trial, is_sac, self._interval * _SUMMARIES) if trial.number else {}
        space = {key: value for key, value in space.items() if key not in flags.overrides}
        trial.set_user_attr("settings", space)
        overrides = {**space, **flags.overrides, "summary_freq": self._interval}
        self._flags = replace(flags, overrides=overrides, run_id=f"trial-{trial.number}")

    def run(self, study: optuna.Study, tuned: Tuned) -> None:
        flags = replace(self._flags, results_dir=str(tuned.folder))
        support = Support(lambda line: None, flags.ignore_unsupported)
        quiet = Console(quiet=True, force_terminal=False)
        _, outcome = run_with(flags, given_config(flags, support), support, quiet, self._add)
        tuned.signal, score = outcome.signal, self._score()
        if outcome.failure and not self._trial.number:  # so the settings are not the cause
            tuned.failure = outcome.failure
        elif outcome.is_complete and score is None:
            tuned.failure = ValueError("No episode ended in a whole trial. Raise --steps.")
        if outcome.is_complete and score is not None:
            self._trial.set_user_attr("lessons", sum(outcome.lessons.values()))
            study.tell(self._trial, score)
        else:
            self._trial.set_user_attr("counts", not (tuned.signal or tuned.failure))
            study.tell(self._trial, state=TrialState.PRUNED if self._is_pruned else TrialState.FAIL)

    def _add(self, summary: Summary) -> bool:
        values = summary.values
        if RETURN_TAG in values:
            total = values[RETURN_TAG] + values.get(GROUP_RETURN_TAG, 0)
            self._returns[summary.behavior].append(total)
        tenth, score = summary.steps // self._interval, self._score()
        # In a curriculum, a trial that is further on can have a lower return.
        has_lessons = any(x for tag, x in values.items() if tag.startswith(LESSON_PREFIX))
        if score is not None and self._reported < tenth < _SUMMARIES and not has_lessons:
            self._trial.report(score, tenth)
            self._reported, self._is_pruned = tenth, self._trial.should_prune()
        return not self._is_pruned

    def _score(self) -> float | None:
        """The mean return of each behavior's last two summaries."""
        return fmean(fmean(own[-2:]) for own in self._returns.values()) if self._returns else None


def _suggested(trial: Trial, is_sac: bool, steps: int) -> dict[str, Any]:
    """Return the trial's values by key."""
    batch_size = 2 ** trial.suggest_int("log2 of batch_size", 6, 9)
    numbers: dict[str, Any] = {
        "learning_rate": trial.suggest_float("learning_rate", 1e-4, 3e-3, log=True),
        "batch_size": batch_size,
    }
    if is_sac:
        numbers["tau"] = trial.suggest_float("tau", 0.005, 0.02, log=True)
        numbers["init_entcoef"] = trial.suggest_float("init_entcoef", 0.01, 1, log=True)
        numbers["steps_per_update"] = trial.suggest_int("steps_per_update", 4, 32, log=True)
    else:
        batches = trial.suggest_int("batches in the buffer", 4, 32, log=True)
        numbers["buffer_size"] = batch_size * max(1, min(batches, steps // 10 // batch_size))
        numbers["num_epoch"] = trial.suggest_int("num_epoch", 3, 10)
        numbers["beta"] = trial.suggest_float("beta", 1e-4, 1e-2, log=True)
        numbers["lambd"] = trial.suggest_float("lambd", 0.9, 0.98)
    rounded = {
        key: float(f"{value:.3g}") if isinstance(value, float) else value
        for key, value in numbers.items()
    }
    return {f"hyperparameters.{key}": value for key, value in rounded.items()}


@contextmanager
def _opened(folder: Path, config: Config, flags: Flags) -> Iterator[optuna.Study]:
    if not (folder / _STUDY).exists() and any(x.name != LOCK_FILE for x in folder.glob("*")):
        raise ValueError(f"{str(folder)!r} has files, and is not a study. Choose another --run-id.")
    refusal = f"A study is running in {str(folder)!r}. Choose another --run-id."
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    with folder_lock(folder, refusal):
        storage = optuna.storages.RDBStorage(f"sqlite:///{folder.absolute() / _STUDY}")
        pruner = optuna.pruners.MedianPruner(n_startup_trials=3, n_warmup_steps=_SUMMARIES // 3)
        study = optuna.create_study(
            storage=storage,
            study_name="tune",
            direction="maximize",
            pruner=pruner,
            load_if_exists=True,
        )
        task = [flags.steps, repr(dict(flags.overrides)), config.model_dump_json()]
        if study.trials and study.user_attrs.get("task") != task:
            raise ValueError(
                f"The study in {str(folder)!r} has another config or other --steps, so its scores "
                "cannot be compared with new ones. Choose another --run-id."
            )
        study.set_user_attr("task", task)
        for killed in study.get_trials(states=[TrialState.RUNNING]):
            study.tell(killed.number, state=TrialState.FAIL)
        try:
            yield study
        finally:
            storage.engine.dispose()


def _count(study: optuna.Study) -> int:
    """A trial that was stopped from outside does not count."""
    return sum(
        x.state is TrialState.COMPLETE or x.user_attrs.get("counts", False) for x in study.trials
    )


def _take_stock(study: optuna.Study, tuned: Tuned, given: Config) -> None:
    def rank(trial: Any) -> tuple[bool, int, float]:
        is_complete = trial.state is TrialState.COMPLETE
        score = -math.inf if trial.value is None else trial.value
        return is_complete, trial.user_attrs.get("lessons", 0), score

    ranked = sorted(study.trials, key=rank, reverse=True)
    tuned.trials = [
        {
            "number": x.number,
            "state": x.state.name.lower(),
            "score": x.value,
            "settings": x.user_attrs.get("settings", {}),
        }
        for x in ranked
    ]
    if ranked and ranked[0].state is TrialState.COMPLETE:
        best, _ = read_config(tuned.folder / f"trial-{ranked[0].number}" / CONFIG_FILE)
        best.checkpoint_settings = CheckpointSettings()
        best.env_settings.seed = given.env_settings.seed
        for name, own in best.behaviors.items():
            if before := given.settings_of(name):
                own.max_steps, own.summary_freq = before.max_steps, before.summary_freq
        best.default_settings = given.default_settings
        tuned.best = tuned.folder / _BEST
        write_config(tuned.best, best)


def _described(trial: Any, study: optuna.Study) -> str:
    if trial.state is TrialState.COMPLETE:
        best = study.best_value
        return f"Trial {trial.number}: a return of {trial.value:.4g}. The highest is {best:.4g}."
    fate = "it was behind the others" if trial.state is TrialState.PRUNED else "it could not go on"
    return f"Trial {trial.number}: stopped early, because {fate}."
