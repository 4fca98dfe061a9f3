"""MAPPO in one file over `UnityGroupEnv`, for one discrete branch.

All members share an actor, which sees one member. The critic sees the whole group, and a row's
episode is the group's. So a member that dies gets credit for what the others earn afterwards.
It needs torch, tqdm and the onnx extra, and ends by writing the actor as policy.onnx for the game.

python examples/mappo.py [BUILD]
"""

import sys
from collections import deque
from typing import NamedTuple

import numpy as np
import torch
from torch import nn
from tqdm import trange

from unity_gym import UnityGroupEnv
from unity_gym.onnx import export

ROUNDS, STEPS, EPOCHS, MINIBATCH = 40, 32, 4, 256  # STEPS counts for each group
DISCOUNT, TRACE_DECAY, CLIP, ENTROPY, LEARNING_RATE = 0.97, 0.95, 0.2, 0.01, 2e-3


class Rollout(NamedTuple):
    """Every field is indexed by step, then by group. The first four have a column for a member."""

    observations: torch.Tensor
    masks: torch.Tensor
    deciding: torch.Tensor
    actions: torch.Tensor
    states: torch.Tensor
    next_states: torch.Tensor  # what each step led to, within its own episode
    rewards: torch.Tensor
    terminated: torch.Tensor
    truncated: torch.Tensor


def network(inputs, outputs):
    return nn.Sequential(
        nn.Linear(inputs, 64), nn.Tanh(), nn.Linear(64, 64), nn.Tanh(), nn.Linear(64, outputs)
    )


class ActorCritic(nn.Module):
    def __init__(self, members, inputs, choices):
        super().__init__()
        self.actor, self.critic = network(inputs, choices), network(members * (inputs + 1), 1)

    def policy(self, observations, masks):
        logits = self.actor(observations).masked_fill(masks == 0, -1e8)
        return torch.distributions.Categorical(logits=logits)

    def value(self, states):
        return self.critic(states).squeeze(-1)


def state_of(observation):
    """Return what the critic sees of one group, or of each: all members, and who is alive."""
    agents, alive = observation["agents"], observation["alive"]
    return np.concatenate([agents.reshape(*alive.shape[:-1], -1), alive], axis=-1)


@torch.no_grad()
def collect(env, model, observation, info):
    """Play STEPS steps. Return the rollout, and the observation and info to continue from."""
    records = []
    for _ in range(STEPS):
        seen = observation["agents"], info["action_mask"], info["deciding"]
        actions = model.policy(*map(torch.from_numpy, seen[:2])).sample().numpy()
        states = state_of(observation)
        observation, rewards, terminated, truncated, info = env.step(actions)
        # After an episode ends, the row shows the next one. final_obs has the final observation.
        next_states = state_of(observation)
        for row in np.flatnonzero(terminated | truncated):
            next_states[row] = state_of(info["final_obs"][row])
        rewards = rewards.astype(np.float32)
        records.append((*seen, actions, states, next_states, rewards, terminated, truncated))
    columns = zip(*records, strict=True)
    return Rollout(*(torch.from_numpy(np.stack(column)) for column in columns)), observation, info


@torch.no_grad()
def estimate(rollout, model):
    """Return each group's generalized advantage estimates, and the critic's targets."""
    values = model.value(rollout.states)
    futures = model.value(rollout.next_states) * ~rollout.terminated
    advantages = rollout.rewards + DISCOUNT * futures - values
    goes_on = ~(rollout.terminated | rollout.truncated)
    for step in reversed(range(len(advantages) - 1)):
        advantages[step] += DISCOUNT * TRACE_DECAY * goes_on[step] * advantages[step + 1]
    return advantages, advantages + values


def improve(model, optimizer, rollout):
    advantages, targets = (each.flatten() for each in estimate(rollout, model))
    advantages = ((advantages - advantages.mean()) / (advantages.std() + 1e-8))[:, None]
    observations, masks, deciding, actions, states = (each.flatten(0, 1) for each in rollout[:5])
    log_probs = model.policy(observations, masks).log_prob(actions).detach()
    for _ in range(EPOCHS):
        for some in torch.randperm(len(actions)).split(MINIBATCH):
            policy = model.policy(observations[some], masks[some])
            ratio = (policy.log_prob(actions[some]) - log_probs[some]).exp()
            clipped = ratio.clamp(1 - CLIP, 1 + CLIP)
            gain = torch.minimum(ratio * advantages[some], clipped * advantages[some])
            gain = (gain + ENTROPY * policy.entropy())[deciding[some]]  # only members that acted
            error = (model.value(states[some]) - targets[some]).square()
            optimizer.zero_grad()
            (error.mean() / 2 - gain.mean()).backward()
            nn.utils.clip_grad_norm_(model.parameters(), 0.5)
            optimizer.step()


def main(build="builtin:bridge"):
    torch.manual_seed(0)
    with UnityGroupEnv(build, 2, num_areas=4, flatten_observations=True, seed=0) as env:
        members, inputs = env.single_observation_space["agents"].shape
        model = ActorCritic(members, inputs, env.agent_action_space.n)
        optimizer = torch.optim.Adam(model.parameters(), LEARNING_RATE)
        observation, info = env.reset()
        wins = deque(maxlen=200)  # a win is an episode that the game ends with a large reward
        for _ in (progress := trange(ROUNDS, unit="round")):
            rollout, observation, info = collect(env, model, observation, info)
            improve(model, optimizer, rollout)
            ended = rollout.terminated | rollout.truncated
            wins.extend((rollout.terminated & (rollout.rewards > 0.5))[ended].tolist())
            progress.set_postfix(won=f"{np.mean(wins or [0]):.0%}")
    print(f"Won {np.mean(wins):.0%} of the last {len(wins)} episodes.")
    export(model.actor, "policy.onnx", env)
    print("Saved policy.onnx")
    return model


if __name__ == "__main__":
    main(*sys.argv[1:])
