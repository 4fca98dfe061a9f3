"""A trainer's buffers hold what the scene says has happened: all of it, and nothing else."""

from copy import deepcopy
from typing import NamedTuple

import numpy as np
import pytest

pytest.importorskip("stable_baselines3")

import torch
from stable_baselines3 import DQN, PPO, SAC

from tests.end_to_end.mono.truth import Step, ending_of
from tests.sb3.training import Rollouts
from unity_gym import UnityAsyncEnv
from unity_gym.sb3 import Trainer

GAMMA, LAMBDA, N_STEPS = 0.9, 0.8, 64
# The observations are large numbers, which would all have one value behind a tanh.
NETWORK = {"net_arch": [8], "activation_fn": torch.nn.ReLU}


class Case(NamedTuple):
    scene: str
    version: str
    behaviors: list
    off_policy: type
    steps: int = 3 * N_STEPS
    players: int = 1  # only mixed_agents observes which player it is in
    min_players: int | None = None


CASES = [
    Case("mixed_agents", "4.0.0", ["Mixed"], SAC, 40 * N_STEPS, players=3, min_players=1),
    Case("mixed_agents", "2.0.1", ["Mixed"], SAC, 120 * N_STEPS, players=2),
    Case("turn_based", "3.0.0", ["Board"], DQN),
    Case("like_walljump", "4.0.0", ["SmallWall", "BigWall"], DQN),
]
cases = pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case.scene}-{case.version}")
pytestmark = pytest.mark.filterwarnings("ignore:.*ignores masks")


class Happened(NamedTuple):
    behavior: str
    step: Step
    ending: str | None
    credit: float
    may_be_waiting: bool  # in flight or queued at the close, or for its group to end
    survivors: list  # the final observations of those who outlived it, until their time ran out

    @property
    def action(self):
        continuous, discrete = self.step.action
        return continuous or discrete

    @property
    def after(self):
        return tuple(self.step.next_observation[0].tolist())

    @property
    def reward(self):
        return self.step.reward + self.credit


def credits_in(truth):
    """Return what each member that terminated is owed, and the exchange of its group's end.

    It is worked out from the rewards as the scene gave them, which Unity does not send.
    """
    owed, ends, playing, fallen = {}, {}, {}, {}
    for event in truth.events("decision", "terminal", "group_reward", "group_end"):
        if not (group := event.get("group")):
            continue
        members, discounts = playing.setdefault(group, []), fallen.setdefault(group, {})
        if event["type"] == "group_reward":
            for key, discount in discounts.items():
                owed[key] += discount * event["reward"]
        elif event["type"] == "group_end":
            ends |= dict.fromkeys(fallen.pop(group), event["x"])
        elif event["type"] == "decision":
            if event["agent"] not in members:
                members.append(event["agent"])
            if event["agent"] == members[0]:
                fallen[group] = {key: GAMMA * discount for key, discount in discounts.items()}
        elif event["agent"] in members:
            members.remove(event["agent"])
            if ending_of(event) == "terminated":
                key = event["agent"], event["x"]
                owed[key], discounts[key], ends[key] = 0, 1, np.inf
    return owed, ends


def happened_in(truth):
    """Yield each transition since the last reset, with the observation of its decision."""
    owed, group_ends = credits_in(truth)
    last, terminals = truth.reports[-1], truth.events("terminal")
    groups = {(event["agent"], event["x"]): event.get("group") for event in terminals}
    cut_short = {
        (agent, episode.reports[-1].exchange): tuple(episode.steps[-1].next_observation[0].tolist())
        for agent, episodes in truth.episodes(from_reset=last.resets).items()
        for episode in episodes
        if episode.steps and episode.reports[-1].ending == "truncated"
    }
    for agent, episodes in truth.episodes(from_reset=last.resets).items():
        for episode in episodes:
            for step, outcome in zip(episode.steps, episode.reports[1:], strict=True):
                key = (agent, outcome.exchange) if outcome.ending else None
                is_late = group_ends.get(key, outcome.exchange) >= last.exchange - 1
                behavior = episode.reports[0].behavior.split("?")[0]
                survivors = [
                    final
                    for other, final in (cut_short.items() if key in owed else ())
                    if groups[other] == groups[key] and key[1] <= other[1] <= group_ends[key] + 1
                ]
                credit = owed.get(key, 0)
                happened = Happened(behavior, step, outcome.ending, credit, is_late, survivors)
                yield tuple(step.observation[0].tolist()), happened


