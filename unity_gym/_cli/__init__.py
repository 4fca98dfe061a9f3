"""The `unity-gym` command."""

from typing import Annotated

import typer

from unity_gym._cli.check import check
from unity_gym._cli.command import as_command
from unity_gym._cli.inspect import inspect
from unity_gym._cli.run import run
from unity_gym._cli.train import train
from unity_gym._version import __version__

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for _action in (train, inspect, run, check):
    app.command()(as_command(_action))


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
    """Train the agents of a Unity ML-Agents build, or try it out.

    Exit codes: 0 fine, 1 a failure on Unity's side, 2 a mistake in the command, 3 findings.
    """
