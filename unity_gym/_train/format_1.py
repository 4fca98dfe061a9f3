"""Checkpoints of format 1, which hold Stable-Baselines3's models, as those of today's format.

They do not describe their sensors and actions, so a model is converted once its scene is known.
"""

import dataclasses
import math
import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, TypeAlias

import torch
from torch import Tensor

from unity_gym._learning.networks import NetworkSpec
from unity_gym._learning.networks.normalizer import float_shape
from unity_gym._learning.networks.spec import Encoding
from unity_gym._specs import BehaviorSpec, SensorSpec
from unity_gym._train.config.keys import BehaviorSettings
from unity_gym._train.learners import signal_settings

State: TypeAlias = dict[str, Tensor]

_IMAGE_FEATURES, _VARIANCE_FLOOR = 128, 1e-8
_IMAGE_LAYERS = {"1": "convolutions.0", "3": "convolutions.2", "6": "dense.1"}
_IMAGE_WEIGHT = re.compile(r"(?:features_extractor(?:\.extractor)?|sensors)\.encoders\.(\d+)\.(\d)")
_COPIES = ("pi_features_extractor", "vf_features_extractor")
# How a name starts, once its image's part is renamed, and what it becomes. The first match counts.
_NAMES = {
    r"(actor\.)?images": ["actor.encoder.images"],
    r"mlp_extractor\.policy_net|actor\.latent_pi": ["actor.body.dense"],
    r"mlp_extractor\.value_net": ["critic.body.dense"],
    r"action_net|actor\.mu": ["actor.head.linear"],
    r"log_std": ["actor.head.log_std"],
    r"actor\.log_std": ["actor.head.log_std_layer"],
    r"value_net": ["critic.heads"],
    r"lstm_(actor|critic)": [r"\1.body.memory.lstm"],
    r"(critic|target)\.images": [r"\1s.0.encoder.images", r"\1s.1.encoder.images"],
    r"(critic|target)\.qf(\d)\.heads": [r"\1s.\2.heads"],
    r"(critic|target)\.qf(\d)": [r"\1s.\2.body.dense"],
}


def from_format_1(state: Mapping[str, Any]) -> dict[str, Any]:
    """Return a checkpoint in which each behavior has a `"convert"` in place of its networks."""
    sides, behaviors = state.get("self_play", {}).get("sides", {}), {}
    for name, model in state["models"].items():
        behaviors[name] = {
            "returns": [episode["r"] for episode in model.get("episodes", ())],
            "lesson_returns": [],
            "convert": partial(_entry, model, sides.get(name, {}).get("snapshots", ())),
        }
    return {**state, "behaviors": behaviors}


def _entry(
    model: Mapping[str, Any],
    snapshots: Sequence[Any],
    behavior: BehaviorSpec,
    settings: BehaviorSettings,
) -> dict[str, Any]:
    parameters, sensors = model["parameters"], behavior.sensors
    policy, moments = parameters["policy"], _moments(model["normalizer"], sensors)
    spec = _spec(policy, moments, behavior)
    rename = partial(_policy_names, spec=spec)
    kind = "sac" if spec.squashed else "poca" if settings.trainer_type == "poca" else "ppo"
    weights = _renamed(policy, rename) | _prefixed("actor.", moments)
    optimizer: dict[str, Any] = {}
    for part in ("policy", "actor", "critic"):
        names = [name for name in policy if part == "policy" or name.startswith(f"{part}.")]
        names = [name for name in names if not name.startswith(_COPIES)]
        optimizer |= _renamed(_by_name(parameters.get(f"{part}.optimizer"), names), rename)
    if spec.squashed and "tensors" in model:
        weights["log_alphas"] = model["tensors"]["log_ent_coef"].detach()
        optimizer |= _by_name(parameters["ent_coef_optimizer"], ["log_alphas"])
    if kind == "poca":  # it was trained with PPO's critic
        weights = _prefixed("actor.", _within("actor.", weights))
        optimizer = _prefixed("actor.", _within("actor.", optimizer))
    made_of = {
        "trainer_type": kind,
        "num_layers": spec.num_layers,
        "normalize": bool(model["normalizer"]),
    }
    made_of |= {"hidden_units": spec.hidden_units} if spec.num_layers else {}
    made_of |= {} if spec.squashed else {"memory_size": spec.memory_size}
    signals = model.get("signals", {})
    actor_names = [name for name in policy if name.startswith("actor.") or not spec.squashed]
    cloning = _by_name(model.get("cloning"), [n for n in actor_names if not n.startswith(_COPIES)])
    return {
        "settings": made_of,
        "spec": spec.to_dict(),
        "value_names": ["extrinsic"],
        "weights": weights,
        "steps": model.get("counters", {}).get("num_timesteps", 0),
        "optimizer": optimizer,
        "signals": {name: _signal(each, spec, moments) for name, each in signals.items()},
        "signal_settings": {
            name: own | ({"use_vail": False} if name == "gail" else {})
            for name, own in signal_settings(settings).items()
        },
        "cloning": _within("actor.", _renamed(cloning, rename)),
        "replay": _replay(model.get("replay"), sensors, settings.reward_signals.extrinsic.strength),
        "snapshots": [
            (elo, _within("actor.", _renamed(own, rename)) | _moments(normalizer, sensors))
            for elo, own, normalizer in snapshots
        ],
    }


