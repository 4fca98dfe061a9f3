"""Turns the state dicts of Unity's trainer, as its `.pt` checkpoints hold them, into ours."""

import re
from collections.abc import Mapping
from typing import Any, TypeAlias

import torch
from torch import Tensor, nn

from unity_gym._learning.networks.body import Body
from unity_gym._learning.networks.encoder import SensorEncoder
from unity_gym._learning.networks.spec import NetworkSpec

State: TypeAlias = Mapping[str, Tensor]
# How our names start, as patterns, each with the layers that Unity has in its place.
Layers: TypeAlias = dict[str, list[str]]

_GAUSSIAN = "action_model._continuous_distribution"
_BRANCHES = "action_model._discrete_distribution.branches"


def weights_from_unity(networks: Any, modules: Mapping[str, State]) -> dict[str, Tensor]:
    """Return what Unity's checkpoint has of a state dict for the networks of PPO, POCA or SAC.

    A tensor keeps the shape that it had. The critics' normalizers are not read, since they have
    seen the same observations as the actor's.
    """
    actor, policy = networks.actor, modules.get("Policy", {})
    branches = [f"{_BRANCHES}.{index}" for index in range(len(actor.spec.actions.branches))]
    layers = _body_layers(actor.spec, actor.encoder, actor.body, "network_body") | {
        "head.linear": [f"{_GAUSSIAN}.mu"] * bool(actor.spec.actions.continuous) + branches,
        "head.log_std(_layer)?": [f"{_GAUSSIAN}.log_sigma"],
        "heads": [f"value_heads.value_heads.{name}" for name in networks.value_names],
    }
    state = _converted("actor.", actor, layers, policy)
    if actor.spec.squashed:
        for index, critic in enumerate(networks.critics):
            own = {key: [f"q{index + 1}_network.{x}" for x in to] for key, to in layers.items()}
            for part in ("critics", "targets"):  # Unity's only target is of its value network
                saved = modules.get("Optimizer:q_network", {})
                state |= _converted(f"{part}.{index}.", critic, own, saved)
        return state
    layers |= _attention_layers("attention", "network_body.self_attn") | {
        "observer": ["network_body.obs_encoder.self_ent_encoder.seq_layers.0"],
        "doer": ["network_body.obs_action_encoder.self_ent_encoder.seq_layers.0"],
        "dense": ["network_body.linear_encoder.seq_layers"],
        "memory": ["network_body.lstm"],
        "most_members": ["network_body._current_max_agents"],
    }
    return state | _converted(
        "critic.", networks.critic, layers, modules.get("Optimizer:critic", {})
    )


def signal_weights_from_unity(signal: Any, modules: Mapping[str, State]) -> dict[str, Tensor]:
    """Return the same for a `LearnedSignal`."""
    spec, network = signal.spec, signal.network
    actions = spec.actions
    heads = ["continuous"] * bool(actions.continuous) + ["discrete"] * bool(actions.branches)
    layers = {
        "network.forward_model.0": ["forward_model_next_state_prediction.0.seq_layers.0"],
        "network.forward_model.2": ["forward_model_next_state_prediction.1"],
        "network.inverse_model.0": ["inverse_model_action_encoding.0.seq_layers.0"],
        "network.inverse_model.2": [f"{kind}_action_prediction" for kind in heads],
        "network.bottleneck.mean": ["_z_mu_layer"],
        "network.bottleneck.std": ["_z_sigma"],
        "network.bottleneck.beta": ["_beta"],
        "network.output": ["_estimator.0"],
    }
    encoders = {
        "curiosity": [("encoder", "Curiosity", "_state_encoder")],
        "rnd": [("target", "RND-target", "_encoder"), ("predictor", "RND-pred", "_encoder")],
        "gail": [("encoder", "GAIL", "encoder")],
    }
    state = {"updates": torch.tensor(1)}
    for ours, module, unitys in encoders[network.name]:
        part = getattr(network, ours)
        of_part = _body_layers(spec, part.encoder, part.body, unitys).items()
        own = {k if k.startswith("normalizer") else f"network.{ours}.{k}": to for k, to in of_part}
        state |= _converted("", signal, layers | own, modules.get(f"Module:{module}", {}))
    return state


def _converted(prefix: str, module: nn.Module, layers: Layers, unitys: State) -> dict[str, Tensor]:
    state = {}
    for name, own in module.state_dict().items():
        pattern = next((each for each in layers if re.match(each, name)), "")
        names = [re.sub(f"^{pattern}", template, name) for template in layers.get(pattern, ())]
        if not names or any(each not in unitys for each in names):
            continue
        parts = [unitys[each] for each in names]
        joined = torch.cat(parts) if len(parts) > 1 else parts[0]
        if name == "head.log_std":
            joined = joined.flatten()
        elif name.endswith(".count"):
            joined = joined.expand_as(own).clone()
        elif name.endswith(
            ".variance"
        ):  # Unity's is a sum of squares, which it divides on each use
            joined = joined / unitys[names[0].replace("running_variance", "normalization_steps")]
        state[prefix + name] = joined
    return state


def _body_layers(spec: NetworkSpec, encoder: SensorEncoder, body: Body, unitys: str) -> Layers:
    sensors, dense = f"{unitys}.observation_encoder", f"{unitys}._body_endoder"  # as it spells it
    sensor, last_dense = rf"{sensors}.processors.\1", f"{dense}.layers.{len(body.dense)}"
    layers = _attention_layers("encoder.entities.attention", f"{sensors}.rsa") | {
        r"normalizer.moments.(\d+).count": [f"{sensor}.normalizer.normalization_steps"],
        r"normalizer.moments.(\d+).": [f"{sensor}.normalizer.running_"],
        "encoder.entities.own": [f"{sensors}.x_self_encoder.seq_layers"],
        "body.dense": [f"{dense}.{'layers' if body.hyper else 'seq_layers'}"],
        "body.hyper.embedding": [f"{last_dense}.hypernet"],
        "body.hyper.weights": [f"{last_dense}.hypernet.5"],
        "body.hyper.bias": [f"{last_dense}.bias"],
        "body.memory": [f"{unitys}.lstm"],
    }
    for place, index in enumerate(encoder.buffers_at):
        embedding = f"{sensors}.processors.{index}.self_ent_encoder.seq_layers.0"
        layers[rf"encoder.entities.embeddings.{place}\b"] = [embedding]
    for key in encoder.images:
        is_resnet = spec.encodings[int(key)].kind == "resnet"
        convolutions, last = ("sequential", "dense") if is_resnet else ("conv_layers", "dense.0")
        layers[f"encoder.images.({key}).convolutions"] = [f"{sensor}.{convolutions}"]
        layers[f"encoder.images.({key}).dense.1"] = [f"{sensor}.{last}"]
    return layers


def _attention_layers(ours: str, unitys: str) -> Layers:
    return {
        f"{ours}.query_key_value": [f"{unitys}.fc_{x}" for x in "qkv"],
        f"{ours}.output": [f"{unitys}.fc_out"],
    }
