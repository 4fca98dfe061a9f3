"""The `unity-gym` command."""

from typing import Annotated

import typer

from unity_gym._cli.check import check
from unity_gym._cli.command import Command, as_command
from unity_gym._cli.compare import compare
from unity_gym._cli.inspect import inspect
from unity_gym._cli.report import report
from unity_gym._cli.run import run
from unity_gym._cli.train import train
from unity_gym._cli.tune import tune
from unity_gym._version import __version__

app = typer.Typer(
    no_args_is_help=True,
    context_settings={"help_option_names": ["--help", "-h"]},
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # rich's tables cut long flags short in 80 columns
)
for _action in (train, inspect, run, check, compare, report, tune):
    app.command(cls=Command)(as_command(_action))


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"unity-gym {__version__}")
        raise typer.Exit


@app.callback()
def _main(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Train, inspect, run and check games that were made with Unity ML-Agents.

    A build is a game that Unity has built, and a player is a running build. To try a
    command without Unity, use a built-in scene:

    \b
      unity-gym inspect builtin:balance
      unity-gym train builtin:balance --steps 30000

    \b
    Exit codes:
      0  Success.
      1  The game failed, or a .demo file could not be read.
      2  The command has a mistake.
      3  `check` found problems, or `run` a return below --min-return.
    """
