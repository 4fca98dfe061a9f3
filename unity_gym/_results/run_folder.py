"""A run's folder, in the layout of `mlagents-learn`. `docs/guides/train.md` has the format."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any

from unity_gym._files import DRAFT_PATTERN, RUN_STATUS_FILE, safe_file_name, write_atomic
from unity_gym._specs import split_key

CONFIG_FILE, LOCK_FILE = "configuration.yaml", ".lock"
_FORMAT = 2
_UNITYS_FILES = ("run_logs/training_status.json", "run_logs/timers.json", "*/checkpoint.pt")
_LONGEST_NAME = 60  # in characters, of which each can take four bytes
_WINDOWS_DEVICE = re.compile(r"(?i)(con|prn|aux|nul|com\d|lpt\d) *(\.|$)")
_SUFFIXES = (".onnx", ".ckpt")


class RunFolder:
    """The files of one run. Only those that it has listed as its own are ever deleted.

    Attributes:
        behaviors: By name, each one's `"folder"`, its `"steps"`, and its `"best"` checkpoint.
        options: The env's options that a resumed run takes over.
        outcome: Its `"lessons"` and `"findings"`, at the last save.
    """

    def __init__(self, path: Path) -> None:
        """Raise `ValueError` if the folder has files and is not one of our runs."""
        self.path = path
        self.checkpoint = path / "trainer.ckpt"
        self.config = path / CONFIG_FILE
        self.progress, self.report = path / "progress.csv", path / "report.html"
        self.logs = path / "run_logs"
        self.behaviors: dict[str, dict[str, Any]] = {}
        self.options: dict[str, Any] = {}
        self.outcome: dict[str, Any] = {}
        self._files: set[str] = set()
        if is_unitys_run(path):
            raise ValueError(
                f"mlagents-learn wrote {str(path)!r}, and unity-gym never changes such a folder. "
                "To go on from it in a new one, pass --resume. Or choose another --run-id."
            )
        self._as_found = self._fingerprint()
        if (path / RUN_STATUS_FILE).exists():
            self._read_status()
        elif path.exists() and any(not file.name.startswith(".") for file in path.iterdir()):
            raise ValueError(
                f"{str(path)!r} has files, and is not a run of unity-gym, so it is never changed. "
                "Choose another --run-id."
            )

    @classmethod
    def existing(cls, path: Path) -> "RunFolder":
        """Return a run to be read, or raise `ValueError` if there is none."""
        if not (path / RUN_STATUS_FILE).is_file():
            runs = sorted(
                str(file.parent)
                for near in (path, path.parent)
                for file in near.glob(f"*/{RUN_STATUS_FILE}")
            )
            hint = f" Runs nearby: {', '.join(runs[:5])}." if runs else ""
            raise ValueError(f"{str(path)!r} is not the folder of a run of unity-gym.{hint}")
        return cls(path)

    @property
    def has_models(self) -> bool:
        """Whether it holds a run that has had steps."""
        return self.checkpoint.exists() or any(own["steps"] for own in self.behaviors.values())

    def behavior_called(self, name: str | None) -> str:
        """Return the run's name for a behavior, or for its only one. Or raise `ValueError`."""
        names = list(self.behaviors)
        for own in names if name is None and len(names) == 1 else [name, split_key(name or "")[0]]:
            if own in self.behaviors:
                return own
        asked = "Name one." if name is None else f"{name!r} is not one of them."
        raise ValueError(f"The behaviors of {str(self.path)!r} are {names}. {asked}")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Make the folder, and keep other runs out of it. It must still be as it was found."""
        refusal = f"A run is training in {str(self.path)!r}. Stop it, or choose another --run-id."
        with folder_lock(self.path, refusal):
            if self._fingerprint() != self._as_found:
                raise ValueError(
                    f"Another run has written to {str(self.path)!r} while this one was starting. "
                    "Choose another --run-id, or run the command again."
                )
            for folder in (self.path, *map(self.folder, self.behaviors)):
                for draft in folder.glob(DRAFT_PATTERN):  # of a save that was killed
                    draft.unlink()
            if not (self.path / RUN_STATUS_FILE).exists():
                self._write_status()
            yield

    def clear(self) -> None:
        """Remove the checkpoints, models and events of an earlier run."""
        folders = list(map(self.folder, self.behaviors))
        self.behaviors, self.outcome = {}, {}
        self._write_status()
        self._remove([self.path / name for name in self._files])
        for folder in folders:
            with suppress(OSError):  # it stays if it holds a file of the user's
                folder.rmdir()

    def own(self, *files: Path) -> None:
        """List files as the run's own. Do it before they are written, so that none is missed."""
        names = {file.relative_to(self.path).as_posix() for file in files}
        if not names <= self._files:
            self._files |= names
            self._write_status()

    def owns(self, file: Path) -> bool:
        """Tell whether a file is on the run's list."""
        return file.relative_to(self.path).as_posix() in self._files

    def claim(self, file: Path) -> bool:
        """List a file as the run's own, unless the user has one of that name. Tell if it is."""
        if not file.exists():
            self.own(file)
        return self.owns(file)

    def note_outcome(self, **outcome: Any) -> None:
        """Store how the run stands."""
        self.outcome = outcome
        self._write_status()

    def add_behaviors(self, names: Iterable[str]) -> None:
        """Give each new behavior a folder whose name is free, on every system."""
        own = self.checkpoint, self.config, self.logs, self.progress, self.report
        fixed = (*(each.name for each in own), RUN_STATUS_FILE)
        for behavior in [name for name in names if name not in self.behaviors]:
            folders = [each["folder"] for each in self.behaviors.values()]
            taken = {n.casefold() for n in (*fixed, *folders, *(f"{n}.onnx" for n in folders))}
            name = safe_file_name(behavior, _LONGEST_NAME)
            name = f"_{name}" if _WINDOWS_DEVICE.match(name) else name
            while {name.casefold(), f"{name}.onnx".casefold()} & taken or self._is_others(name):
                name += "_"
            self.behaviors[behavior] = {"folder": name, "steps": 0, "best": None}
        self._write_status()

    def folder(self, behavior: str) -> Path:
        """Return the folder of a behavior's checkpoints and events."""
        return self.path / safe_file_name(self.behaviors[behavior]["folder"])

    def model(self, behavior: str, best: bool = False) -> Path:
        """Return the path of a behavior's latest model for Unity, or of its best one."""
        if best:
            return self.numbered(behavior, "best", ".onnx")
        return self.path / f"{self.folder(behavior).name}.onnx"

    def numbered(self, behavior: str, steps: int | str, suffix: str) -> Path:
        """Return the path of one file of a checkpoint. `steps` can also be "best"."""
        folder = self.folder(behavior)
        return folder / f"{folder.name}-{steps}{suffix}"

    def kept_steps(self, behavior: str) -> list[int]:
        """Return the steps of a behavior's numbered checkpoints, in order."""
        name = re.escape(self.folder(behavior).name)
        found = (re.fullmatch(rf"{name}/{name}-(\d+)\.onnx", file) for file in self._files)
        return sorted(int(match[1]) for match in found if match)

    def own_checkpoint(self, behavior: str, steps: int) -> None:
        """List all files that a checkpoint may write."""
        files = [self.numbered(behavior, n, end) for n in (steps, "best") for end in _SUFFIXES]
        self.own(self.model(behavior), *files)

    def note_checkpoint(
        self, behavior: str, steps: int, rating: dict[str, Any] | None, kept: int
    ) -> None:
        """Take in a checkpoint whose files are written. Keep the newest, and a copy of the best.

        Args:
            rating: Its `"score"`, and whether that `"is_sure"`. A sure one beats any other.
            kept: How many to keep. With 0 or less, all are kept.
        """
        status = self.behaviors[behavior]
        _copy(self.numbered(behavior, steps, ".onnx"), self.model(behavior))
        if rating and (not status["best"] or _rank(rating) >= _rank(status["best"])):
            for end in _SUFFIXES:
                _copy(self.numbered(behavior, steps, end), self.numbered(behavior, "best", end))
            status["best"] = {"steps": steps, **rating}
        status["steps"] = steps
        old = [n for n in self.kept_steps(behavior) if n <= steps][:-kept] if kept > 0 else []
        self._remove([self.numbered(behavior, n, end) for n in old for end in _SUFFIXES])

    def _remove(self, files: list[Path]) -> None:
        for file in files:
            # The list may come from someone else's run, and name a place outside the folder.
            if file.parent.resolve().is_relative_to(self.path.resolve()) and file.is_file():
                file.unlink()
            self._files.discard(file.relative_to(self.path).as_posix())
        self._write_status()

    def _is_others(self, name: str) -> bool:
        place, model = self.path / name, self.path / f"{name}.onnx"
        return place.is_file() or (place / RUN_STATUS_FILE).exists() or model.exists()

    def _fingerprint(self) -> list[int]:
        files = (self.path / RUN_STATUS_FILE, self.checkpoint)
        return [file.stat().st_mtime_ns for file in files if file.exists()]

    def _write_status(self) -> None:
        status = {"format": _FORMAT, "behaviors": self.behaviors, "options": self.options}
        status |= {"outcome": self.outcome, "files": sorted(self._files)}
        write_atomic(self.path / RUN_STATUS_FILE, [json.dumps(status, indent=2).encode()])

    def _read_status(self) -> None:
        path = self.path / RUN_STATUS_FILE
        try:
            status = json.loads(path.read_bytes())
            if status["format"] <= _FORMAT:
                self.behaviors = dict(status["behaviors"])
                self.options = dict(status.get("options", {}))
                self.outcome = dict(status.get("outcome", {}))
                names = status["files"] if status["format"] > 1 else self._files_of_format_1()
                self._files = {name for name in names if not Path(name).anchor}
                return
        except (ValueError, LookupError, TypeError):
            raise ValueError(
                f"{str(path)!r} is damaged. Start a new run with --initialize-from, from the .ckpt "
                "file beside it."
            ) from None
        raise ValueError(f"{str(self.path)!r} is from a newer unity_gym. Upgrade unity_gym.")

    def _files_of_format_1(self) -> Iterator[str]:
        """Format 1 has no list, so its files are known by their names."""
        yield from (self.checkpoint.name, self.config.name)
        for folder in map(self.folder, self.behaviors):
            yield f"{folder.name}.onnx"
            ours = rf"{re.escape(folder.name)}-(\d+|best)\.(onnx|ckpt)|events\.out\.tfevents\..*"
            files = (file.name for file in folder.glob("*") if re.fullmatch(ours, file.name))
            yield from (f"{folder.name}/{name}" for name in files)


