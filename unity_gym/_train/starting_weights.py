"""The weights that a new run takes from an earlier one: `--initialize-from` and `init_path`."""

from collections.abc import Callable
from pathlib import Path

from unity_gym._learning.algorithms.torch_learner import TorchLearner
from unity_gym._learning.networks import NetworkSpec
from unity_gym._specs import BehaviorSpec
from unity_gym._train.checkpoints import changed_scene, changed_settings, converted, read_checkpoint
from unity_gym._train.config.keys import BehaviorSettings
from unity_gym._train.learners import spec_for


def initialized_learner(
    path: Path,
    name: str,
    behavior: BehaviorSpec,
    settings: BehaviorSettings,
    *,
    is_only_taker: bool,
    new_learner: Callable[[NetworkSpec], TorchLearner],
    note: Callable[[str], None],
) -> TorchLearner:
    """Return a learner with the weights that a checkpoint has for this behavior.

    Args:
        is_only_taker: Whether no other behavior may start from the file. It then takes the file's
            only model under any name.
    """
    entries = read_checkpoint(path)["behaviors"]
    entry = entries.get(name) or entries.get(behavior.name)
    if not entry and is_only_taker and len(entries) == 1:
        (entry,) = entries.values()
    if not entry:
        note(f"{name!r} starts afresh: {str(path)!r} has models only for {list(entries)}.")
        return new_learner(spec_for(settings, behavior))
    entry = converted(entry, behavior, settings)
    spec = NetworkSpec.from_dict(entry["spec"])
    if changed_scene(spec, behavior) or changed_settings(entry, settings):
        spec = spec_for(settings, behavior)
    learner = new_learner(spec)
    if new := learner.load_weights(entry):
        layers = ", ".join(dict.fromkeys(each.rpartition(".")[0] for each in new))
        note(f"{name!r} starts from {str(path)!r}, but these layers no longer fit: {layers}.")
    return learner
