"""From a behavior's settings to its networks and its learner."""

import dataclasses
from typing import Any

import torch

from unity_gym._learning.algorithms.ppo import PpoLearner, PpoSettings
from unity_gym._learning.algorithms.torch_learner import LearnerSetup, TorchLearner
from unity_gym._learning.networks import NetworkSpec
from unity_gym._learning.rewards.signals import RewardSignals
from unity_gym._specs import BehaviorSpec
from unity_gym._train.config.keys import BehaviorSettings
from unity_gym._train.config.unsupported_keys import Support

_ALGORITHMS: dict[str, tuple[Any, Any]] = {
    "ppo": (PpoLearner, PpoSettings),
    "poca": (PpoLearner, PpoSettings),
}


def network_settings(settings: BehaviorSettings) -> dict[str, Any]:
    """Return the settings that decide which networks there are, as plain values."""
    network = settings.network_settings
    return {
        "normalize": network.normalize,
        "hidden_units": network.hidden_units,
        "num_layers": network.num_layers,
        "vis_encode_type": network.vis_encode_type,
        "goal_conditioning_type": network.goal_conditioning_type,
        "memory_size": network.memory.memory_size if network.memory else 0,
        "shared_critic": getattr(settings.hyperparameters, "shared_critic", False),
    }


def spec_for(settings: BehaviorSettings, behavior: BehaviorSpec) -> NetworkSpec:
    """Return the networks that Unity's trainer would make, or raise `ValueError`."""
    return NetworkSpec.for_sensors(behavior.sensors, behavior.actions, **network_settings(settings))


def new_learner(
    settings: BehaviorSettings, spec: NetworkSpec, seed: int, device: torch.device
) -> TorchLearner:
    """Return an untrained learner. The same seed gives the same one."""
    kind, numbers = _ALGORITHMS[settings.trainer_type]
    network = settings.network_settings
    given = {f.name: getattr(settings.hyperparameters, f.name) for f in dataclasses.fields(numbers)}
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        setup = LearnerSetup(
            spec=spec,
            signals=_signals(settings),
            max_steps=settings.max_steps,
            time_horizon=settings.time_horizon,
            sequence_length=network.memory.sequence_length if network.memory else 1,
            deterministic=network.deterministic,
            seed=seed + 1,  # so that the first actions do not repeat the draws of the weights
            device=device,
        )
        learner: TorchLearner = kind(setup, numbers(**given))
    return learner


def device_for(wanted: str | None, spec: NetworkSpec, support: Support) -> torch.device:
    """Return a device of torch that this machine has. Plain vectors are faster on the CPU."""
    if wanted is None:
        return torch.device("cuda" if is_heavy(spec) and torch.cuda.is_available() else "cpu")
    if torch.get_device_module(torch.device(wanted)).is_available():
        return torch.device(wanted)
    support.note(f"This machine has no device {wanted!r}, so the CPU is used.")
    return torch.device("cpu")


def is_heavy(spec: NetworkSpec) -> bool:
    """Tell whether the networks have convolutions or attention, which gain from more cores."""
    return any(each.kind not in ("vector", "fully_connected") for each in spec.encodings)


def _signals(settings: BehaviorSettings) -> RewardSignals:
    game = settings.reward_signals.extrinsic
    return RewardSignals(game.gamma, 1 if settings.has_nothing_to_learn_from else game.strength)