def folder_lock(folder: Path, refusal: str) -> AbstractContextManager[object]:
    """Make a folder and lock it, or raise `ValueError(refusal)` if another process has."""
    from filelock import FileLock, Timeout  # reading a run needs no extra

    folder.mkdir(parents=True, exist_ok=True)
    try:
        return FileLock(folder / LOCK_FILE).acquire(blocking=False)
    except Timeout:
        raise ValueError(refusal) from None


def is_run(path: Path) -> bool:
    """Tell whether unity-gym or `mlagents-learn` wrote the folder."""
    return (path / RUN_STATUS_FILE).is_file() or is_unitys_run(path)


def is_unitys_run(path: Path) -> bool:
    """Tell whether `mlagents-learn` wrote the folder."""
    return any(any(path.glob(pattern)) for pattern in _UNITYS_FILES)


def unitys_status(folder: Path, key: str) -> dict[str, Any]:
    """Return such a folder's "lesson_num" or "elo" by name. A run that was killed has none."""
    path = folder / "run_logs" / "training_status.json"
    try:
        status = dict(json.loads(path.read_bytes())) if path.exists() else {}
        return {name: own[key] for name, own in status.items() if key in own}
    except (ValueError, TypeError):
        raise ValueError(
            f"{str(path)!r} is damaged. Start a new run with --initialize-from."
        ) from None


def _rank(rating: dict[str, Any]) -> tuple[bool, list[float]]:
    return rating.get("is_sure", True), rating["score"]


def _copy(source: Path, target: Path) -> None:
    write_atomic(target, [source.read_bytes()])
