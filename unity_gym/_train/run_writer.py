"""Writes a run's results: its settings, summaries, checkpoints and models."""

import errno
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from statistics import fmean
from typing import Any

from unity_gym._envs.interface import AgentInfo
from unity_gym._files import write_atomic
from unity_gym._learning.loop import TrainingLoop
from unity_gym._results.findings import Finding
from unity_gym._results.history import ProgressTable, Summary, numbers_of, read_summaries
from unity_gym._results.report import report_page
from unity_gym._results.run_record import RunRecord
from unity_gym._train.checkpoints import weights_entry, write_checkpoint
from unity_gym._train.config.config_file import Config, write_config
from unity_gym._train.progress import BehaviorProgress
from unity_gym._train.run_plan import RunPlan
from unity_gym._train.tensorboard_events import EventWriter
from unity_gym.onnx._export.actor_model import actor_bytes

_MOST_UNSAVED_SECONDS = 600
_SECONDS_A_REPORT = 30
_EPISODES_TO_BE_SURE = 20


class RunWriter:
    """Writes to the run's folder. With `--force`, it waits until the new run has learnt something.

    Args:
        config: The settings as they are used. The run adds each new behavior's.
        progress: Of each behavior. The run adds to this too.
        seen: The same for the behaviors that have appeared.
        stack: Closes the event files.

    Attributes:
        keeps_old_run: Whether the folder still holds the run that this one is to replace.
        findings: As data, with those of the run that is resumed.
    """

    def __init__(
        self,
        plan: RunPlan,
        config: Config,
        loop: TrainingLoop,
        progress: Mapping[str, BehaviorProgress],
        seen: Mapping[str, AgentInfo],
        stack: ExitStack,
    ) -> None:
        self._folder, self._config, self._loop = plan.folder, config, loop
        self._progress, self._seen, self._stack = progress, seen, stack
        self._has_to_clear, self._paused = not plan.resumed, plan.paused
        self._options = plan.stored_options
        self._table: ProgressTable | None = None
        self.findings = list(plan.folder.outcome.get("findings", ()) if plan.resumed else ())
        self.keeps_old_run = self._has_to_clear and plan.folder.has_models
        self._events: dict[str, EventWriter] = {}
        self._first_steps: dict[str, int] = {}
        self._unwritten: list[tuple[str, int, Mapping[str, Any]]] = []
        self._saved_at, self._checkpoints_since_save = time.monotonic(), 0
        self._reported_at = self._saved_at

    def add_behaviors(self) -> None:
        """Take in the behaviors that are new in `progress`."""
        for name, own in self._progress.items():
            self._first_steps.setdefault(name, own.learner.steps)
        if self.keeps_old_run:
            return
        with _naming_a_full_disk(self._folder.path):
            if self._has_to_clear:
                self._folder.clear()
                self._has_to_clear = False
            self._folder.options = self._options
            self._folder.add_behaviors(self._progress)
            self._table = self._table or self._progress_table()
            self._folder.own(self._folder.config, self._folder.checkpoint)
            parameters = self._config.environment_parameters | self._paused
            stored = self._config.model_copy(update={"environment_parameters": parameters})
            write_config(self._folder.config, stored)
            for name in [name for name in self._progress if name not in self._events]:
                events = EventWriter(self._folder.folder(name), self._first_steps[name] + 1)
                self._events[name] = events
                self._stack.callback(events.close)
                self._folder.own(events.path)

    def add_finding(self, finding: Finding) -> bool:
        """Keep a finding, and tell whether it is the first of its kind."""
        known = {(each["code"], each["behavior"], each["sensor"]) for each in self.findings}
        if is_new := (finding.code, finding.behavior, finding.sensor) not in known:
            self.findings.append(finding.as_data())
        return is_new

    def add_summary(self, name: str, steps: int, values: Mapping[str, Any]) -> None:
        """Write a summary, as soon as the folder is this run's."""
        self._unwritten.append((name, steps, values))
        self._write_summaries()
        if not self.keeps_old_run and time.monotonic() > self._reported_at + _SECONDS_A_REPORT:
            with _naming_a_full_disk(self._folder.path):
                self._write_report()

    def save_what_is_due(self) -> None:
        """Write the checkpoints whose time has come, and now and then the state of the run."""
        progress = self._progress.values()
        due = [name for name, own in self._progress.items() if own.is_checkpoint_due]
        if self.keeps_old_run:
            if any(own.learner.has_updated for own in progress):
                self.save(list(self._progress))
            return
        is_old = time.monotonic() > self._saved_at + _MOST_UNSAVED_SECONDS
        if due or is_old:
            # The state holds all behaviors, so it is written once for a round of checkpoints.
            self._checkpoints_since_save += len(due)
            is_round = self._checkpoints_since_save >= sum(not p.learner.is_done for p in progress)
            self.save(due, with_state=is_old or is_round)

    def save(self, checkpoints: list[str], with_state: bool = True) -> None:
        """Write the state of the run, and a checkpoint of each of these behaviors.

        Raises:
            ValueError: Training has diverged. Nothing is written.
        """
        if diverged := [name for name, own in self._progress.items() if own.learner.has_diverged]:
            raise ValueError(
                f"Training of {diverged[0]!r} has diverged: its weights are no longer finite "
                "numbers, so the last checkpoint stays as it is. Check for very large rewards or "
                "observations, or lower learning_rate."
            )
        if self.keeps_old_run:
            self.keeps_old_run = False
            self.add_behaviors()
            self._write_summaries()
        with _naming_a_full_disk(self._folder.path):
            if with_state:
                self._write_state()
                self._note_outcome()
            for name in [name for name in checkpoints if name in self._seen]:
                self._write_checkpoint(name)

    def save_last(self) -> None:
        """Write all that is new since the last checkpoints, and the report."""
        folder = self._folder
        unsaved = [
            name
            for name, own in self._progress.items()
            if self.keeps_old_run
            or own.learner.steps > folder.behaviors[name]["steps"]
            or not folder.model(name).exists()
        ]
        self.save(unsaved)
        with _naming_a_full_disk(folder.path):
            self._write_report()

    def _write_report(self) -> None:
        folder = self._folder
        self._note_outcome()
        if self._table and folder.claim(folder.report):
            page = report_page([RunRecord.of(folder, self._table.summaries)])
            write_atomic(folder.report, [page])
        self._reported_at = time.monotonic()

    def _note_outcome(self) -> None:
        parameters, numbers = self._config.environment_parameters, self._loop.curriculum.numbers
        lessons = {name: n for name, n in numbers.items() if parameters[name].curriculum[1:]}
        self._folder.note_outcome(lessons=lessons, findings=list(self.findings))

    def _progress_table(self) -> ProgressTable:
        """Return it without the rows that came after the checkpoint that the run goes on from."""
        folder, first = self._folder, self._first_steps
        kept = [x for x in read_summaries(folder) if x.steps <= first.get(x.behavior, 0)]
        return ProgressTable(folder.progress if folder.claim(folder.progress) else None, kept)

    def _write_summaries(self) -> None:
        while self._unwritten and not self.keeps_old_run:
            name, steps, values = self._unwritten.pop(0)
            with _naming_a_full_disk(self._folder.path):
                self._events[name].write(steps, values)
                assert self._table is not None
                self._table.add(Summary(name, steps, numbers_of(values)))

    def _write_state(self) -> None:
        entries = {
            name: weights_entry(own.learner, own.settings) | own.learner.state() | own.state()
            for name, own in self._progress.items()
        }
        write_checkpoint(self._folder.checkpoint, entries, **self._loop.state())
        self._saved_at, self._checkpoints_since_save = time.monotonic(), 0

    def _write_checkpoint(self, name: str) -> None:
        own, info, folder = self._progress[name], self._seen[name], self._folder
        steps, entry = own.learner.steps, weights_entry(own.learner, own.settings)
        model = actor_bytes(own.learner.actor, info.spaces.behavior, info.package_version)
        folder.own_checkpoint(name, steps)
        write_checkpoint(folder.numbered(name, steps, ".ckpt"), {name: entry})
        write_atomic(folder.numbered(name, steps, ".onnx"), [model])
        folder.note_checkpoint(name, steps, self._rating(name), own.settings.keep_checkpoints)
        own.checkpoint_steps, own.episodes_since_checkpoint = steps, 0

    def _rating(self, name: str) -> dict[str, Any] | None:
        """A later lesson is harder, and under self-play the return says little."""
        own, side = self._progress[name], self._loop.self_play.sides.get(name)
        if not (own.episodes_since_checkpoint and own.lesson_returns):
            return None
        lessons = sum(self._loop.curriculum.numbers.values())
        return {
            "score": [lessons, side.elo if side else fmean(own.lesson_returns)],
            "is_sure": len(own.lesson_returns) >= _EPISODES_TO_BE_SURE,
        }


@contextmanager
def _naming_a_full_disk(folder: object) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise OSError(
            f"The disk is full, so the run cannot be saved in {str(folder)!r}. Its last checkpoint "
            "is whole. Make room, and continue with --resume."
        ) from None
