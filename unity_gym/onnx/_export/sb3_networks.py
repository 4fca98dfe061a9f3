"""Stable-Baselines3's policies as nodes of a graph."""

from typing import Any

from gymnasium import spaces
from stable_baselines3.dqn.policies import DQNPolicy
from stable_baselines3.sac.policies import LOG_STD_MAX, LOG_STD_MIN, SACPolicy
from stable_baselines3.td3.policies import TD3Policy
from torch import nn

from unity_gym.onnx._export.graph import Graph
from unity_gym.onnx._export.layers import apply, to_numpy
from unity_gym.onnx._export.lstm import add_lstm
from unity_gym.onnx._export.outputs import Head, means_and_logits, scaled_head, with_noise
from unity_gym.sb3._backend.unity_policy import UnityPolicy


def head_of(graph: Graph, policy: Any, observations: str | dict[str, str]) -> Head:
    """Add the policy's network, from preprocessed observations on."""
    name = type(policy).__name__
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
        memory_size = 0
        if hasattr(policy, "lstm_actor"):
            features, memory_size = add_lstm(graph, policy.lstm_actor, features)
        latent = apply(graph, policy.mlp_extractor.policy_net, features)
        return _actor_head(graph, policy, latent)._replace(memory_size=memory_size)
    raise ValueError(
        f"{policy.__module__}.{name} cannot be exported. Use a policy of PPO, A2C, SAC, TD3, DQN, "
        "MaskablePPO or RecurrentPPO."
    )


def _actor_head(graph: Graph, policy: Any, latent: str) -> Head:
    outputs = apply(graph, policy.action_net, latent)
    if not isinstance(policy.action_space, spaces.Box):
        return Head(outputs, outputs, are_logits=True)
    if not isinstance(policy, UnityPolicy):
        return _gaussian(graph, policy, latent, outputs)
    layout = policy.layout
    mean, logits = means_and_logits(graph, outputs, layout.continuous, sum(layout.branches))
    return scaled_head(graph, mean, to_numpy(policy.log_std.exp()), logits)


def _gaussian(graph: Graph, actor: Any, latent: str, mean: str) -> Head:
    std: Any
    if actor.use_sde:
        variances = to_numpy(actor.action_dist.get_std(actor.log_std)) ** 2
        std = graph.op("Sqrt", graph.op("MatMul", graph.op("Mul", latent, latent), variances))
    elif isinstance(actor.log_std, nn.Module):
        log_std = graph.clip(apply(graph, actor.log_std, latent), LOG_STD_MIN, LOG_STD_MAX)
        std = graph.op("Exp", log_std)
    else:
        std = to_numpy(actor.log_std.exp())
    noisy = with_noise(graph, mean, std)
    if actor.squash_output:
        return Head(graph.tanh(mean), graph.tanh(noisy))
    return Head(graph.clip(mean, -1, 1), graph.clip(noisy, -1, 1))