def _spec(policy: State, moments: State, behavior: BehaviorSpec) -> NetworkSpec:
    found = (_IMAGE_WEIGHT.search(name) for name in policy)
    images = {_sensor_index(int(match[1]), behavior.sensors) for match in found if match}
    encodings = [
        Encoding("simple", normalized, _IMAGE_FEATURES)
        if index in images and len(sensor.shape) == 3
        else Encoding("vector", normalized)
        for index, sensor in enumerate(behavior.sensors)
        for normalized in [f"normalizer.moments.{index}.mean" in moments]
    ]
    dense = _biases(policy, r"mlp_extractor\.policy_net|actor\.latent_pi")
    recurrent = policy.get("lstm_actor.weight_hh_l0")
    return NetworkSpec(
        *(tuple(behavior.sensors), behavior.actions, tuple(encodings)),
        hidden_units=len(dense[0]) if dense else NetworkSpec.hidden_units,
        num_layers=len(dense),
        goal_conditioning_type="none",
        memory_size=0 if recurrent is None else 2 * recurrent.shape[1],
        memory_first=True,
        shared="encoder",
        squashed="actor.mu.weight" in policy,
    )


def _signal(signal: Mapping[str, Any], policy: NetworkSpec, moments: State) -> dict[str, Any]:
    """It read the policy's normalizer, and gets a copy."""
    network = signal["network"]
    dense = _biases(network, r"(encoder|predictor)\.layers")
    spec = dataclasses.replace(
        policy, hidden_units=len(dense[0]), num_layers=len(dense), memory_size=0, squashed=False
    )

    def rename(name: str) -> list[str]:
        name = _with_image_renamed(name, spec.sensors).replace(".images", ".encoder.images")
        return [f"network.{name.replace('.layers.', '.body.dense.')}"]

    optimizer = signal["optimizer"]
    # RND's target is not trained, and may have no number in the optimizer.
    names = [name for name in network if not name.startswith("target.")]
    if len(optimizer["param_groups"][0]["params"]) == len(network):
        names = list(network)
    updates = torch.tensor(int(bool(optimizer["state"])))
    return {
        "spec": spec.to_dict(),
        "weights": _renamed(network, rename) | moments | {"updates": updates},
        "optimizer": _renamed(_by_name(optimizer, names), rename),
    }


def _replay(replay: State | None, sensors: Sequence[SensorSpec], strength: float) -> dict[str, Any]:
    if not replay or not (count := len(replay["rewards "])):
        return {}
    sides = []
    for side in ("observations ", "next_observations "):
        parts = {key: rows[:, 0] for key, rows in _within(side, replay).items()}
        found = _by_sensor({key: _channels_last(rows) for key, rows in parts.items()}, sensors)
        sides.append([_decoded(found.get(i), each, count) for i, each in enumerate(sensors)])
    rows, nothing = torch.arange(count), torch.zeros(count, 0)
    terminated = (replay["dones "] * (1 - replay["timeouts "]))[:, 0].bool()
    return {
        "states": (
            tuple(map(torch.cat, zip(*sides, strict=True))),
            torch.zeros(2 * count, 0).bool(),
        ),
        "steps": (
            *(rows, rows + count, torch.zeros_like(rows), torch.full_like(rows, -1), nothing),
            *(replay["actions "][:, 0], nothing.long()),
            replay["rewards "][:, 0].double() / (strength or 1),  # it was stored times the strength
            terminated,
        ),
        "count": count,
    }


