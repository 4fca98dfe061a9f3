"""The options that the classes share.

An option's name, type and description are in a `TypedDict`, which every signature unpacks. Its
default and its check are in the class below that, which is all that the other layers see.

`help()` and `docs/reference/options.md` show these descriptions. After changing one, run
`python -m tools.write_options_page`.
"""

import difflib
import math
import numbers
import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, Literal, TypeAlias, TypeVar

from typing_extensions import TypedDict

from unity_gym._files import absolute_path
from unity_gym.side_channels import SideChannel
from unity_gym.side_channels._parameters import Parameter, checked_parameters

Build: TypeAlias = str | os.PathLike[str] | None
SceneReset: TypeAlias = Literal["when_needed", "always", "relaunch"]
_ChannelFactory: TypeAlias = Callable[[int], Iterable[SideChannel]]
_T = TypeVar("_T")

_VECTOR_ENVS = "UnityVectorEnv, UnityGroupEnv, sb3.UnityVecEnv"
_PETTINGZOO_ENVS = "UnityParallelEnv, UnityAECEnv"
_CLASSES_WITH_ARGUMENT = {
    "num_processes": f"UnityAsyncEnv (for any scene), {_VECTOR_ENVS}",
    "min_players": "UnityAsyncEnv",
    "idle": _VECTOR_ENVS,
    "autoreset_mode": "UnityVectorEnv",
    "max_members": "UnityGroupEnv",
    **dict.fromkeys(("respawn", "max_cycles", "max_silent_ticks"), _PETTINGZOO_ENVS),
}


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
        self.time_scale = _optional_positive("time_scale", given.get("time_scale"))
        self.parameters = checked_parameters(given.get("parameters") or {})
        channels = given.get("side_channels") or ()
        if isinstance(channels, SideChannel):
            channels = [channels]
        self.side_channels = channels if callable(channels) else list(channels)
        self.num_areas = optional_integer("num_areas", given.get("num_areas"), 1, 2**31 - 1) or 1
        log_dir = given.get("log_dir")
        self.log_dir = None if log_dir is None else absolute_path(log_dir)
        timeout = given.get("timeout", default_timeout)
        self.timeout = None if timeout == math.inf else _optional_positive("timeout", timeout)
        self.port = optional_integer("port", given.get("port"), 1, 65535)
        self.host = given.get("host")
        self.legacy_flags = given.get("legacy_flags", True)
        self.defers_reset = bool(given.get("defers_reset"))  # which only `DirectSimulation` gives


class DecodingKeywords(TypedDict, total=False):
    """How a player's messages are read.

    Attributes:
        sensors: The sensors to decode, each by its name, key or position. A behavior that has none
            of them keeps all its sensors. Default: all.
        float_image_order: The order in which uncompressed images are sent: `"hwc"` (height, width,
            channel) or `"chw"`. Packages up to 4.0.0 send HWC, whatever shape they declare. Later
            packages are assumed to send CHW. Set it if the image of a custom sensor is scrambled.
            Default: by the package's version.
        uint8_cameras: `True` returns uncompressed camera images as uint8, like compressed ones. A
            pixel outside 0 to 1 is then a `SceneError`. A sensor counts as a camera if it has 3
            dimensions, gray or RGB frames, and no `GridSensor` in its name. `False` keeps the
            floats, and turns off the warning about them for Stable-Baselines3. Default: `None`,
            which keeps the floats.
        reset_on_done: Whether the game restarts an agent when its episode ends. It is for builds up
            to API-13, which do not report this. With `False`, the observation in the agent's last
            record is used as the final one. A dict sets it for each behavior. Default: `True`.
        max_message_bytes: The size of the largest message that is accepted from a player. Default:
            256 MiB.
        max_image_bytes: The largest size that one sensor's images in one tick may have after
            decoding. Default: 256 MiB.
    """

    sensors: str | int | Sequence[str | int] | None
    float_image_order: Literal["hwc", "chw"] | None
    uint8_cameras: bool | None
    reset_on_done: bool | Mapping[str, bool]
    max_message_bytes: int
    max_image_bytes: int


class DecodingOptions:
    """`DecodingKeywords`, checked and with their defaults."""

    def __init__(self, given: DecodingKeywords) -> None:
        self.sensors = _listed("sensors", given.get("sensors"), str | numbers.Integral)
        order = given.get("float_image_order")
        self.float_image_order = checked_choice("float_image_order", order, None, "hwc", "chw")
        self.keeps_exact_gray = bool(given.get("keeps_exact_gray"))  # only `DirectSimulation` does
        as_uint8 = given.get("uint8_cameras")
        self.uint8_cameras = checked_choice("uint8_cameras", as_uint8, None, True, False)
        self.reset_on_done = choices = given.get("reset_on_done", True)
        for choice in choices.values() if isinstance(choices, Mapping) else [choices]:
            checked_choice("reset_on_done", choice, True, False)
        message_bytes = given.get("max_message_bytes", 256 * 2**20)
        self.max_message_bytes = checked_integer("max_message_bytes", message_bytes, 1)
        image_bytes = given.get("max_image_bytes", 256 * 2**20)
        self.max_image_bytes = checked_integer("max_image_bytes", image_bytes, 1)


class SimulationKeywords(PlayerKeywords, DecodingKeywords):
    """The options of `Simulation`."""


