"""`unity-gym inspect`."""

from pathlib import Path
from typing import Annotated

import typer

from unity_gym._cli.command import CommandResult
from unity_gym._cli.decision_pattern import DecisionPattern
from unity_gym._cli.files import inspect_demo, inspect_model
from unity_gym._cli.play import launched
from unity_gym._cli.target import Target
from unity_gym._cli.terminal import counted, err, plain
from unity_gym._envs.base import random_chooser

_FILES = {".demo": inspect_demo, ".onnx": inspect_model}
_PATTERN_WORDS = {
    "alone": "decides alone",
    "together": "decide together",
    "staggered": "are staggered: they decide at different moments",
    "by turns": "decide by turns",
}


def inspect(
    target: Target,
    ticks: Annotated[int, typer.Option(min=1, help="How long to watch the agents.")] = 500,
) -> CommandResult:
    """Show a build's agents, sensors and actions, and the Python line that opens it.

    A .demo or an .onnx file is described too.
    """
    path = Path(target.build).expanduser()
    if inspect_file := _FILES.get(path.suffix.lower()):
        return inspect_file(path)
    return _inspect_build(target, ticks)


def _inspect_build(target: Target, ticks: int) -> CommandResult:
    pattern = DecisionPattern()
    with err.status("Watching random play"), launched(target) as game:
        for events in game.play(random_chooser(target.seed), ticks):
            pattern.add_tick(events)
        kind, needs = pattern.fitting_env()
        summary = game.summary(kind.__name__)
    keywords = [f"{name}={value!r}" for name, value in (target.keywords() | needs).items()]
    line = f"env = unity_gym.{kind.__name__}({', '.join([repr(summary.build), *keywords])})"
    data = {
        **summary.as_data(),
        "ticks": game.ticks,
        "agents": len(pattern.agents),
        "decide": pattern.decide,
        "come_and_go": pattern.come_and_go,
        "equal_spaces": pattern.equal_spaces,
        "env": kind.__name__,
        "python": line,
    }
    blocks = [
        plain(summary.as_text()),
        plain(f"\n{_in_words(pattern, game.ticks)}\n"),
        plain(f"import unity_gym\n{line}", "bold"),
    ]
    return CommandResult(data, blocks, game.failure)


def _in_words(pattern: DecisionPattern, ticks: int) -> str:
    agents = counted(len(pattern.agents), "agent")
    sentences = [
        f"In {counted(ticks, 'tick')} of random play: {agents} {_PATTERN_WORDS[pattern.decide]}."
    ]
    if pattern.come_and_go:
        sentences.append("They come and go.")
    elif pattern.come_late:
        sentences.append("Some start late.")
    if not pattern.equal_spaces:
        sentences.append("The behaviors differ in their spaces: --behavior picks one.")
    return " ".join(sentences)
