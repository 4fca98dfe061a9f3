"""What all commands share: the player's flags, `--json`, error messages and exit codes."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, is_dataclass
from functools import wraps
from inspect import Parameter, Signature, signature
from typing import Annotated, Any

import typer
from rich.table import Table
from rich.text import Text
from typer.core import TyperCommand

from unity_gym._cli.target import FLAGS, PLAYER_ARGS
from unity_gym._cli.terminal import out, show_message, tolerate_any_encoding, warnings_as_messages
from unity_gym._reporting import command_flags
from unity_gym.errors import UnityError

_GAME_FAILED, _BAD_COMMAND, _FINDINGS = 1, 2, 3
_JSON = Parameter(
    "as_json",
    Parameter.KEYWORD_ONLY,
    default=False,
    annotation=Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")],
)


@dataclass(frozen=True)
class CommandResult:
    """What a command has to report.

    Attributes:
        data: The result for `--json`.
        blocks: The result for people to read.
        failure: The error that stopped the command early, if any.
        has_findings: Whether `check` found problems, or `run` a return that is too low.
        stopped_by: The number of the signal that stopped the command, or 0.
    """

    data: dict[str, Any]
    blocks: Sequence[Text | Table]
    failure: Exception | None = None
    has_findings: bool = False
    stopped_by: int = 0

    @property
    def exit_code(self) -> int:
        """The process's exit code, which is 0 for success."""
        if self.failure:
            return _GAME_FAILED if isinstance(self.failure, UnityError) else _BAD_COMMAND
        if self.stopped_by:
            return 128 + self.stopped_by  # the convention of shells
        return _FINDINGS if self.has_findings else 0


class Command(TyperCommand):
    """Gives the player only the words after `--` or `--env-args`, so that others are refused."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Turn each of those words into a value of the flag."""
        at = next((at for at, word in enumerate(args) if word in ("--", PLAYER_ARGS)), len(args))
        has_player = any(PLAYER_ARGS in parameter.opts for parameter in self.params)
        own = [*args[:at], *(f"{PLAYER_ARGS}={word}" for word in args[at + 1 :])]
        return super().parse_args(ctx, own if has_player else args)


def as_command(action: Callable[..., CommandResult]) -> Callable[..., None]:
    """Return a function with a parameter for each flag, for typer.

    A parameter of `action` whose type is a dataclass stands for the flags that are its fields.
    """
    declared = signature(action).parameters
    groups: dict[str, Any] = {
        name: each.annotation for name, each in declared.items() if is_dataclass(each.annotation)
    }
    fields = {name: signature(group).parameters for name, group in groups.items()}

    @wraps(action)
    def command(*, as_json: bool, **flags: Any) -> None:
        tolerate_any_encoding()
        given = {
            name: group(**{key: flags.pop(key) for key in fields[name]})
            for name, group in groups.items()
        }
        token = command_flags.set(FLAGS)
        try:
            with warnings_as_messages():
                result = action(**given, **flags)
        except (UnityError, ValueError, OSError, ModuleNotFoundError) as error:
            result = CommandResult({}, [], error)
        finally:
            command_flags.reset(token)
        _show(result, as_json)
        raise typer.Exit(result.exit_code)

    # `--help` has this order, so after the build, the command's own flags come first.
    own = [each for name, each in declared.items() if name not in groups]
    shared = [each for group in fields.values() for each in group.values()]
    parameters = [
        p.replace(kind=Parameter.KEYWORD_ONLY) for p in (*shared[:1], *own, *shared[1:], _JSON)
    ]
    command.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command


def _show(result: CommandResult, as_json: bool) -> None:
    failure = result.failure
    if as_json:
        error = failure and {"type": type(failure).__name__, "message": str(failure)}
        print(json.dumps({**result.data, "error": error}, indent=2))
    else:
        for block in result.blocks:
            out.print(block, soft_wrap=isinstance(block, Text))  # a line of code must stay whole
    if failure:
        show_message("Error", "red", failure)