def train(recorded, case, algorithm, callbacks=None, **arguments):
    """Return the models, and all that happened meanwhile by its first observation."""
    build = recorded(case.scene, case.version)
    with UnityAsyncEnv(build, case.players, min_players=case.min_players, seed=0) as env:
        trainer = Trainer(env)
        arguments |= {"gamma": GAMMA, "policy_kwargs": NETWORK, "seed": 0}
        for name in case.behaviors:
            trainer.add(algorithm, "MlpPolicy", behavior=name, **arguments)
        trainer.learn(N_STEPS, callbacks)
        trainer.learn(case.steps - N_STEPS, callbacks)
    truths = [build.launches(player)[-1].truth() for player in range(case.players)]
    pairs = [pair for truth in truths for pair in happened_in(truth)]
    assert len(dict(pairs)) == len(pairs)
    if case.scene == "mixed_agents":
        assert sum(each.credit != 0 and not each.may_be_waiting for _, each in pairs) > 20
    return trainer.models, dict(pairs)


def left_out(stored, happened, behavior):
    """Return what should have reached the behavior's model by the close, and is not in `stored`."""
    own = {before for before, each in happened.items() if each.behavior == behavior}
    assert len(set(stored)) == len(stored)
    assert set(stored) <= own
    return [happened[key] for key in own - set(stored) if not happened[key].may_be_waiting]


@cases
def test_a_replay_buffer_holds_the_scenes_transitions(recorded, case):
    settings = {"buffer_size": 10_000, "train_freq": N_STEPS, "batch_size": 8}
    models, happened = train(recorded, case, case.off_policy, **settings)

    for name, model in models.items():
        buffer = model.replay_buffer
        stored = list(map(tuple, buffer.observations[: buffer.size(), 0].tolist()))
        assert len(stored) == model.num_timesteps >= case.steps
        assert not left_out(stored, happened, name)
        for row, true in enumerate(map(happened.get, stored)):
            action = buffer.actions[row, 0].tolist()
            if case.scene == "like_walljump":  # DQN has one action for both branches
                action = divmod(*action, 2)
            assert tuple(action) == true.action
            after = tuple(buffer.next_observations[row, 0].tolist())
            assert after in (true.after, *true.survivors)
            assert buffer.rewards[row, 0] == pytest.approx(true.reward, abs=1e-5), true
            assert buffer.dones[row, 0] == bool(true.ending)
            assert buffer.timeouts[row, 0] == (true.ending == "truncated" or after != true.after)


def true_advantages(policy, stored, happened, actual):
    """Return each observation's estimate, over those of its episode's later steps in `stored`.

    Chance decides whether a dead member goes on with a survivor's value, so `actual` tells that.
    """

    def value(observation):
        return policy.predict_values(torch.tensor([observation])).item()

    def advantage(before):
        true = happened[before]
        rest = 0 if true.ending == "terminated" else value(true.after)
        if true.survivors:
            found = (actual[stored.index(before)] + value(before) - true.reward) / GAMMA
            rest = min([0, *map(value, true.survivors)], key=lambda each: abs(each - found))
        later = advantage(true.after) if not true.ending and true.after in stored else 0
        return true.reward + GAMMA * (rest + LAMBDA * later) - value(before)

    return list(map(advantage, stored))


@cases
def test_rollouts_hold_the_scenes_transitions_and_their_advantages(recorded, case):
    rollouts = {
        name: Rollouts(lambda model: deepcopy(model.policy.state_dict())) for name in case.behaviors
    }
    settings = {"n_steps": N_STEPS, "n_epochs": 1, "gae_lambda": LAMBDA}
    models, happened = train(recorded, case, PPO, rollouts, **settings)

    for name, model in models.items():
        all_stored = []
        for buffer, weights in zip(rollouts[name].buffers, rollouts[name].findings, strict=True):
            stored = list(map(tuple, buffer["observations"].tolist()))
            actions = buffer["actions"].reshape(N_STEPS, -1)
            actions = actions.clip(-1, 1) if case.off_policy is SAC else actions
            assert list(map(tuple, actions.tolist())) == [happened[key].action for key in stored]
            model.policy.load_state_dict(weights)
            expected = true_advantages(model.policy, stored, happened, buffer["advantages"])
            np.testing.assert_allclose(buffer["advantages"], expected, atol=2e-3)
            all_stored += stored
        assert len(all_stored) >= case.steps
        # Of two models, one is in the middle of a rollout when the other has had its steps.
        assert len(left_out(all_stored, happened, name)) <= model.num_timesteps % N_STEPS
