"""A behavior's settings, as the arguments of a Stable-Baselines3 model."""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import torch
from sb3_contrib import RecurrentPPO
from stable_baselines3 import PPO, SAC
from stable_baselines3.common.utils import ConstantSchedule, LinearSchedule
from stable_baselines3.sac.policies import SACPolicy

from unity_gym._specs import BehaviorSpec
from unity_gym._train.config.keys import (
    BehaviorSettings,
    Gail,
    LearnedSignal,
    Network,
    PpoHyperparameters,
    SacHyperparameters,
    Schedule,
)
from unity_gym._train.config.unsupported_keys import Support, Unsupported
from unity_gym.sb3 import GAIL, RND, BehavioralCloning, Curiosity, SelfPlay
from unity_gym.sb3._backend.extractors import SensorExtractor

# Where Unity's linear schedules end, and how far it lets a normalized observation go.
_LAST_LEARNING_RATE, _LAST_EPSILON, _LAST_BETA = 1e-10, 0.1, 1e-5
_OBSERVATION_CLIP = 5.0
_DEFAULT_STEPS = 500_000


@dataclass(frozen=True)
class ModelPlan:
    """What `Trainer.add` takes, and the schedule that Stable-Baselines3 has no argument for."""

    algorithm: Any
    policy: Any
    arguments: dict[str, Any]
    beta: Any = None


