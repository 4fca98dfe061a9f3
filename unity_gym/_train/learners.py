"""From a behavior's settings to its networks and its learner."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

import psutil
import torch

from unity_gym._learning.algorithms.on_policy import OnPolicySettings
from unity_gym._learning.algorithms.poca import PocaLearner
from unity_gym._learning.algorithms.ppo import PpoLearner
from unity_gym._learning.algorithms.sac import SacLearner, SacSettings
from unity_gym._learning.algorithms.torch_learner import LearnerSetup, TorchLearner
from unity_gym._learning.networks import NetworkSpec
from unity_gym._learning.rewards.cloning import BehavioralCloning
from unity_gym._learning.rewards.curiosity import Curiosity
from unity_gym._learning.rewards.demonstration import read_demonstration
from unity_gym._learning.rewards.gail import GAIL
from unity_gym._learning.rewards.rnd import RND
from unity_gym._learning.rewards.signals import LearnedSignal, RewardSignals
from unity_gym._specs import BehaviorSpec
from unity_gym._train.config.keys import BehaviorSettings, Network
from unity_gym._train.config.section import Section
from unity_gym._train.config.unsupported_keys import Support

_ALGORITHMS: dict[str, tuple[Any, Any]] = {
    "ppo": (PpoLearner, OnPolicySettings),
    "poca": (PocaLearner, OnPolicySettings),
    "sac": (SacLearner, SacSettings),
}
_BYTES_OF_A_STEP, _BYTES_OF_A_WEIGHT = 64, 16  # with its gradient and Adam's two moments
_SIGNALS = {"curiosity": Curiosity, "rnd": RND, "gail": GAIL}


def network_settings(settings: BehaviorSettings) -> dict[str, Any]:
    """Return the settings that decide which networks there are, as plain values."""
    memory = settings.network_settings.memory
    is_shared = getattr(settings.hyperparameters, "shared_critic", False)
    return _encoder_settings(settings.network_settings) | {
        "memory_size": memory.memory_size if memory else 0,
        "shared_critic": is_shared and settings.trainer_type == "ppo",
    }


def signal_settings(settings: BehaviorSettings) -> dict[str, dict[str, Any]]:
    """Return the same for each learned reward signal."""
    return {
        name: _encoder_settings(signal.network_settings)
        | signal.model_dump(include={"use_actions", "use_vail"})
        for name, signal in settings.reward_signals.learned.items()
    }


def spec_for(settings: BehaviorSettings, behavior: BehaviorSpec) -> NetworkSpec:
    """Return the networks that Unity's trainer would make, or raise `ValueError`."""
    given, is_sac = network_settings(settings), settings.trainer_type == "sac"
    return NetworkSpec.for_sensors(behavior.sensors, behavior.actions, **given, squashed=is_sac)


def new_learner(
    settings: BehaviorSettings,
    spec: NetworkSpec,
    seed: int,
    device: torch.device,
    signal_specs: Mapping[str, NetworkSpec],
) -> TorchLearner:
    """Return an untrained learner. The same seed gives the same one.

    Args:
        signal_specs: The networks of signals that go on from a checkpoint.
    """
    _check_memory(settings, spec)
    kind, hyperparameters = _ALGORITHMS[settings.trainer_type]
    memory, cloning = settings.network_settings.memory, settings.cloning
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        setup = LearnerSetup(
            spec=spec,
            signals=new_signals(settings, spec, signal_specs, device),
            cloning=_filled(BehavioralCloning, cloning) if cloning else None,
            max_steps=settings.max_steps,
            time_horizon=settings.time_horizon,
            sequence_length=memory.sequence_length if memory and spec.memory_size else 1,
            deterministic=settings.network_settings.deterministic,
            threaded=settings.threaded,
            seed=seed + 1,  # so that the first actions do not repeat the draws of the weights
            device=device,
        )
        learner: TorchLearner = kind(setup, _filled(hyperparameters, settings.hyperparameters))
    return learner


