"""PPO in one file over `UnityVectorEnv`, for continuous actions and no images.

It needs torch and the onnx extra, and ends by writing policy.onnx for the game.

python examples/single_file_ppo.py [BUILD]
"""

import sys
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from unity_gym import UnityVectorEnv
from unity_gym.onnx import export

ROUNDS, STEPS, EPOCHS, MINIBATCH = 16, 64, 8, 256  # STEPS counts for each row
DISCOUNT, TRACE_DECAY, CLIP, LEARNING_RATE = 0.99, 0.95, 0.2, 1e-3


class Rollout(NamedTuple):
    """Every field is indexed by step, then by row."""

    observations: torch.Tensor
    actions: torch.Tensor
    rewards: torch.Tensor
    successors: torch.Tensor  # what each action led to, within its own episode
    terminated: torch.Tensor
    truncated: torch.Tensor


def network(inputs, outputs):
    return nn.Sequential(
        nn.Linear(inputs, 64), nn.Tanh(), nn.Linear(64, 64), nn.Tanh(), nn.Linear(64, outputs)
    )


class ActorCritic(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        self.mean, self.critic = network(inputs, outputs), network(inputs, 1)
        self.log_std = nn.Parameter(torch.full((outputs,), -0.5))

    def policy(self, observations):
        normal = torch.distributions.Normal(self.mean(observations), self.log_std.exp())
        return torch.distributions.Independent(normal, 1)

    def value(self, observations):
        return self.critic(observations).squeeze(-1)


@torch.no_grad()
def collect(env, policy, observations, steps):
    """Play from `observations`. Return the rollout, and the observations to continue from."""
    records = []
    for _ in range(steps):
        actions = policy(torch.from_numpy(observations)).sample().numpy()
        following, rewards, terminated, truncated, info = env.step(actions.clip(-1, 1))
        # After an episode ends, the row shows the next one. final_obs has the final observation.
        successors = following.copy()
        for row in np.flatnonzero(terminated | truncated):
            successors[row] = info["final_obs"][row]
        rewards = rewards.astype(np.float32)
        records.append((observations, actions, rewards, successors, terminated, truncated))
        observations = following
    columns = zip(*records, strict=True)
    return Rollout(*(torch.from_numpy(np.stack(column)) for column in columns)), observations


@torch.no_grad()
def estimate(rollout, value, discount=DISCOUNT, trace_decay=TRACE_DECAY):
    """Return generalized advantage estimates, and the critic's targets."""
    values = value(rollout.observations)
    # After a termination, no more reward can come. After a truncation, the critic estimates it.
    futures = value(rollout.successors) * ~rollout.terminated
    advantages = rollout.rewards + discount * futures - values
    goes_on = ~(rollout.terminated | rollout.truncated)
    for step in reversed(range(len(advantages) - 1)):
        advantages[step] += discount * trace_decay * goes_on[step] * advantages[step + 1]
    return advantages, advantages + values


def improve(model, optimizer, rollout):
    advantages, targets = (each.flatten() for each in estimate(rollout, model.value))
    advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
    observations, actions = rollout.observations.flatten(0, 1), rollout.actions.flatten(0, 1)
    log_probs = model.policy(observations).log_prob(actions).detach()
    for _ in range(EPOCHS):
        for some in torch.randperm(len(actions)).split(MINIBATCH):
            ratio = (
                model.policy(observations[some]).log_prob(actions[some]) - log_probs[some]
            ).exp()
            clipped = ratio.clamp(1 - CLIP, 1 + CLIP)
            gain = torch.minimum(ratio * advantages[some], clipped * advantages[some])
            error = (model.value(observations[some]) - targets[some]).square()
            optimizer.zero_grad()
            (error / 2 - gain).mean().backward()
            nn.utils.clip_grad_norm_(model.parameters(), 0.5)
            optimizer.step()


def finished_returns(rollout, running):
    """Yield the return of each episode that ends, and keep the unfinished sums in `running`."""
    for rewards, ended in zip(rollout.rewards, rollout.terminated | rollout.truncated, strict=True):
        running += rewards
        yield from running[ended].tolist()
        running[ended] = 0


def main(build="builtin:balance"):
    torch.manual_seed(0)
    with UnityVectorEnv(build, num_areas=16, flatten_observations=True, seed=0) as env:
        model = ActorCritic(*env.single_observation_space.shape, *env.single_action_space.shape)
        optimizer = torch.optim.Adam(model.parameters(), LEARNING_RATE)
        observations, _ = env.reset()
        running, returns = torch.zeros(env.num_envs), []
        for number in range(1, ROUNDS + 1):
            rollout, observations = collect(env, model.policy, observations, STEPS)
            improve(model, optimizer, rollout)
            returns += finished_returns(rollout, running)
            if returns:
                steps = number * STEPS * env.num_envs
                print(f"{steps:6} steps: recent return {np.mean(returns[-32:]):.2f}")
    export(model.mean, "policy.onnx", env, std=model.log_std.exp())
    print("Saved policy.onnx")
    return model


if __name__ == "__main__":
    main(*sys.argv[1:])
