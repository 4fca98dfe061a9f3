"""What the three recorders share."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from unity_gym._envs.interface import EnvInterface
from unity_gym._spaces import BehaviorSpaces
from unity_gym.demos._demo import Alignment, action_lag
from unity_gym.demos._episode_log import EpisodeLog, Outcome, demo_of
from unity_gym.demos._writing import write_each


class BaseRecorder:
    """Keeps the episodes of `env` in a log, and writes them when it is closed."""

    env: Any
    _path: str | os.PathLike[str] | None
    _alignment: Alignment
    _log: EpisodeLog

    def close(self, **kwargs: Any) -> None:
        """Write the files and close the env. If writing fails, the recorder keeps the episodes."""
        try:
            if self._path is not None:
                write_each(self._path, self._log.demos(), self._alignment)
                self._path = None
        finally:
            self.env.close()

    def _begin(self, path: str | os.PathLike[str] | None, alignment: Alignment) -> None:
        interface = EnvInterface(self.env)
        infos = list(map(interface.agent_info, interface.agents))
        self._path, self._alignment, self._spaces = path, alignment, infos[0].spaces
        self._log = EpisodeLog(infos[0].package_version)
        self._empty = demo_of(self._spaces.behavior, [], infos[0].package_version)
        # These checks raise now, and not in `close` after all the episodes have been played.
        action_lag(alignment)
        for info in infos:
            self._log.check(info.spaces.behavior)

    def _add_end(self, row: int, end: Outcome, truncated: bool, restarted: bool) -> None:
        """An end that the env made up of the last observation, for a lost player, is no step."""
        pairs = zip(self._log.last_seen(row) or (), end.observation, strict=False)
        is_repeat = not end.reward and all(a.tobytes() == b.tobytes() for a, b in pairs)
        if truncated and restarted and is_repeat:
            self._log.cut(row)
        else:
            self._log.add_end(row, end, truncated)


def outcome_of(spaces: BehaviorSpaces, observation: Any, reward: Any, group_reward: Any) -> Outcome:
    """Return the outcome for one agent's observation in an env's space."""
    if isinstance(observation, Mapping):
        batch: Any = {key: np.asarray(part)[None] for key, part in observation.items()}
    else:
        batch = np.asarray(observation)[None]
    sensors = spaces.observations.sensor_values(batch)
    return Outcome(tuple(sensor[0] for sensor in sensors), reward, group_reward)