def read_demonstrations(learner: TorchLearner, behavior: BehaviorSpec) -> None:
    """Give GAIL and cloning their steps, or raise `DemoError` if those do not fit the scene."""
    if gail := learner.signals.learned.get("gail"):
        assert isinstance(gail.network.settings, GAIL)
        gail.demonstration = read_demonstration(str(gail.network.settings.demo_path), behavior)
    if learner.cloner and (cloning := learner.setup.cloning):
        learner.cloner.demonstration = read_demonstration(str(cloning.demo_path), behavior)


def device_for(
    wanted: str | None, settings: BehaviorSettings, spec: NetworkSpec, support: Support
) -> torch.device:
    """Return a device of torch that this machine has. Plain vectors are faster on the CPU."""
    if wanted is None:
        gains = is_heavy(spec) or settings.trainer_type == "poca"  # its critic has attention
        return torch.device("cuda" if gains and torch.cuda.is_available() else "cpu")
    if torch.get_device_module(torch.device(wanted)).is_available():
        return torch.device(wanted)
    support.note(f"This machine has no device {wanted!r}, so the CPU is used.")
    return torch.device("cpu")


def is_heavy(spec: NetworkSpec) -> bool:
    """Tell whether the networks have convolutions or attention, which gain from more cores."""
    return any(each.kind not in ("vector", "fully_connected") for each in spec.encodings)


def new_signals(
    settings: BehaviorSettings,
    policy: NetworkSpec,
    specs: Mapping[str, NetworkSpec],
    device: torch.device,
) -> RewardSignals:
    """Return the rewards to learn from. A signal that `specs` lacks follows its settings."""
    game, learned = settings.reward_signals.extrinsic, []
    for name, signal in settings.reward_signals.learned.items():
        try:
            spec = specs.get(name) or NetworkSpec.for_sensors(
                policy.sensors, policy.actions, **_encoder_settings(signal.network_settings)
            )
        except ValueError as error:
            raise ValueError(f"reward_signals.{name} has its own network. {error}") from None
        sizes = {"hidden_units": spec.hidden_units, "num_layers": spec.num_layers}
        own = _filled(_SIGNALS[name], signal, **sizes)
        learned.append(LearnedSignal(own, spec, signal.gamma).to(device))
    strength = 1 if settings.has_nothing_to_learn_from else game.strength
    return RewardSignals(game.gamma, strength, learned)


def _check_memory(settings: BehaviorSettings, spec: NetworkSpec) -> None:
    """Raise `ValueError` if even a low estimate is more than this machine has."""
    rows, units = settings.hyperparameters.buffer_size, spec.hidden_units
    rows = min(rows, settings.max_steps) if spec.squashed else rows
    sensors = sum(math.prod(each.shape) * each.dtype.itemsize for each in spec.sensors)
    has_hyper = spec.goal_conditioning_type == "hyper" and any(s.is_goal for s in spec.sensors)
    weights = units**2 * (spec.num_layers - 1 + units * has_hyper) + spec.memory_size**2
    needs = {
        "buffer_size": rows * (sensors + _BYTES_OF_A_STEP),
        "hidden_units, num_layers or memory_size": 2 * weights * _BYTES_OF_A_WEIGHT,
    }
    if (total := sum(needs.values())) > (there := psutil.virtual_memory().total):
        raise ValueError(
            f"These settings would take at least {total / 1e9:,.0f} GB of memory, and this machine "
            f"has {there / 1e9:,.0f} GB. Lower {max(needs, key=needs.__getitem__)}."
        )


def _encoder_settings(network: Network) -> dict[str, Any]:
    keys = {"normalize", "hidden_units", "num_layers", "vis_encode_type", "goal_conditioning_type"}
    return network.model_dump(include=keys)


def _filled(kind: Any, section: Section, **more: Any) -> Any:
    """Return a dataclass whose fields have the values of the section's keys of the same names."""
    names = {field.name for field in dataclasses.fields(kind)}
    return kind(**section.model_dump(include=names), **more)
