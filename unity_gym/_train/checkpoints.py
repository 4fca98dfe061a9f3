"""The `.ckpt` files of a run, and how a learner goes on from one. Each describes its networks."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from unity_gym._learning.algorithms.torch_learner import TorchLearner
from unity_gym._learning.checkpoint_file import load_tensors, save_tensors
from unity_gym._specs import BehaviorSpec
from unity_gym._train.config.keys import BehaviorSettings
from unity_gym._train.format_1 import from_format_1
from unity_gym._train.learners import network_settings
from unity_gym._train.unitys_runs import from_unitys_file, from_unitys_folder

FORMAT = 2


def write_checkpoint(path: Path, behaviors: Mapping[str, Any], **rest: Any) -> None:
    """Write these behaviors' entries. `rest` is the state of the lessons and of self-play."""
    save_tensors(path, {"format": FORMAT, "behaviors": dict(behaviors), **rest})


def read_checkpoint(path: Path) -> dict[str, Any]:
    """Return what was written, or raise `ValueError`. An entry may yet need `converted`."""
    if path.is_dir():
        return from_unitys_folder(path)
    state = load_tensors(path)
    if "Policy" in state:
        return from_unitys_file(path, state)
    if not isinstance(state.get("format"), int):
        raise ValueError(
            f"{str(path)!r} is not a checkpoint of unity-gym or mlagents-learn, or is damaged."
        )
    if state["format"] > FORMAT:
        raise ValueError(f"{str(path)!r} is from a newer unity_gym. Upgrade unity_gym.")
    return from_format_1(state) if state["format"] == 1 else state


def converted(
    entry: dict[str, Any], behavior: BehaviorSpec, settings: BehaviorSettings
) -> dict[str, Any]:
    """Return a behavior's entry in today's format. Other formats need the scene for that."""
    return entry | entry["convert"](behavior, settings) if "convert" in entry else entry


def weights_entry(learner: TorchLearner, settings: BehaviorSettings) -> dict[str, Any]:
    """Return what another run needs to start from a learner."""
    return {"settings": _made_of(settings), **learner.weights()}


def changed_settings(entry: Mapping[str, Any], settings: BehaviorSettings) -> list[str]:
    """Name each setting that would give other networks than the entry has, with both values."""
    now = _made_of(settings)
    return [
        f"{key} from {before} to {now[key]}"
        for key, before in entry["settings"].items()
        if before != now[key]
    ]


def _made_of(settings: BehaviorSettings) -> dict[str, Any]:
    return {"trainer_type": settings.trainer_type, **network_settings(settings)}
