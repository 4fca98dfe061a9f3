"""What `mlagents-learn` wrote, read as a checkpoint of ours. Nothing of it is ever changed."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import torch

from unity_gym._learning.checkpoint_file import load_tensors
from unity_gym._learning.networks import ActorCritic, NetworkSpec
from unity_gym._learning.networks.group_critic import GroupActorCritic
from unity_gym._learning.networks.soft_actor_critic import SoftActorCritic
from unity_gym._learning.networks.unity_weights import (
    State,
    signal_weights_from_unity,
    weights_from_unity,
)
from unity_gym._results.run_folder import unitys_status
from unity_gym._specs import ActionSpec, BehaviorSpec, SensorSpec
from unity_gym._train.config.keys import BehaviorSettings
from unity_gym._train.learners import new_signals, signal_settings

_NETWORKS: dict[str, Any] = {
    "ppo": ActorCritic,
    "poca": GroupActorCritic,
    "sac": partial(SoftActorCritic, alpha=1),
}
_BY_FIRST_CHANNELS = {16: "simple", 32: "nature_cnn", 35: "match3"}
_SENSORS, _DENSE = "network_body.observation_encoder.processors", "network_body._body_endoder"


def from_unitys_file(path: Path, modules: Mapping[str, State]) -> dict[str, Any]:
    """Return a checkpoint of the one behavior that a `.pt` file has. Its folder names that."""
    if not _matching(modules["Policy"], rf"{_DENSE}\..*"):
        raise ValueError(
            f"{str(path)!r} is from an ML-Agents before Release 17, whose networks differ. To keep "
            "what it has learnt, pass its .onnx file, and you get the commands that clone it."
        )
    entry = {"returns": [], "lesson_returns": [], "convert": partial(_entry, modules)}
    return {"behaviors": {path.absolute().parent.name: entry}}


def from_unitys_folder(folder: Path) -> dict[str, Any]:
    """Return a checkpoint with each behavior's latest weights, its Elo, and the lessons."""
    behaviors: dict[str, Any] = {}
    for file in sorted(folder.glob("*/checkpoint.pt")):
        if "Policy" not in (modules := load_tensors(file)):
            raise ValueError(f"{str(file)!r} is damaged. Start from another .pt file beside it.")
        behaviors |= from_unitys_file(file, modules)["behaviors"]
    if not behaviors:
        raise ValueError(
            f"{str(folder)!r} has no checkpoint.pt, so there is nothing to go on from."
        )
    lessons, ratings = unitys_status(folder, "lesson_num"), unitys_status(folder, "elo")
    sides = {key: {"elo": x, "steps_since_save": 0, "snapshots": []} for key, x in ratings.items()}
    return {
        "behaviors": behaviors,
        "curriculum": {"numbers": lessons, "smoothed": dict.fromkeys(lessons, 0.0), "returns": {}},
        "self_play": {"team": None, "steps": 0, "sides": sides},
    }


def _entry(
    modules: Mapping[str, State], behavior: BehaviorSpec, settings: BehaviorSettings
) -> dict[str, Any]:
    made_of, policy = _settings_of(modules, behavior), modules["Policy"]
    network = {key: value for key, value in made_of.items() if key != "trainer_type"}
    kind, actions = made_of["trainer_type"], _actions_of(policy)
    spec = NetworkSpec.for_sensors(behavior.sensors, actions, **network, squashed=kind == "sac")
    values = {key: each for module in modules.values() for key, each in module.items()}
    names = [m[1] for key in values if (m := re.search(r"value_heads\.(\w+)\.bias$", key))]
    with torch.random.fork_rng(devices=[]):
        spec = replace(spec, sensors=_sensors_of(policy, spec))
        networks = _NETWORKS[kind](spec, list(dict.fromkeys(names)) or ["extrinsic"])
        learned = new_signals(settings, spec, {}, torch.device("cpu")).learned
    signals = {}
    for name, signal in learned.items():
        weights = signal_weights_from_unity(signal, modules)
        if _shapes(weights) == _shapes(signal.state_dict()):
            signals[name] = {"spec": signal.spec.to_dict(), "weights": weights, "optimizer": {}}
    (steps,) = modules["global_step"].values()
    return {
        "settings": made_of,
        "spec": spec.to_dict(),
        "value_names": list(networks.value_names),
        "weights": weights_from_unity(networks, modules),
        "steps": int(steps),
        "signals": signals,
        "signal_settings": signal_settings(settings),
        **{"optimizer": {}, "cloning": {}, "snapshots": []},
    }


