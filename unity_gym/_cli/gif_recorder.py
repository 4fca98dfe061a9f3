"""One agent's camera, as a GIF."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from unity_gym._cli.paths import output_file
from unity_gym._envs.gif import gif_bytes
from unity_gym._envs.rendering import RENDER_FPS, camera_of, picture
from unity_gym._files import write_atomic
from unity_gym._runner.episodes import TickEvents
from unity_gym._specs import BehaviorSpec

_MAX_FRAMES = 60 * RENDER_FPS


class GifRecorder:
    """Records the first agent that has a camera. The GIF is at most a minute long."""

    def __init__(self, path: Path, behaviors: Sequence[BehaviorSpec]) -> None:
        """Raise `ValueError` now, rather than after the run, if there can be no GIF."""
        if path.suffix.lower() != ".gif":
            raise ValueError(f"--gif writes a GIF, so name a .gif file, not {str(path)!r}.")
        self.path = output_file("--gif", path)
        cameras = {b: index for b in behaviors if (index := camera_of(b.sensors)) is not None}
        if not cameras:
            sensors = {b.key: [sensor.key for sensor in b.sensors] for b in behaviors}
            raise ValueError(
                "--gif needs a camera sensor, but the first agents to request a decision have "
                f"none. Their sensors are {sensors}. Choose other agents with --behavior, or add "
                "a Camera Sensor in Unity. To watch the game in a window, pass --graphics "
                "--time-scale 1."
            )
        self._behavior, self._camera = next(iter(cameras.items()))
        self._slot: int | None = None
        self._frames: list[NDArray[np.uint8]] = []

    def add_tick(self, events: TickEvents) -> None:
        """Process the next tick."""
        for end in events.ends:
            if end.slot == self._slot and end.behavior == self._behavior:
                self._add(end.observation[self._camera])
        for batch in events.decisions:
            if batch.behavior == self._behavior:
                if self._slot is None:
                    self._slot = batch.slots[0]
                if self._slot in batch.slots:
                    self._add(batch.observations[self._camera][batch.slots.index(self._slot)])

    def save(self) -> None:
        """Write the file."""
        write_atomic(self.path, [gif_bytes(self._frames, RENDER_FPS)])

    def _add(self, view: NDArray[np.generic]) -> None:
        if len(self._frames) < _MAX_FRAMES:
            self._frames.append(picture(self._behavior.sensors[self._camera], view))
