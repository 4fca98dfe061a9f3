"""Sorts the steps of many agents into episodes, and the episodes into behaviors."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from unity_gym._envs.interface import DecisionBatch, is_before_package
from unity_gym._spaces import ActionFormat, ObservationFormat
from unity_gym._specs import BehaviorSpec
from unity_gym._ticks import Actions, Observations
from unity_gym.demos._conversion import sensors_of
from unity_gym.demos._demo import Demo, Episode, ImageOrder


class _RecordedStep(NamedTuple):
    """A decision's mask, its action in Unity's form, and the reward that followed."""

    mask: NDArray[np.bool_]
    continuous: NDArray[np.float32]
    discrete: NDArray[np.int32]
    reward: float
    group_reward: float


class Outcome(NamedTuple):
    """What an agent reports at a decision or an episode end. The reward includes the group's."""

    observation: Observations
    reward: float
    group_reward: float


@dataclass
class _OpenEpisode:
    behavior: BehaviorSpec
    seen: list[Observations]
    mask: NDArray[np.bool_]
    steps: list[_RecordedStep] = field(default_factory=list)
    action: tuple[NDArray[np.float32], NDArray[np.int32]] | None = None  # until its outcome comes

    def complete_step(self, outcome: Outcome) -> None:
        if self.action:
            rewards = float(outcome.reward), float(outcome.group_reward)
            self.steps.append(_RecordedStep(self.mask, *self.action, *rewards))
            self.seen.append(_copied(outcome.observation))
            self.action = None

    def episode(self, terminated: bool = False, truncated: bool = False) -> Episode:
        masks, continuous, discrete, rewards, group = map(np.array, zip(*self.steps, strict=True))
        sensors = tuple(np.stack(sensor) for sensor in zip(*self.seen, strict=True))
        return Episode(
            ObservationFormat(self.behavior.sensors).batch(sensors, len(self.seen)),
            ActionFormat(self.behavior.actions).to_batch(Actions(continuous, discrete)),
            rewards,
            terminated,
            truncated,
            masks if self.behavior.actions.branches else None,
            group,
        )


class EpisodeLog:
    """Follows each slot's episode, in Unity's terms. It copies the arrays that it keeps."""

    def __init__(self, package_version: str) -> None:
        self._package_version = package_version
        self._playing: dict[int, _OpenEpisode] = {}
        self._finished: list[tuple[int, BehaviorSpec, Episode]] = []
        self._checked: set[BehaviorSpec] = set()

    def check(self, behavior: BehaviorSpec) -> None:
        """Raise `ValueError` now if no file can hold the behavior's sensors."""
        if behavior not in self._checked:
            sensors_of(ObservationFormat(behavior.sensors).space)
            self._checked.add(behavior)

    def add_decision(
        self, slot: int, behavior: BehaviorSpec, outcome: Outcome, mask: NDArray[np.bool_]
    ) -> None:
        """Complete the slot's step, or begin its episode."""
        if playing := self._playing.get(slot):
            playing.complete_step(outcome)
            playing.mask = mask.copy()
        else:
            self.check(behavior)
            self._playing[slot] = _OpenEpisode(
                behavior, [_copied(outcome.observation)], mask.copy()
            )

    def add_decisions(self, batch: DecisionBatch) -> None:
        """Call `add_decision` for each row of a batch."""
        for row in batch.starts:
            self.cut(batch.slots[row])
        for row, slot in enumerate(batch.slots):
            seen = tuple(sensor[row] for sensor in batch.observations)
            outcome = Outcome(seen, batch.rewards[row], batch.group_rewards[row])
            self.add_decision(slot, batch.behavior, outcome, batch.masks[row])

    def add_actions(self, slots: Sequence[int], actions: Actions) -> None:
        """Record the actions for these slots' latest decisions."""
        for row, slot in enumerate(slots):
            if playing := self._playing.get(slot):
                playing.action = actions.continuous[row].copy(), actions.discrete[row].copy()

    def add_end(self, slot: int, outcome: Outcome, truncated: bool) -> None:
        """Complete the slot's last step, and its episode."""
        if playing := self._playing.get(slot):
            playing.complete_step(outcome)
            self._finish(slot, not truncated, truncated)

    def last_seen(self, slot: int) -> Observations | None:
        """Return the observation of the slot's latest decision, if its episode is running."""
        return self._playing[slot].seen[-1] if slot in self._playing else None

    def cut(self, slot: int) -> None:
        """Leave the slot's episode unfinished, without an action whose outcome never came."""
        self._finish(slot, False, False)

    def cut_all(self) -> None:
        """Call `cut` for every slot."""
        for slot in list(self._playing):
            self.cut(slot)

    def demos(self, counts: Mapping[int, int] | None = None) -> dict[str, Demo]:
        """Return each behavior's episodes: all so far, or each slot's first `counts` that ended.

        A name has no team in it, unless the behavior's teams have different spaces.
        """
        left, kept = Counter(counts), []
        for slot, behavior, episode in self._finished:
            if counts is None or left[slot] > 0:
                left[slot] -= 1
                kept.append((behavior, episode))
        if counts is None:
            kept += [(own.behavior, own.episode()) for own in self._playing.values() if own.steps]
        layouts = Counter(name for name, _ in {(b.name, b.layout) for b, _ in kept})
        demos: dict[str, Demo] = {}
        firsts: dict[str, BehaviorSpec] = {}
        for behavior in sorted({behavior for behavior, _ in kept}, key=lambda b: (b.name, b.team)):
            firsts.setdefault(_name(behavior, layouts), behavior)
        for name, first in firsts.items():
            own = [_with_keys(e, first) for b, e in kept if _name(b, layouts) == name]
            demos[name] = demo_of(first, own, self._package_version)
        return demos

    def _finish(self, slot: int, terminated: bool, truncated: bool) -> None:
        if (playing := self._playing.pop(slot, None)) and playing.steps:
            self._finished.append((slot, playing.behavior, playing.episode(terminated, truncated)))


def demo_of(behavior: BehaviorSpec, episodes: list[Episode], package_version: str) -> Demo:
    """Return a demo of the behavior's episodes, from a build with that ML-Agents package."""
    order: ImageOrder = "hwc" if is_before_package(package_version, 3) else "chw"
    observations, actions = ObservationFormat(behavior.sensors), ActionFormat(behavior.actions)
    return Demo(behavior.key, observations.space, actions.space, episodes, order)


def _name(behavior: BehaviorSpec, layouts: Counter[str]) -> str:
    return behavior.key if layouts[behavior.name] > 1 else behavior.name


def _with_keys(episode: Episode, behavior: BehaviorSpec) -> Episode:
    """Use the sensor names of the lowest team, as an env does. Other teams' names may differ."""
    if len(behavior.sensors) < 2:
        return episode
    keys = [sensor.key for sensor in behavior.sensors]
    return replace(
        episode, observations=dict(zip(keys, episode.observations.values(), strict=True))
    )


def _copied(observation: Observations) -> Observations:
    return tuple(np.array(sensor) for sensor in observation)
