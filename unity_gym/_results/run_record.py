"""All that a run's folder tells of the run, as it was read at one time."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from unity_gym._results.history import Summary, read_summaries
from unity_gym._results.run_folder import RunFolder

Curve: TypeAlias = tuple[NDArray[np.int64], NDArray[np.float64]]  # steps and values


@dataclass(frozen=True)
class RunRecord:
    """Its `settings` are the text of its `configuration.yaml`."""

    folder: RunFolder
    summaries: list[Summary]
    settings: str

    @classmethod
    def of(cls, folder: RunFolder, summaries: list[Summary] | None = None) -> "RunRecord":
        """Read the settings, and the summaries unless they are given."""
        settings = folder.config.read_text("utf-8") if folder.config.exists() else ""
        return cls(folder, read_summaries(folder) if summaries is None else summaries, settings)

    @property
    def seed(self) -> int | None:
        """The seed, if it is stored."""
        seed = self._config.get("env_settings", {}).get("seed", -1)
        return seed if seed >= 0 else None

    @property
    def is_complete(self) -> bool:
        """Whether the latest checkpoint of each behavior has all its steps."""
        settings, behaviors = self._config.get("behaviors", {}), self.folder.behaviors
        return bool(behaviors) and all(
            name in settings and own["steps"] >= settings[name]["max_steps"]
            for name, own in behaviors.items()
        )

    def curves(self, behavior: str) -> dict[str, Curve]:
        """Return a behavior's curve for each tag."""
        points = defaultdict(list)
        for summary in self.summaries:
            for tag, value in summary.values.items() if summary.behavior == behavior else ():
                points[tag].append((summary.steps, value))
        return {
            tag: (np.array([steps for steps, _ in own]), np.array([value for _, value in own]))
            for tag, own in points.items()
        }

    @cached_property
    def _config(self) -> dict[str, Any]:
        import yaml  # of the train extra

        return yaml.safe_load(self.settings) or {}
