"""Stable-Baselines3's policies as nodes of a graph."""

from typing import Any, NamedTuple

from gymnasium import spaces
from stable_baselines3.dqn.policies import DQNPolicy
from stable_baselines3.sac.policies import LOG_STD_MAX, LOG_STD_MIN, SACPolicy
from stable_baselines3.td3.policies import TD3Policy
from torch import nn

from unity_gym.onnx._graph import Graph
from unity_gym.onnx._layers import apply, to_numpy


class Head(NamedTuple):
    """What a policy gives: a Box's actions, or a score for each choice.

    Attributes:
        best: Without noise.
        noisy: With the policy's noise, if it has any.
        are_logits: The scores are those of a distribution to draw from.
    """

    best: str
    noisy: str
    are_logits: bool = False


def head_of(graph: Graph, policy: Any, observations: str | dict[str, str]) -> Head:
    """Add the policy's network, from preprocessed observations on."""
    name = type(policy).__name__
    if any(isinstance(module, nn.RNNBase) for module in policy.modules()):
        raise ValueError(f"{name} cannot be exported: it is recurrent.")
    if isinstance(policy, DQNPolicy):
        network = policy.q_net
        values = apply(graph, network.q_net, apply(graph, network.features_extractor, observations))
        return Head(values, values)
    if isinstance(policy, TD3Policy):
        actions = apply(
            graph, policy.actor.mu, apply(graph, policy.actor.features_extractor, observations)
        )
        return Head(actions, actions)
    if isinstance(policy, SACPolicy):
        actor = policy.actor
        latent = apply(graph, actor.latent_pi, apply(graph, actor.features_extractor, observations))
        return _gaussian(graph, actor, latent, apply(graph, actor.mu, latent))
    if hasattr(policy, "mlp_extractor"):  # MaskablePPO's policy shares no base with PPO's
        features = apply(graph, policy.pi_features_extractor, observations)
        latent = apply(graph, policy.mlp_extractor.policy_net, features)
        scores = apply(graph, policy.action_net, latent)
        if isinstance(policy.action_space, spaces.Box):
            return _gaussian(graph, policy, latent, scores)
        return Head(scores, scores, are_logits=True)
    raise ValueError(
        f"{policy.__module__}.{name} cannot be exported. The policies of PPO, A2C, SAC, TD3, DQN "
        "and MaskablePPO can."
    )


def _gaussian(graph: Graph, actor: Any, latent: str, mean: str) -> Head:
    spread: Any
    if actor.use_sde:
        variances = to_numpy(actor.action_dist.get_std(actor.log_std)) ** 2
        spread = graph.op("Sqrt", graph.op("MatMul", graph.op("Mul", latent, latent), variances))
    elif isinstance(actor.log_std, nn.Module):
        log_std = graph.clip(apply(graph, actor.log_std, latent), LOG_STD_MIN, LOG_STD_MAX)
        spread = graph.op("Exp", log_std)
    else:
        spread = to_numpy(actor.log_std.exp())
    noisy = graph.op(
        "Add", mean, graph.op("Mul", graph.op("RandomNormalLike", mean, dtype=1), spread)
    )
    if actor.squash_output:
        return Head(graph.tanh(mean), graph.tanh(noisy))
    return Head(graph.clip(mean, -1, 1), graph.clip(noisy, -1, 1))