def _settings_of(modules: Mapping[str, State], behavior: BehaviorSpec) -> dict[str, Any]:
    """Return the settings that the weights show. Unity's checkpoint does not state them."""
    policy, critic = modules["Policy"], modules.get("Optimizer:critic", {})
    is_poca, is_sac = "network_body._current_max_agents" in critic, "Optimizer:q_network" in modules
    dense = _matching(policy, rf"{_DENSE}\.(seq_)?layers\.\d+\.bias")
    lstm = _matching(policy, r"network_body\.lstm\.lstm\.weight_hh_l0")
    settings = {
        "trainer_type": "poca" if is_poca else "sac" if is_sac else "ppo",
        "hidden_units": len(dense[0]),
        "num_layers": len(dense),
        "memory_size": 2 * lstm[0].shape[1] if lstm else 0,
        "shared_critic": bool(_matching(policy, r"value_heads\..*")),
    }
    if any(len(sensor.shape) == 1 for sensor in behavior.sensors):
        settings["normalize"] = bool(_matching(policy, rf"{_SENSORS}\.\d+\.normalizer\..*"))
    if any(sensor.is_goal for sensor in behavior.sensors):
        is_hyper = _matching(policy, r".*\.hypernet\..*")
        settings["goal_conditioning_type"] = "hyper" if is_hyper else "none"
    if first := _matching(policy, rf"{_SENSORS}\.\d+\.conv_layers\.0\.bias"):
        settings["vis_encode_type"] = _BY_FIRST_CHANNELS[len(first[0])]
    elif _matching(policy, rf"{_SENSORS}\.\d+\.sequential\..*"):
        settings["vis_encode_type"] = "resnet"
    elif any(len(sensor.shape) == 3 for sensor in behavior.sensors):
        has_image = _matching(policy, rf"{_SENSORS}\.\d+\.dense\..*")
        settings |= {"vis_encode_type": "fully_connected"} if has_image else {}
    return settings


def _actions_of(policy: State) -> ActionSpec:
    means = _matching(policy, r"action_model\._continuous_distribution\.mu\.bias")
    branches = _matching(policy, r"action_model\._discrete_distribution\.branches\.\d+\.bias")
    return ActionSpec(sum(map(len, means)), tuple(map(len, branches)))


def _sensors_of(policy: State, spec: NetworkSpec) -> tuple[SensorSpec, ...]:
    """Return the scene's sensors, with the sizes that its vectors had, as far as those show."""
    sensors = list(spec.sensors)
    vectors = [index for index, sensor in enumerate(sensors) if len(sensor.shape) == 1]
    means = _matching(policy, rf"{_SENSORS}\.\d+\.normalizer\.running_mean")
    first = _matching(
        policy, rf".*x_self_encoder\.seq_layers\.0\.weight|{_DENSE}\.(seq_)?layers\.0\.weight"
    )
    if len(means) == len(vectors):
        sizes = dict(zip(vectors, map(len, means), strict=True))
    elif len(vectors) == 1 and first:
        sizes = {vectors[0]: first[0].shape[1] - sum(each.size for each in spec.encodings)}
    else:
        return spec.sensors
    for index, size in sizes.items():
        sensors[index] = replace(sensors[index], shape=(max(0, size),))
    return tuple(sensors)


def _matching(state: State, pattern: str) -> list[torch.Tensor]:
    return [tensor for name, tensor in state.items() if re.fullmatch(pattern, name)]


def _shapes(state: State) -> dict[str, torch.Size]:
    return {name: tensor.shape for name, tensor in state.items()}
