"""`unity-gym inspect`."""

from typing import Annotated, Any

from unity_gym._cli.command import CommandResult
from unity_gym._cli.decision_pattern import DecisionPattern
from unity_gym._cli.inspect_files import inspect_demo, inspect_model
from unity_gym._cli.lines_to_copy import python_line, train_line
from unity_gym._cli.target import Target, option
from unity_gym._cli.terminal import err, out, plain
from unity_gym._envs.interface import random_chooser
from unity_gym._files import expanded_path
from unity_gym._reporting import counted, one_line
from unity_gym._results.run_folder import is_run
from unity_gym._spaces import BehaviorSpaces

_FILES = {".demo": inspect_demo, ".onnx": inspect_model}
_PATTERN_WORDS = {
    "alone": "requested decisions",
    "together": "requested decisions at the same time",
    "staggered": "requested decisions at different times",
    "by turns": "took turns",
}


def inspect(
    target: Target,
    ticks: Annotated[
        int, option("How many ticks (messages from the game) to play.", min=1, metavar="N")
    ] = 500,
) -> CommandResult:
    """Show a game's agents, sensors and actions.

    It plays random actions for a moment. Then it prints the command that trains the agents, and
    the Python code that opens the game. BUILD can also be a .demo file or an .onnx model.

    \b
    Examples:
      unity-gym inspect builtin:tictactoe
      unity-gym inspect results/balance/Balance.onnx
    """
    path = expanded_path(target.build)
    if inspect_file := _FILES.get(path.suffix.lower()):
        if not path.exists():
            raise FileNotFoundError(f"There is no file {str(path)!r}. Check the path.")
        return inspect_file(path)
    if path.suffix.lower() in (".ckpt", ".pt") or is_run(path):
        raise ValueError(
            f"{str(path)!r} is from a training run, and inspect takes a build, an .onnx model or "
            "a .demo file. To see how a run went, use unity-gym report. To rank its models, use "
            "unity-gym compare."
        )
    return _inspect_build(target, ticks)


def _inspect_build(target: Target, ticks: int) -> CommandResult:
    pattern = DecisionPattern()
    with err.status("Playing random actions"), target.launched() as game:
        for events in game.play(random_chooser(target.seed), ticks):
            pattern.add_tick(events)
        kind, needs = pattern.fitting_env()
        summary, spaces = game.summary(kind.__name__), game.spaces()
    facts = {key: _facts(spaces[key], key in pattern.masked) for key in sorted(spaces)}
    line, train = python_line(summary.build, target, kind, needs), train_line(summary.build, target)
    batched = pattern.batched_env()
    batched_line = python_line(summary.build, target, batched, {}) if batched else None
    data = summary.as_data()
    for behavior in data["behaviors"]:
        behavior |= facts.get(behavior["key"], {})
    data |= {
        "ticks": game.ticks,
        "agents": len(pattern.agents),
        "decide": pattern.decide,
        "come_and_go": pattern.come_and_go,
        "equal_spaces": pattern.equal_spaces,
        "env": kind.__name__,
        "python": line,
        "batched_env": batched.__name__ if batched else None,
        "batched_python": batched_line,
        "train": train,
    }
    table = summary.as_text()
    blocks = [
        plain(table if "×".encode(out.encoding, "ignore") else table.replace("×", "x")),
        *(plain(_facts_in_words(key, own)) for key, own in facts.items()),
        plain(f"\n{_in_words(pattern, game.ticks)}\n\nTo train a model:"),
        plain(train, "bold"),
    ]
    if batched_line:
        blocks += [
            plain("\nIn Python, with batches of agents and one or more players (recommended):"),
            plain(f"import unity_gym\n{batched_line}", "bold"),
        ]
    blocks += [
        plain("\nOr as a PettingZoo env, with one player:" if batched else "\nIn Python:"),
        plain(f"import unity_gym\n{line}", "bold"),
    ]
    return CommandResult(data, blocks, game.failure)


def _facts(spaces: BehaviorSpaces, masks: bool) -> dict[str, Any]:
    return {
        "observation_space": str(spaces.observations.space),
        "action_space": str(spaces.actions.space),
        "masks": masks,
    }


def _facts_in_words(key: str, facts: dict[str, Any]) -> str:
    masks = ", with masks" if facts["masks"] else ""
    return (
        f"\n{one_line(key)}\n  Observation space: {facts['observation_space']}"
        f"\n  Action space: {facts['action_space']}{masks}"
    )


def _in_words(pattern: DecisionPattern, ticks: int) -> str:
    agents = counted(len(pattern.agents), "agent")
    sentences = [
        f"In {counted(ticks, 'tick')} of random play, {agents} {_PATTERN_WORDS[pattern.decide]}."
    ]
    if pattern.come_and_go:
        sentences.append("Some agents joined or left during play.")
    elif pattern.come_late:
        sentences.append("Some agents started later than the others.")
    if not pattern.equal_spaces:
        sentences.append("The behaviors have different spaces. To use only one, pass --behavior.")
    return " ".join(sentences)
