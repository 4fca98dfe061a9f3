"""A run's episodes, as `.demo` files."""

from collections.abc import Mapping
from pathlib import Path

from unity_gym._cli.paths import output_file
from unity_gym._envs.interface import Chooser, PendingDecisions
from unity_gym._runner.episodes import TickEvents
from unity_gym._ticks import Actions
from unity_gym.demos._episode_log import EpisodeLog, Outcome
from unity_gym.demos._writing import write_each


class DemoRecorder:
    """Records every controlled agent, with the actions of `choose`."""

    def __init__(self, path: Path, choose: Chooser, package_version: str) -> None:
        """Raise `ValueError` now, rather than after the run, if the folder does not exist."""
        self._path = output_file("--record", path)
        self._choose = choose
        self._log = EpisodeLog(package_version)

    def add_tick(self, events: TickEvents) -> None:
        """Process the next tick."""
        for end in events.ends:
            outcome = Outcome(end.observation, end.reward, end.group_reward)
            self._log.add_end(end.slot, outcome, end.truncated)
        for batch in events.decisions:
            self._log.add_decisions(batch)

    def choose(self, pending: PendingDecisions) -> Actions:
        """Return the actions, and record them."""
        actions = self._choose(pending)
        self._log.add_actions(pending.batch.slots, actions)
        return actions

    def save(self, counts: Mapping[int, int] | None) -> dict[str, int]:
        """Write each slot's first `counts` episodes, or all. Return the count for each file."""
        demos = self._log.demos(counts)
        files = write_each(self._path, demos, "recorder")
        return {str(file): len(demos[name].episodes) for name, file in files.items()}