def _channels_last(rows: Tensor) -> Tensor:
    return rows.permute(0, 2, 3, 1) if rows.dtype == torch.uint8 else rows


def _decoded(rows: Tensor | None, sensor: SensorSpec, count: int) -> Tensor:
    """Return a sensor's values as a player's are decoded, from the floats or bytes of a buffer."""
    if rows is None:
        rows = torch.zeros(count, *sensor.shape)
    elif sensor.states and rows.is_floating_point():
        rows = rows.reshape(count, *float_shape(sensor)).argmax(-1)
    elif sensor.dtype == "uint8" and rows.is_floating_point():
        rows = (rows * 255).round()
    return torch.from_numpy(rows.reshape(count, *sensor.shape).numpy().astype(sensor.dtype))


def _moments(normalizer: Mapping[str, State] | None, sensors: Sequence[SensorSpec]) -> State:
    saved, moments = _within("sensor ", normalizer or {}), {}
    for ours, theirs in {"mean": "mean", "variance": "var", "count": "count"}.items():
        parts = {key: each[theirs].expand_as(each["mean"])[None] for key, each in saved.items()}
        for index, row in _by_sensor(parts, sensors).items():
            if row.numel() == math.prod(shape := float_shape(sensors[index])):
                row = row.round().clamp(min=1).long() if ours == "count" else row.float()
                row = row + _VARIANCE_FLOOR if ours == "variance" else row
                moments[f"normalizer.moments.{index}.{ours}"] = row.reshape(shape)
    return moments


def _by_sensor(parts: State, sensors: Sequence[SensorSpec]) -> dict[int, Tensor]:
    """Return each sensor's rows. A model saw one vector of all sensors, or a dict of them."""
    sizes = [math.prod(float_shape(sensor)) for sensor in sensors]
    whole = parts.get("", parts.get("observation"))
    if whole is not None and whole[0].numel() == sum(sizes):
        return {
            i: rows for i, rows in enumerate(torch.split(whole.flatten(1), sizes, 1)) if sizes[i]
        }
    return {i: parts[each.key] for i, each in enumerate(sensors) if sizes[i] and each.key in parts}


def _policy_names(name: str, spec: NetworkSpec) -> list[str]:
    name = _with_image_renamed(name.replace("critic_target", "target"), spec.sensors)
    name = re.sub(rf"(qf\d)\.{2 * spec.num_layers}\b", r"\1.heads", name)
    pattern = next((each for each in _NAMES if re.match(each, name)), None)
    return [re.sub(f"^(?:{pattern})", to, name) for to in _NAMES[pattern]] if pattern else []


def _with_image_renamed(name: str, sensors: Sequence[SensorSpec]) -> str:
    return _IMAGE_WEIGHT.sub(
        lambda found: f"images.{_sensor_index(int(found[1]), sensors)}.{_IMAGE_LAYERS[found[2]]}",
        name,
    )


def _sensor_index(place: int, sensors: Sequence[SensorSpec]) -> int | None:
    """An empty sensor had no place."""
    return dict(enumerate(i for i, each in enumerate(sensors) if all(each.shape))).get(place)


def _by_name(optimizer: Mapping[str, Any] | None, names: list[str]) -> dict[str, Any]:
    """Return the state of torch's Adam, which numbers its parameters, as ours has it."""
    state = optimizer["state"] if optimizer else {}
    return {
        names[at]: (own["exp_avg"], own["exp_avg_sq"], own["step"]) for at, own in state.items()
    }


def _biases(state: State, layers: str) -> list[Tensor]:
    return [each for name, each in state.items() if re.fullmatch(rf"({layers})\.\d+\.bias", name)]


def _renamed(state: Mapping[str, Any], rename: Any) -> dict[str, Any]:
    return {new: value for name, value in state.items() for new in rename(name)}


def _prefixed(prefix: str, state: Mapping[str, Any]) -> dict[str, Any]:
    return {prefix + name: value for name, value in state.items()}


def _within(prefix: str, state: Mapping[str, Any]) -> dict[str, Any]:
    return {name[len(prefix) :]: value for name, value in state.items() if name.startswith(prefix)}
