"""Turns the state dicts of Unity's trainer, as its `.pt` checkpoints hold them, into ours."""

import re
from collections.abc import Mapping, Sequence
from typing import TypeAlias

import torch
from torch import Tensor

from unity_gym._learning.networks.actor import Actor
from unity_gym._learning.networks.actor_critic import ActorCritic

State: TypeAlias = Mapping[str, Tensor]

_ENCODER = "network_body.observation_encoder"
_DENSE = "network_body._body_endoder"  # as Unity's trainer spells it
_GAUSSIAN = "action_model._continuous_distribution"
_BRANCHES = "action_model._discrete_distribution.branches"


def actor_state(actor: Actor, unitys_actor: State) -> dict[str, Tensor]:
    """Return a state dict for `actor`, from that of the PPO or POCA actor of Unity's trainer.

    Raises:
        ValueError: The networks differ.
    """
    layers, state = _layer_names(actor, ()), {}
    for name, own in actor.state_dict().items():
        state[name] = _converted(name, own, layers, unitys_actor)
        if name.endswith(".variance"):  # Unity's is a sum of squares, which it divides on each use
            state[name] = state[name] / state[name.replace(".variance", ".count")]
    return state


def actor_critic_state(
    networks: ActorCritic, unitys_actor: State, unitys_critic: State
) -> dict[str, Tensor]:
    """Return a state dict for `networks`, from those of the actor and critic of Unity's PPO.

    With `shared_critic`, Unity's critic is its actor. The critic's normalizer is not read, since
    it has seen the same observations as the actor's.

    Raises:
        ValueError: The networks differ.
    """
    actor, layers = networks.actor, _layer_names(networks.actor, networks.value_names)
    state = {f"actor.{name}": each for name, each in actor_state(actor, unitys_actor).items()}
    for name, own in networks.critic.state_dict().items():
        state[f"critic.{name}"] = _converted(name, own, layers, unitys_critic)
    return state


def _converted(name: str, own: Tensor, layers: dict[str, list[str]], unitys: State) -> Tensor:
    pattern = next(pattern for pattern in layers if re.match(pattern, name))
    names = [re.sub(f"^{pattern}", template, name) for template in layers[pattern]]
    if missing := [each for each in names if each not in unitys]:
        raise ValueError(
            f"Unity's network has no {missing[0]}, so it was made with other settings."
        )
    parts = [unitys[each] for each in names]
    joined = torch.cat(parts) if len(parts) > 1 else parts[0]
    joined = joined.flatten() if name == "head.log_std" else joined
    joined = joined.expand_as(own) if name.endswith(".count") else joined
    if joined.shape != own.shape:
        raise ValueError(
            f"Unity's {' and '.join(names)} has the shape {tuple(joined.shape)}, and not "
            f"{tuple(own.shape)}. It was made for other sensors, actions or settings."
        )
    return joined


def _layer_names(actor: Actor, value_names: Sequence[str]) -> dict[str, list[str]]:
    """Return how our names start, as patterns, each with the layers that Unity has in its place."""
    actions, sensor = actor.spec.actions, rf"{_ENCODER}.processors.\1"
    last_dense = f"{_DENSE}.layers.{len(actor.body.dense)}"
    branches = [f"{_BRANCHES}.{index}" for index in range(len(actions.branches))]
    names = {
        r"normalizer.moments.(\d+).count": [f"{sensor}.normalizer.normalization_steps"],
        r"normalizer.moments.(\d+).": [f"{sensor}.normalizer.running_"],
        "encoder.entities.own": [f"{_ENCODER}.x_self_encoder.seq_layers"],
        "encoder.entities.attention.query_key_value": [f"{_ENCODER}.rsa.fc_{x}" for x in "qkv"],
        "encoder.entities.attention.output": [f"{_ENCODER}.rsa.fc_out"],
        "body.dense": [f"{_DENSE}.{'layers' if actor.body.hyper else 'seq_layers'}"],
        "body.hyper.embedding": [f"{last_dense}.hypernet"],
        "body.hyper.weights": [f"{last_dense}.hypernet.5"],
        "body.hyper.bias": [f"{last_dense}.bias"],
        "body.memory": ["network_body.lstm"],
        "head.linear": [f"{_GAUSSIAN}.mu"] * bool(actions.continuous) + branches,
        "head.log_std": [f"{_GAUSSIAN}.log_sigma"],
        "heads": [f"value_heads.value_heads.{name}" for name in value_names],
    }
    for place, index in enumerate(actor.encoder.buffers_at):
        embedding = f"{_ENCODER}.processors.{index}.self_ent_encoder.seq_layers.0"
        names[rf"encoder.entities.embeddings.{place}\b"] = [embedding]
    for key in actor.encoder.images:
        is_resnet = actor.spec.encodings[int(key)].kind == "resnet"
        convolutions, dense = ("sequential", "dense") if is_resnet else ("conv_layers", "dense.0")
        names[f"encoder.images.({key}).convolutions"] = [f"{sensor}.{convolutions}"]
        names[f"encoder.images.({key}).dense.1"] = [f"{sensor}.{dense}"]
    return names
