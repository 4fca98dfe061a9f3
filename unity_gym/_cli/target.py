"""The build and the options that every command takes, declared once."""

import math
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer


def _option(words: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=words, rich_help_panel="Player options", **more)


@dataclass(frozen=True)
class Target:
    """What the command line says about the player. The options bear their Python names."""

    build: Annotated[str, typer.Argument(help="A build's path, builtin:NAME, or 'editor'.")]
    args: Annotated[
        list[str] | None, typer.Argument(help="More arguments for the player, after --.")
    ] = None
    seed: Annotated[int | None, _option("For the player and the actions.", min=0)] = None
    parameters: Annotated[
        list[str] | None,
        _option("An environment parameter. Repeatable.", "--parameter", "-p", metavar="NAME=VALUE"),
    ] = None
    graphics: Annotated[
        bool | None, _option("By default, on only for cameras.", "--graphics/--no-graphics")
    ] = None
    time_scale: Annotated[float | None, _option("The game's speed; 20 by default.")] = None
    num_areas: Annotated[int | None, _option("Copies of the training area.", min=1)] = None
    behavior: Annotated[
        list[str] | None, _option("Play only this one; others get the no-op. Repeatable.")
    ] = None
    sensors: Annotated[
        list[str] | None, _option("Decode only this name or position. Repeatable.", "--sensor")
    ] = None
    timeout: Annotated[
        float | None, _option("Seconds that the player may take to answer; 60 by default.")
    ] = None
    port: Annotated[int | None, _option("Where to listen.")] = None
    log_dir: Annotated[str | None, _option("Keep the player's log here.", metavar="FOLDER")] = None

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

    def paths(self) -> list[str]:
        """Return the paths that a message may repeat."""
        typed = [path for path in (self.build, self.log_dir) if path]
        with suppress(FileNotFoundError):  # the working directory was deleted
            return [str(Path(path).absolute()) for path in typed]
        return typed

    def env_build(self) -> str | None:
        """Return the build as an env takes it."""
        return None if self.build == "editor" else self.build


def _parameter(word: str) -> tuple[str, float]:
    name, _, value = word.rpartition("=")
    try:
        number = float(value)
    except ValueError:
        number = math.nan
    if not name or not math.isfinite(number):
        raise ValueError(f"--parameter takes NAME=NUMBER, such as gravity=9.81, not {word!r}.")
    return name, number
