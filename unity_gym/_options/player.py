"""The options that say how a player is started and reached."""

import math
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Literal, TypeAlias

from typing_extensions import TypedDict

from unity_gym._checks import checked_choice, optional_integer, optional_positive
from unity_gym._files import absolute_path
from unity_gym.side_channels import SideChannel
from unity_gym.side_channels._parameters import Parameter, checked_parameters

_ChannelFactory: TypeAlias = Callable[[int], Iterable[SideChannel]]


class PlayerKeywords(TypedDict, total=False):
    """How a player is started and reached.

    Attributes:
        seed: The seed of the game's random numbers: any integer from 0. Default: random.
        args: A list of extra command-line arguments for the player. Default: none.
        graphics: `True` or `False` turns graphics on or off. With `None`, the player starts without
            graphics, and starts again with them if a selected sensor may be a camera. A machine
            with no display needs Xvfb for that. Without it, you get a warning and blank images.
            Default: `None`.
        render_mode: `"human"` opens a 1280x720 window and plays in real time. `"rgb_array"` makes
            `render()` return the image of a camera sensor. Default: `None`.
        time_scale: How many seconds pass in the game for each real second. Default: 20, or 1 with
            `render_mode="human"`.
        parameters: Environment parameters: a dict from names to numbers or samplers. Default: none.
        side_channels: A list of side channels, or a function that takes a player's index and
            returns new channels. With several players, it must be a function. Default: none.
        num_areas: How many copies of the training area the game makes. A scene without a
            `TrainingAreaReplicator` ignores it. Default: 1.
        log_dir: A folder that keeps the log (`Player-0.log`) and the output (`Player-0.out`) of
            each launch. No earlier log is overwritten. Default: a temporary folder.
        timeout: How many seconds the player may take to start or to answer, or `None` for no limit.
            Only the time that Python spends waiting counts. The time between your calls does not,
            and nor does a stop by Ctrl-Z. Default: 60, or `None` for `build=None`.
        port: The port to listen on. Further players use the ports after it. Default: a free port,
            or 5004 and 5005 for `build=None`.
        host: The address to listen on. The protocol has no authentication, so any program that
            reaches the port first can pretend to be the player. Default: loopback, which only this
            machine can reach.
        legacy_flags: Whether to pass `--port` and `--seed` to the player, as well as
            `--mlagents-port`. Older versions of ML-Agents need them. Turn it off if the game uses
            these flags for something else. Default: `True`.
    """

    seed: int | None
    args: Sequence[str]
    graphics: bool | None
    render_mode: Literal["human", "rgb_array"] | None
    time_scale: float | None
    parameters: Mapping[str, Parameter]
    side_channels: SideChannel | Sequence[SideChannel] | _ChannelFactory
    num_areas: int | None
    log_dir: str | os.PathLike[str] | None
    timeout: float | None
    port: int | None
    host: str | None
    legacy_flags: bool


class PlayerOptions:
    """`PlayerKeywords`, checked and with their defaults."""

    def __init__(self, given: PlayerKeywords, default_timeout: float | None) -> None:
        self.seed = optional_integer("seed", given.get("seed"), 0)
        if isinstance(args := given.get("args") or (), str):
            raise TypeError(f"args must be a list of strings, such as {args.split()}.")
        self.args = [str(word) for word in args]
        self.graphics = checked_choice("graphics", given.get("graphics"), None, True, False)
        mode = given.get("render_mode")
        self.render_mode = checked_choice("render_mode", mode, None, "human", "rgb_array")
        self.time_scale = optional_positive("time_scale", given.get("time_scale"))
        self.parameters = checked_parameters(given.get("parameters") or {})
        channels = given.get("side_channels") or ()
        if isinstance(channels, SideChannel):
            channels = [channels]
        self.side_channels = channels if callable(channels) else list(channels)
        self.num_areas = optional_integer("num_areas", given.get("num_areas"), 1, 2**31 - 1) or 1
        log_dir = given.get("log_dir")
        self.log_dir = None if log_dir is None else absolute_path(log_dir)
        timeout = given.get("timeout", default_timeout)
        self.timeout = None if timeout == math.inf else optional_positive("timeout", timeout)
        self.port = optional_integer("port", given.get("port"), 1, 65535)
        self.host = given.get("host")
        self.legacy_flags = given.get("legacy_flags", True)
        self.defers_reset = bool(given.get("defers_reset"))  # which only `DirectSimulation` gives
