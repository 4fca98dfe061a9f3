"""The weights that a new run takes from an earlier one: `--initialize-from` and `init_path`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from unity_gym._learning.algorithms.torch_learner import TorchLearner
from unity_gym._learning.networks import NetworkSpec
from unity_gym._learning.networks.growth import grown_spec, grown_weights, scene_changes
from unity_gym._specs import BehaviorSpec
from unity_gym._train.checkpoints import changed_settings, read_checkpoint
from unity_gym._train.config.keys import BehaviorSettings
from unity_gym._train.learners import spec_for


def starting_entry(
    path: Path, name: str, behavior: BehaviorSpec, is_only_taker: bool, note: Callable[[str], None]
) -> dict[str, Any] | None:
    """Return what a checkpoint has for this behavior.

    Args:
        is_only_taker: Whether no other behavior may start from the file. It then takes the file's
            only model under any name.
    """
    entries: dict[str, dict[str, Any]] = read_checkpoint(path)["behaviors"]
    entry = entries.get(name) or entries.get(behavior.name)
    if not entry and is_only_taker and len(entries) == 1:
        (entry,) = entries.values()
    if not entry:
        note(f"{name!r} starts afresh: {str(path)!r} has models only for {list(entries)}.")
    return entry


def started_learner(
    entry: dict[str, Any],
    behavior: BehaviorSpec,
    settings: BehaviorSettings,
    new_learner: Callable[[NetworkSpec], TorchLearner],
) -> tuple[TorchLearner, list[str]]:
    """Return a learner with the entry's weights that still fit, and sentences on the rest."""
    old = spec = NetworkSpec.from_dict(entry["spec"])
    sentences = []
    if changes := changed_settings(entry, settings):
        sentences.append(f"The config changes {', and '.join(changes)}.")
        spec = spec_for(settings, behavior)
    elif scene_changes(old, behavior):
        spec = grown_spec(old, spec_for(settings, behavior))
    if changes := scene_changes(old, spec):
        sentences.append(
            f"The game has changed: {'; '.join(changes)}. New values have no effect at first, and "
            "new actions are unlikely or near zero."
        )
    learner = new_learner(spec)
    new = learner.load_weights(entry | {"weights": grown_weights(entry["weights"], old, spec)})
    names = (each for each in new if "." in each and ".normalizer." not in each)
    if layers := dict.fromkeys(each.rpartition(".")[0] for each in names):
        sentences.append(f"These layers start afresh: {', '.join(layers)}. All others are kept.")
    else:
        sentences.append("All its weights are kept.")
    return learner, sentences
