"""A behavior's summaries as TensorBoard events."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from torch.utils.tensorboard import SummaryWriter


class EventWriter:
    """Writes to one behavior's folder. Events from `first_step` on are of a run that was lost.

    Attributes:
        path: The file that it writes.
    """

    def __init__(self, folder: Path, first_step: int) -> None:
        before = set(folder.glob("events.*"))
        self._writer = SummaryWriter(folder, purge_step=first_step)
        (self.path,) = set(folder.glob("events.*")) - before

    def write(self, steps: int, values: Mapping[str, Any]) -> None:
        """Write numbers, and a histogram of each array."""
        for tag, value in values.items():
            if isinstance(value, np.ndarray):
                self._writer.add_histogram(tag, value, steps)
            else:
                self._writer.add_scalar(tag, value, steps)
        self._writer.flush()

    def close(self) -> None:
        """End the file."""
        self._writer.close()