def chosen_settings(agents: int, steps: int | None) -> BehaviorSettings:
    """Return settings for a behavior that no file describes, given how many agents decide."""
    steps = steps or _DEFAULT_STEPS
    # Long enough for each agent to see what its actions lead to, and short enough for many updates.
    rollout = max(256, min(max(2048, 64 * agents), 16_384, steps // 40)) // 64 * 64
    hyperparameters = {
        "buffer_size": rollout,
        "batch_size": max(128, rollout // 8),
        "num_epoch": 5,
        # A short run has few updates, so each must go further.
        "learning_rate": round(min(2e-3, max(3e-4, 0.4 / steps**0.5)), 5),
    }
    return BehaviorSettings.model_validate(
        {
            "hyperparameters": hyperparameters,
            "network_settings": {"normalize": True},
            "max_steps": steps,
            "summary_freq": max(rollout, min(20_000, steps // 50)),
            "checkpoint_interval": max(rollout, min(100_000, steps // 5)),
        }
    )


def fitted_settings(
    settings: BehaviorSettings, behavior: BehaviorSpec, support: Support
) -> BehaviorSettings:
    """Report or refuse what does not fit the behavior, and return the settings to train with."""
    is_hyper = settings.network_settings.goal_conditioning_type == "hyper"
    if is_hyper and any(sensor.is_goal for sensor in behavior.sensors):
        support.note("goal_conditioning_type is approximated: a goal is an input like any other.")
    if settings.trainer_type == "sac" and behavior.actions.branches:
        key, reason = f"behaviors.{behavior.name}.trainer_type", "SAC takes no discrete actions."
        support.refuse([Unsupported(key, reason, "PPO is used, with Unity's defaults.")])
        changes = {"trainer_type": "ppo", "hyperparameters": PpoHyperparameters()}
        settings = settings.model_copy(update=changes)
    if settings.trainer_type != "sac" and settings.hyperparameters.buffer_size > settings.max_steps:
        support.note(
            f"{behavior.name!r} will learn nothing: its {settings.max_steps:,} steps do not fill "
            f"one buffer_size of {settings.hyperparameters.buffer_size:,}. Give it more --steps."
        )
    return settings


def device_for(wanted: str | None, behavior: BehaviorSpec, support: Support) -> str:
    """Return a device of torch that this machine has. Only cameras gain from a GPU."""
    if wanted is None:
        return "auto" if behavior.cameras else "cpu"
    if torch.get_device_module(torch.device(wanted)).is_available():
        return wanted
    support.note(f"This machine has no device {wanted!r}, so the CPU is used.")
    return "cpu"


def plan_for(settings: BehaviorSettings) -> ModelPlan:
    """Return the model that means what the settings mean to Unity's trainer."""
    network, numbers = settings.network_settings, settings.hyperparameters
    signals, self_play, cloning = settings.reward_signals, settings.self_play, settings.cloning
    schedule = numbers.learning_rate_schedule
    shared = {
        "normalize": network.normalize and {"clip_obs": _OBSERVATION_CLIP},
        "self_play": self_play and SelfPlay(**self_play.known_keys()),
        "reward_strength": 1 if settings.has_nothing_to_learn_from else signals.extrinsic.strength,
        "reward_signals": [_signal(name, own) for name, own in signals.learned.items()],
        "cloning": cloning and BehavioralCloning(**cloning.known_keys()),
        "gamma": signals.extrinsic.gamma,
        "learning_rate": _schedule(schedule, numbers.learning_rate, _LAST_LEARNING_RATE),
    }
    if isinstance(numbers, SacHyperparameters):
        return _sac_plan(numbers, network, settings.max_steps, shared)
    return _ppo_plan(numbers, network, shared)


def _signal(name: str, given: LearnedSignal) -> Any:
    network = given.network_settings or Network(hidden_units=given.encoding_size or 128)
    arguments: dict[str, Any] = {
        "strength": given.strength,
        "hidden_units": network.hidden_units,
        "num_layers": max(1, network.num_layers),
    }
    if given.learning_rate is not None:
        arguments["learning_rate"] = given.learning_rate
    if isinstance(given, Gail):
        return GAIL(str(given.demo_path), given.use_actions, **arguments)
    return (RND if name == "rnd" else Curiosity)(**arguments)


def _ppo_plan(numbers: PpoHyperparameters, network: Network, shared: dict[str, Any]) -> ModelPlan:
    policy_arguments = _layers(network) | {"ortho_init": False}
    schedule = numbers.learning_rate_schedule
    if network.memory:
        policy_arguments["lstm_hidden_size"] = network.memory.memory_size // 2
    batch_size = min(numbers.batch_size, numbers.buffer_size)
    arguments = {
        "n_steps": numbers.buffer_size // batch_size * batch_size,  # Unity drops the rest
        "batch_size": batch_size,
        "n_epochs": numbers.num_epoch,
        "gae_lambda": numbers.lambd,
        "clip_range": _schedule(
            numbers.epsilon_schedule or schedule, numbers.epsilon, _LAST_EPSILON
        ),
        "ent_coef": numbers.beta,
        "max_grad_norm": math.inf,  # Unity does not clip gradients
        "normalize_advantage": False,  # `BehaviorProgress` does that, over the whole rollout
        "policy_kwargs": policy_arguments,
    }
    beta = _schedule(numbers.beta_schedule or schedule, numbers.beta, _LAST_BETA)
    return ModelPlan(
        RecurrentPPO if network.memory else PPO, "UnityPolicy", shared | arguments, beta
    )


def _sac_plan(
    numbers: SacHyperparameters, network: Network, steps: int, shared: dict[str, Any]
) -> ModelPlan:
    ratio = Fraction(numbers.steps_per_update).limit_denominator(100)
    arguments = {
        "buffer_size": min(numbers.buffer_size, steps),  # all of it is allocated at once
        "batch_size": numbers.batch_size,
        "learning_starts": max(numbers.buffer_init_steps, numbers.batch_size),
        "tau": numbers.tau,
        "train_freq": ratio.numerator,
        "gradient_steps": ratio.denominator,
        "ent_coef": f"auto_{numbers.init_entcoef}",
        "policy_kwargs": _layers(network) | {"features_extractor_class": SensorExtractor},
    }
    return ModelPlan(SAC, SACPolicy, shared | arguments)


def _layers(network: Network) -> dict[str, Any]:
    return {
        "net_arch": [network.hidden_units] * network.num_layers,
        "activation_fn": torch.nn.SiLU,  # which Unity calls Swish
        "optimizer_kwargs": {"fused": True},
    }


def _schedule(kind: Schedule, first: float, last: float) -> Any:
    return LinearSchedule(first, last, 1.0) if kind == "linear" else ConstantSchedule(first)