class EnvKeywords(SimulationKeywords, total=False):
    """The options of every env. They add which agents the caller controls, and in what form.

    Attributes:
        behavior: The behaviors that your code controls: a name or a list of names. `"Striker"`
            selects all teams of that behavior, and `"Striker?team=1"` selects one. In single and
            vector envs, they must all have the same spaces. If they do not, a `SceneError` lists
            the choices. Default: all.
        policies: A dict from behavior names to policies, for the agents that your code does not
            control. A policy is a function that takes a `PolicyBatch` and returns actions. Default:
            the no-op, which is zeros and the first allowed choice of each branch.
        expected_agents: How many controlled agents to wait for in each player. Without it, a vector
            env counts the agents by stepping the game at the start. Default: the agents that are
            found.
        flatten_observations: Whether to join all sensors into one float32 Box. Pixels are scaled to
            the range 0 to 1. Default: `False`, unless the class says otherwise.
        flatten_branches: Whether to join all discrete branches into one Discrete, with masks to
            match. The last branch varies fastest. Default: `False`.
        mask_format: The form of `info["action_mask"]`. `"sample"` is the form that
            `action_space.sample` takes, and `"flat"` is one array. A vector env always has a
            flat mask there. `"observation"` also puts the mask in the observation. It works in
            `UnityEnv`, `UnityVectorEnv` and the PettingZoo envs. Default: `"sample"`.
        scene_reset: What `reset()` does. `"when_needed"` resets the scene, unless Unity has already
            started new episodes. `"always"` resets it every time. `"relaunch"` is like
            `"when_needed"`, but starts a new player instead of resetting the scene. Default:
            `"when_needed"`.
        relaunch_on_seed: Whether `reset(seed=...)` may start a new player. Unity accepts a seed
            only when it starts. Default: `True`.
        max_restarts: How many times in total the env replaces a player that has crashed or stopped
            answering. Default: 0.
    """

    behavior: str | Sequence[str] | None
    policies: Mapping[str, Callable[[Any], Any]]
    expected_agents: int | None
    flatten_observations: bool | None
    flatten_branches: bool
    mask_format: Literal["sample", "flat", "observation"]
    scene_reset: SceneReset
    relaunch_on_seed: bool
    max_restarts: int


class EnvOptions:
    """What `EnvKeywords` adds, checked and with its defaults."""

    def __init__(self, given: EnvKeywords) -> None:
        self.behavior = _listed("behavior", given.get("behavior"), str)
        self.policies = given.get("policies") or {}
        if not isinstance(self.policies, Mapping) or not all(map(callable, self.policies.values())):
            raise TypeError(
                "policies must map behavior names to functions. Each takes a PolicyBatch and "
                "returns actions."
            )
        self.expected_agents = optional_integer("expected_agents", given.get("expected_agents"), 1)
        flat = given.get("flatten_observations")
        self.flatten_observations = checked_choice("flatten_observations", flat, None, True, False)
        self.has_chosen_camera_type = given.get("uint8_cameras") is not None
        joined = given.get("flatten_branches", False)
        self.flatten_branches = checked_choice("flatten_branches", joined, True, False)
        mask_format = given.get("mask_format", "sample")
        self.mask_format = checked_choice(
            "mask_format", mask_format, "sample", "flat", "observation"
        )
        self.scene_reset: SceneReset = given.get("scene_reset", "when_needed")
        checked_choice("scene_reset", self.scene_reset, "when_needed", "always", "relaunch")
        relaunch = given.get("relaunch_on_seed", True)
        self.relaunch_on_seed = checked_choice("relaunch_on_seed", relaunch, True, False)
        self.max_restarts = checked_integer("max_restarts", given.get("max_restarts", 0), 0)


class Options:
    """A caller's keyword arguments, sorted into their groups."""

    def __init__(self, given: EnvKeywords, default_timeout: float | None) -> None:
        self.player = PlayerOptions(given, default_timeout)
        self.decoding = DecodingOptions(given)
        self.env = EnvOptions(given)


def check_keywords(given: Iterable[str], known: Collection[str]) -> None:
    """Raise `TypeError` for an unknown name, with the classes that take it or a similar name."""
    for name in given:
        if name in known:
            continue
        if name in _CLASSES_WITH_ARGUMENT:
            advice = f"These classes take it: {_CLASSES_WITH_ARGUMENT[name]}."
        elif name in EnvKeywords.__annotations__:
            advice = "The env classes take it, such as UnityAsyncEnv."
        elif nearest := difflib.get_close_matches(name, known, n=1):
            advice = f"Did you mean {nearest[0]!r}?"
        else:
            advice = f"The options are {', '.join(sorted(known))}."
        raise TypeError(f"Unknown option {name!r}. {advice}")


def checked_choice(name: str, value: _T, *choices: object) -> _T:
    """Return `value`, or raise `ValueError` unless it is one of `choices`."""
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")
    return value


def checked_integer(name: str, value: object, least: int, most: float = math.inf) -> int:
    """Return `value` as an `int`, or raise unless it is an integer within the bounds."""
    if not isinstance(value, numbers.Integral) or isinstance(value, bool):
        raise TypeError(f"{name} must be an integer, not {value!r}.")
    if not least <= int(value) <= most:
        bounds = f"at least {least}" if most == math.inf else f"from {least} to {most}"
        raise ValueError(f"{name} must be {bounds}, not {value}.")
    return int(value)


def optional_integer(name: str, value: object, least: int, most: float = math.inf) -> int | None:
    """Return None for None, and otherwise what `checked_integer` does."""
    return None if value is None else checked_integer(name, value, least, most)


def _optional_positive(name: str, value: object) -> float | None:
    if value is None:
        return None
    if not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number or None, not {value!r}.")
    if not 0 < float(value) < math.inf:
        raise ValueError(f"{name} must be above 0, not {value}.")
    return float(value)


def _listed(name: str, value: Any, kind: Any) -> list[Any] | None:
    if value is None:
        return None
    items = [value] if isinstance(value, kind) or not isinstance(value, Iterable) else list(value)
    if not items or not all(isinstance(item, kind) for item in items):
        raise ValueError(f"{name} must be a name, a list of names, or None for all, not {value!r}.")
    return items
