"""The build and the options that every command takes, declared once."""

import math
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Annotated, Any

import typer

from unity_gym._options import EDITOR
from unity_gym._results.game import Game, launched

PLAYER_ARGS = "--env-args"


def option(words: str, *names: str, **more: Any) -> Any:
    """Return the declaration of a flag, with `words` as its help."""
    return typer.Option(*names, help=words, **more)


@dataclass(frozen=True)
class Target:
    """The build and the player's flags. Each field has the name of its Python option."""

    build: Annotated[
        str,
        typer.Argument(
            metavar="BUILD",
            help="The path of a Unity build, a built-in scene such as builtin:balance, or the word "
            "'editor' to wait until you press Play in the Unity Editor.",
        ),
    ]
    args: Annotated[
        list[str] | None,
        option(
            "All that follows this flag, or --, goes to the player.", PLAYER_ARGS, metavar="..."
        ),
    ] = None
    seed: Annotated[
        int | None, option("The random seed for the game and the actions.", min=0, metavar="N")
    ] = None
    parameters: Annotated[
        list[str] | None,
        option(
            "Set an environment parameter of the game. Repeat the flag to set several.",
            "--parameter",
            "-p",
            metavar="NAME=VALUE",
        ),
    ] = None
    graphics: Annotated[
        bool | None,
        option(
            "Turn rendering on or off. By default it is on only if an agent has a camera.",
            "--graphics/--no-graphics",
        ),
    ] = None
    time_scale: Annotated[
        float | None,
        option("The speed of the game: 1 is real time. The default is 20.", metavar="X"),
    ] = None
    num_areas: Annotated[
        int | None,
        option(
            "The number of copies of the training area. The scene needs a Training Area "
            "Replicator.",
            min=1,
            metavar="N",
        ),
    ] = None
    behavior: Annotated[
        list[str] | None,
        option(
            "Control only the agents with this Behavior Name. The others get the no-op: zeros, or "
            "the first allowed choice. Repeat the flag to control several.",
            metavar="NAME",
        ),
    ] = None
    sensors: Annotated[
        list[str] | None,
        option(
            "Use only the sensor with this name or index. Repeat the flag to use several.",
            "--sensor",
            metavar="NAME",
        ),
    ] = None
    timeout: Annotated[
        float | None,
        option(
            "How long to wait for the player to start or to answer. The default is 60, and no "
            "limit for the Editor.",
            metavar="SECONDS",
        ),
    ] = None
    port: Annotated[
        int | None,
        option(
            "The port that the player connects to. The default is any free port, and 5004 and "
            "5005 for the Editor.",
            metavar="N",
        ),
    ] = None
    log_dir: Annotated[
        str | None, option("Keep the player's log in this folder.", metavar="FOLDER")
    ] = None

    def keywords(self) -> dict[str, Any]:
        """Return the options that were given, as an env takes them. Each value is a literal."""
        given = {name: value for name, value in vars(self).items() if value not in (None, [])}
        del given["build"]
        if self.parameters:
            given["parameters"] = dict(map(_parameter, self.parameters))
        if self.sensors:
            given["sensors"] = [int(word) if word.isdecimal() else word for word in self.sensors]
        if self.timeout == math.inf:
            given["timeout"] = None
        return given

    def env_build(self) -> str | None:
        """Return the build as an env takes it."""
        return None if self.build == EDITOR else self.build

    def launched(self) -> AbstractContextManager[Game]:
        """Start a player with these options, for the time of a `with` block."""
        return launched(self.env_build(), self.keywords())


_NAMES = (*Target.__annotations__, "min_players", "num_processes", "cpus_per_player", "policy")
_OTHER_SPELLINGS = {"parameters": "--parameter", "sensors": "--sensor", "args": PLAYER_ARGS}
FLAGS = {name: f"--{name.replace('_', '-')}" for name in _NAMES} | _OTHER_SPELLINGS


def _parameter(word: str) -> tuple[str, float]:
    name, _, value = word.rpartition("=")
    try:
        number = float(value)
    except ValueError:
        number = math.nan
    if not name or not math.isfinite(number):
        raise ValueError(f"--parameter takes NAME=NUMBER, such as gravity=9.81, not {word!r}.")
    return name, number
