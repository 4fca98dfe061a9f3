"""`unity-gym inspect` on a demonstration or a model."""

import math
from pathlib import Path
from typing import Any

from gymnasium import spaces

from unity_gym import demos
from unity_gym._cli.command import CommandResult
from unity_gym._cli.terminal import json_number, plain_line
from unity_gym._envs.summary import actions_in_words
from unity_gym._reporting import counted
from unity_gym._specs import ActionSpec

_SUMMED = " (this format may give only the sum of their sizes)"


def inspect_demo(path: Path) -> CommandResult:
    """Report a `.demo` file's spaces and episodes."""
    demo = demos.read(path)
    returns = [float(episode.rewards.sum()) for episode in demo.episodes]
    mean_return = sum(returns) / len(returns) if returns else math.nan
    space = demo.observation_space
    sensors = dict(space.spaces) if isinstance(space, spaces.Dict) else {"observation": space}
    data: dict[str, Any] = {
        "file": str(path),
        "behavior": demo.behavior_name,
        "sensors": [
            {"key": key, "shape": list(box.shape or ()), "dtype": str(box.dtype)}
            for key, box in sensors.items()
        ],
        "action_space": str(demo.action_space),
        "episodes": len(returns),
        "steps": sum(map(len, demo.episodes)),
        "mean_return": json_number(mean_return),
    }
    totals = f"{counted(data['episodes'], 'episode')}, {counted(data['steps'], 'step')}"
    lines = [
        f"A demonstration of {demo.behavior_name}: {totals}",
        *([f"Mean return: {mean_return:.3f}"] if returns else []),
        *(f"Sensor {s['key']}: {s['dtype']} {s['shape']}" for s in data["sensors"]),
        f"Actions: {demo.action_space}",
        "",
        "In Python:",
        "import unity_gym",
        f"demo = unity_gym.demos.read({str(path)!r})",
    ]
    return CommandResult(data, list(map(plain_line, lines)))


def inspect_model(path: Path) -> CommandResult:
    """Report an `.onnx` file's signature and constants."""
    from unity_gym.onnx._runtime.model import describe  # an extra

    data = describe(path)
    actions = ActionSpec(data["continuous_actions"], tuple(data["discrete_branches"]))
    is_summed = data["format_version"] == 2 and actions.branches
    lines = [
        f"An ML-Agents model of format {data['format_version']}",
        f"Actions: {actions_in_words(actions)}{_SUMMED if is_summed else ''}",
        f"Memory: {data['memory_size'] or 'none'}",
        *(
            f"{side[:-1].title()} {port['name']}: {port['dtype']} {port['shape']}"
            for side in ("inputs", "outputs")
            for port in data[side]
        ),
    ]
    return CommandResult({"file": str(path), **data}, list(map(plain_line, lines)))
