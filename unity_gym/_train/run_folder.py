"""A run's folder, in the layout of `mlagents-learn`. `docs/guides/train.md` has the format."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from unity_gym._files import expanded_path, safe_file_name, write_atomic

_FORMAT = 1
_STATUS, _LOCK = "unity_gym_run.json", ".lock"
_UNITYS_FILES = ("run_logs/training_status.json", "run_logs/timers.json", "*/checkpoint.pt")
_LONGEST_NAME = 60  # in characters, of which each can take four bytes


class RunFolder:
    """The files of one run.

    Attributes:
        behaviors: By name, each one's `"folder"`, its `"steps"`, and its `"best"` checkpoint.
    """

    def __init__(self, path: Path) -> None:
        """Raise `ValueError` if the folder has files and is not one of our runs."""
        self.path = path
        self.checkpoint = path / "trainer.ckpt"
        self.config = path / "configuration.yaml"
        self.logs = path / "run_logs"
        self.behaviors: dict[str, dict[str, Any]] = {}
        if any(any(path.glob(pattern)) for pattern in _UNITYS_FILES):
            raise ValueError(
                f"mlagents-learn wrote {str(path)!r}. unity-gym never changes such a folder, and "
                "cannot read its .pt checkpoints. Choose another run."
            )
        if (path / _STATUS).exists():
            self.behaviors = _read_status(path / _STATUS)
        elif path.exists() and any(not file.name.startswith(".") for file in path.iterdir()):
            raise ValueError(
                f"{str(path)!r} has files, and is not a run of unity-gym, so it is never changed. "
                "Choose another --run-id."
            )

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Make the folder, and keep other runs out of it."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.path / _LOCK).acquire(blocking=False)
        except Timeout:
            raise ValueError(
                f"A run is training in {str(self.path)!r}. Stop it, or choose another --run-id."
            ) from None
        with lock:
            self.write_status()
            yield

    def clear(self) -> None:
        """Remove the checkpoints, models and events of an earlier run."""
        self.checkpoint.unlink(missing_ok=True)
        for name in self.behaviors:
            self.model(name).unlink(missing_ok=True)
            shutil.rmtree(self.folder(name), ignore_errors=True)
        self.behaviors = {}
        self.write_status()

    def folder(self, behavior: str) -> Path:
        """Return the folder of a behavior's checkpoints and events."""
        if behavior not in self.behaviors:
            taken = {own["folder"].casefold() for own in self.behaviors.values()}
            name = safe_file_name(behavior, _LONGEST_NAME)
            while name.casefold() in taken or (self.path / name).exists():
                name += "_"
            self.behaviors[behavior] = {"folder": name, "steps": 0, "best": None}
            self.write_status()
        return self.path / safe_file_name(self.behaviors[behavior]["folder"])

    def model(self, behavior: str) -> Path:
        """Return the path of a behavior's latest model for Unity."""
        return self.path / f"{self.folder(behavior).name}.onnx"

    def numbered(self, behavior: str, steps: int | str, suffix: str) -> Path:
        """Return the path of one file of a checkpoint. `steps` can also be "best"."""
        folder = self.folder(behavior)
        return folder / f"{folder.name}-{steps}{suffix}"

    def note_checkpoint(self, behavior: str, steps: int, score: list[float], kept: int) -> None:
        """Take in a checkpoint whose files are written. Keep the newest, and a copy of the best."""
        status = self.behaviors[behavior]
        _copy(self.numbered(behavior, steps, ".onnx"), self.model(behavior))
        if score and (not status["best"] or score >= status["best"]["score"]):
            for suffix in (".onnx", ".ckpt"):
                _copy(
                    self.numbered(behavior, steps, suffix), self.numbered(behavior, "best", suffix)
                )
            status["best"] = {"steps": steps, "score": score}
        status["steps"] = steps
        self.write_status()
        ends = [file.stem.rpartition("-")[2] for file in self.folder(behavior).glob("*.onnx")]
        numbers = sorted(int(end) for end in ends if end.isdecimal() and int(end) <= steps)
        for number in numbers[:-kept]:
            for suffix in (".onnx", ".ckpt"):
                self.numbered(behavior, number, suffix).unlink(missing_ok=True)

    def write_status(self) -> None:
        """Write the file that marks the folder as ours."""
        status = {"format": _FORMAT, "behaviors": self.behaviors}
        write_atomic(self.path / _STATUS, [json.dumps(status, indent=2).encode()])


def initial_checkpoint(place: str, results: Path) -> Path:
    """Return the checkpoint that `--initialize-from` or a behavior's `init_path` names."""
    given = expanded_path(place)
    if given.suffix in (".pt", ".onnx", ".nn"):
        raise ValueError(
            f"Training cannot start from {place!r}: unity-gym does not read Unity's {given.suffix} "
            "files. Name a run of unity-gym, or one of its .ckpt files."
        )
    path = results / given if (results / given).exists() else given
    if path.is_dir():
        path = RunFolder(path).checkpoint
    if not path.is_file():
        raise ValueError(
            f"There is no checkpoint to start from at {place!r}, or in {str(results)!r}."
        )
    return path


def _read_status(path: Path) -> dict[str, dict[str, Any]]:
    try:
        status = json.loads(path.read_bytes())
        is_newer, behaviors = status["format"] > _FORMAT, dict(status["behaviors"])
    except (ValueError, LookupError, TypeError):
        raise ValueError(
            f"{str(path)!r} is damaged. Start a new run with --initialize-from, from the .ckpt "
            "file beside it."
        ) from None
    if is_newer:
        raise ValueError(f"{str(path.parent)!r} is from a newer unity_gym. Upgrade unity_gym.")
    return behaviors


def _copy(source: Path, target: Path) -> None:
    write_atomic(target, [source.read_bytes()])
