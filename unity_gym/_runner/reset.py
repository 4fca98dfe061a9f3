"""Which kind of reset to make. The envs and `Simulation` share this one rule."""

import enum
from typing import NamedTuple

from unity_gym._options import SceneReset


class ResetKind(enum.Enum):
    """What a reset does to one player. The values are for the log."""

    NONE = "keeping the first observations"
    CONTINUE = "leaving it to Unity to restart the agents"
    SCENE = "resetting the scene"
    RELAUNCH = "starting a new player"


class Progress(enum.Enum):
    """What has happened to one player since its last reset."""

    UNUSED = enum.auto()  # the caller has not even seen what the constructor read
    RESET = enum.auto()  # the caller has seen the first observations, and sent no action
    PLAYED = enum.auto()
    UNFINISHED = enum.auto()  # a step or reset was begun, and the caller never got its result


class PlayerStatus(NamedTuple):
    """All that the choice depends on, for one player."""

    progress: Progress
    seed: int
    is_alive: bool  # it has sent a tick that we can reply to, or will
    has_pending_messages: bool  # parameters or side-channel messages
    is_between_episodes: bool  # no controlled agent has had an action in its current episode


def choose_reset(player: PlayerStatus, seed: int | None, mode: SceneReset) -> ResetKind:
    """Return the cheapest reset that gives new episodes, with the seed and all messages applied."""
    is_untouched = player.progress is Progress.UNUSED and not player.has_pending_messages
    if is_untouched and player.is_alive and seed in (None, player.seed):
        return ResetKind.NONE
    if seed is not None or not player.is_alive:
        return ResetKind.RELAUNCH  # Unity takes a seed only as it starts
    has_ended = player.progress is Progress.PLAYED and player.is_between_episodes
    if has_ended and mode != "always" and not player.has_pending_messages:
        return ResetKind.CONTINUE
    return full_reset(mode)


def full_reset(mode: SceneReset) -> ResetKind:
    """Return the reset that cuts episodes that are under way."""
    return ResetKind.RELAUNCH if mode == "relaunch" else ResetKind.SCENE
