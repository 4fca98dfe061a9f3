"""The results of a run, for Python code."""

import os
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from unity_gym._files import expanded_path
from unity_gym._reporting import did_you_mean
from unity_gym._results.report import notebook_html
from unity_gym._results.run_folder import RunFolder
from unity_gym._results.run_record import RunRecord


class Run:
    """The folder of a run of `train`. In a notebook, it shows its curves.

    It reads the folder each time, so it also follows a run that is still training.

    Args:
        folder: Such as `"results/balance"`.

    Attributes:
        folder: The same, as an absolute path.

    Raises:
        ValueError: The folder is not a run of unity-gym.
    """

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self._given = os.fspath(folder)
        self.folder: Path = expanded_path(folder).absolute()
        self._read()

    @property
    def seed(self) -> int | None:
        """The run's seed. It is None if a run of release 0.2.0 was not given one."""
        return RunRecord.of(self._read(), []).seed

    @property
    def complete(self) -> bool:
        """Whether each behavior has had all its steps."""
        return RunRecord.of(self._read(), []).is_complete

    def model(self, behavior: str | None = None, best: bool = False) -> Path:
        """Return the path of a behavior's `.onnx` model.

        Args:
            behavior: Its name. It can be left out if the run has only one.
            best: Take the best checkpoint, and not the latest.

        Returns:
            A file that exists.

        Raises:
            ValueError: The run has no such behavior, or has several and none was named.
            FileNotFoundError: There is no such model yet.
        """
        folder = self._read()
        name = folder.behavior_called(behavior)
        path = folder.model(name, best)
        if not path.exists():
            cause = "A best one needs an episode that has ended." if best else "Train it first."
            raise FileNotFoundError(f"{name!r} has no model at {str(path)!r}. {cause}")
        return path

    def history(
        self, tag: str, behavior: str | None = None
    ) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        """Return one curve.

        Args:
            tag: Its name in TensorBoard, such as `"Environment/Cumulative Reward"`.
            behavior: As for `model`.

        Returns:
            The steps of the summaries that have the tag, and its values.

        Raises:
            ValueError: The behavior has no such tag, or is not found as for `model`.
        """
        folder = self._read()
        name = folder.behavior_called(behavior)
        curves = RunRecord.of(folder).curves(name)
        if tag not in curves:
            hint = did_you_mean(tag, curves) or f" Its tags are {list(curves)}."
            raise ValueError(f"{name!r} has not logged {tag!r}.{hint}")
        return curves[tag]

    def __repr__(self) -> str:
        return f"Run({self._given!r})"

    def _repr_html_(self) -> str:
        return notebook_html(RunRecord.of(self._read()))

    def _read(self) -> RunFolder:
        return RunFolder.existing(self.folder)
