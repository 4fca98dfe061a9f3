"""The buffers hold what happened: nothing is lost, doubled or invented."""

import itertools
from collections import Counter

import numpy as np
import pytest
import torch
from sb3_contrib import RecurrentPPO
from stable_baselines3 import PPO, TD3

from tests.sb3.training import FROZEN, Rollouts, Stored, replayed
from tests.scripted import asks, ends
from tests.world import World
from unity_gym import UnityAsyncEnv
from unity_gym.sb3 import Trainer

NEVER_TRAINS = {**FROZEN, "learning_starts": 10**6, "buffer_size": 10**4}


def ungrouped(seed):
    """A random scene in which nobody is in a group, and both behaviors are there from the start."""
    world = World(seed)
    spawn = world._spawn

    def alone():
        agent = spawn()
        agent.group = 0
        return agent

    world._spawn = alone
    world.agents = [alone() for _ in range(4)]
    world.agents[0].key, world.agents[1].key = "Red?team=0", "Blue?team=0"
    return world


def happened(world):
    links = [link for link in world.truth if link.before is not None]
    return [Stored(link.before, link.token, link.reward, link.outcome) for link in links]


def trainer_of(world, scripted, algorithm, **arguments):
    scripted(world.ticks)
    trainer = Trainer(UnityAsyncEnv("scene"))
    for name in ("Red", "Blue"):
        trainer.add(algorithm, "MlpPolicy", behavior=name, **arguments)
    trainer.learn(0)
    del world.truth[: next(i for i, link in enumerate(world.truth) if link.before is None)]
    return trainer


@pytest.mark.parametrize("seed", range(8))
def test_replay_buffers_hold_every_transition_once_with_the_action_that_arrived(scripted, seed):
    world = ungrouped(seed)
    trainer = trainer_of(world, scripted, TD3, **NEVER_TRAINS)
    already = len(happened(world))
    for _ in range(3):  # each goes on where the last one stopped
        trainer.learn(40)
    stored = []
    for model in trainer.models.values():
        transitions, actions = replayed(model)
        assert len(transitions) == model.num_timesteps >= 120
        assert [world.actions[transition.before] for transition in transitions] == actions
        stored += transitions
    assert not Counter(stored) - Counter(happened(world))
    # Only the last tick's can still be waiting.
    missing = Counter(happened(world)[already:]) - Counter(stored)
    assert set(missing) <= set(happened(world)[-2 * len(world.agents) :])


@pytest.mark.parametrize("seed", range(4))
def test_advantages_are_those_of_each_agents_own_episodes(scripted, seed):
    world = ungrouped(seed)
    settings = {"n_steps": 32, "batch_size": 16, "n_epochs": 1, "gamma": 0.9, "gae_lambda": 0.8}
    trainer = trainer_of(world, scripted, PPO, normalize=False, **FROZEN, **settings)
    rollouts = {name: Rollouts() for name in trainer.models}
    trainer.learn(128, rollouts)
    truth, seen = {transition.before: transition for transition in happened(world)}, []
    for name, model in trainer.models.items():

        def value(token, model=model):
            return model.policy.predict_values(torch.tensor([[token]])).item()

        def advantage(token, present):
            _, after, reward, outcome = truth[token]
            delta = reward + 0.9 * value(after) * (outcome != "terminated") - value(token)
            return delta + (0.9 * 0.8 * advantage(after, present) if after in present else 0)

        for buffer in rollouts[name].buffers:
            tokens = buffer["observations"].tolist()
            expected = [advantage(token, tokens) for token in tokens]
            np.testing.assert_allclose(buffer["advantages"], expected, atol=1e-4)
            assert [world.actions[token] for token in tokens] == buffer["actions"].clip(
                -1, 1
            ).tolist()
            seen += tokens
    assert len(set(seen)) == len(seen) >= 256


def test_a_decision_that_is_open_at_an_update_keeps_its_log_probability(scripted):
    fast = [[asks(0, 1, 1)]] * 8
    scripted([[asks(0, 1), asks(1, 50)], *fast, [asks(1, 51, 3)], *fast])
    trainer = Trainer(UnityAsyncEnv("scene"))
    model = trainer.add(PPO, "MlpPolicy", n_steps=4, batch_size=4, learning_rate=0.1, seed=0)
    slow = torch.tensor([[50.0]])
    before = model.policy.get_distribution(slow).distribution
    trainer.learn(12, rollouts := Rollouts())
    last = rollouts.buffers[-1]
    row = last["observations"].tolist().index(50)
    action = torch.tensor([[last["actions"][row]]])
    assert last["log_probs"][row] == pytest.approx(before.log_prob(action).item())
    assert model.policy.get_distribution(slow).log_prob(action) != before.log_prob(action)


@pytest.mark.filterwarnings("ignore:.*being restarted")
def test_a_restart_drops_the_open_decision_and_the_one_before_is_bootstrapped(scripted):
    lives = [[[asks(0, 1)], [asks(0, 2, 5)], ConnectionError()], [[asks(0, 7)], [ends(0, 8, 1)]]]
    scripted(lambda: (tick for tick in lives.pop(0)))
    trainer = Trainer(UnityAsyncEnv("scene", max_restarts=1))
    model = trainer.add(PPO, "MlpPolicy", n_steps=2, batch_size=2, gamma=0.5, **FROZEN)
    trainer.learn(2, rollouts := Rollouts())
    (buffer,) = rollouts.buffers
    rest = 0.5 * model.policy.predict_values(torch.tensor([[2.0]])).item()
    assert buffer["observations"].tolist() == [1, 7]
    np.testing.assert_allclose(buffer["returns"], [5 + rest, 1], atol=1e-6)


@pytest.mark.parametrize("policy", ["MlpLstmPolicy", "UnityPolicy"])
def test_a_recurrent_model_trains_on_the_memories_that_it_acted_with(scripted, policy):
    def largest_difference(model):
        gaps = []
        for data in model.rollout_buffer.get(12):
            states = data.lstm_states, data.episode_starts
            values, log_probs, _ = model.policy.evaluate_actions(
                data.observations, data.actions, *states
            )
            for new, old in ((log_probs, data.old_log_prob), (values.flatten(), data.old_values)):
                gaps.append(((new - old) * data.mask).abs().max().item())
        return max(gaps)

    def ticks():
        for count in itertools.count():
            reports = [
                asks(agent, np.sin(count + agent)) for agent in range(3) if count % (agent + 1) == 0
            ]
            yield [ends(0), *reports] if count % 11 == 10 else reports

    scripted(ticks)
    trainer = Trainer(UnityAsyncEnv("scene"))
    sizes = {"net_arch": [8], "lstm_hidden_size": 4, "ortho_init": False}
    trainer.add(
        RecurrentPPO, policy, n_steps=24, batch_size=12, learning_rate=0, policy_kwargs=sizes
    )
    trainer.learn(96, rollouts := Rollouts(largest_difference))
    assert max(rollouts.findings) < 1e-5
    assert all(buffer["hidden_states_pi"][0].any() for buffer in rollouts.buffers[1:2])


def last_rewards(scripted, ticks, gamma=0.5, **options):
    """Return the stored reward of each episode's last transition, by its final observation."""
    filler = ([asks(99, -1)] for _ in itertools.count())
    scripted(lambda: (tick for tick in itertools.chain(ticks, filler)))
    trainer = Trainer(UnityAsyncEnv("scene", **options))
    for name in list(trainer.env.action_spaces):
        trainer.add(TD3, "MlpPolicy", behavior=name, gamma=gamma, **NEVER_TRAINS)
    trainer.learn({"Agent": 10 + 3 * len(ticks)})
    stored = [each for model in trainer.models.values() for each in replayed(model)[0]]
    return {each.after: each.reward for each in stored if each.outcome != "asks"}


def member(agent, group_reward=0, group=1, **more):
    return asks(agent, group=group, group_reward=group_reward, **more)


def falls(agent, sees, group_reward=0, reward=0, group=1, **more):
    return ends(agent, sees, reward, group=group, group_reward=group_reward, **more)


def test_a_fallen_member_earns_what_its_group_does_discounted_and_counted_once(scripted):
    ticks = [
        [member(0), member(1), member(2), member(3, group=2)],
        [falls(0, 10, 0.25, reward=-1)],
        [member(1, 1.25), member(2, 1.25), member(3, 64, group=2)],  # 0.25 of it came before
        [member(1, 2), member(2, 2)],
        [falls(1, 11, 0)],
        [falls(2, 12, 8), member(4)],
        [member(4, 64)],  # the group's next episode
        [falls(4, 14)],
    ]
    assert last_rewards(scripted, ticks) == {10: -0.75 + 1 + 2 / 2 + 8 / 4, 11: 8, 12: 8, 14: 0}


@pytest.mark.parametrize("key", ["Agent?team=0", "Other?team=0"])
def test_a_member_that_falls_in_the_tick_of_its_groups_win_has_a_share(scripted, key):
    ticks = [[member(1), member(0, key=key)], [falls(0, 10, key=key), falls(1, 11, 1)]]
    assert last_rewards(scripted, ticks) == {10: 1, 11: 1}


def test_members_that_decide_at_offsets_are_owed_nothing_when_they_end_together(scripted):
    ticks = [
        [member(0)],
        [member(1, 1)],  # earned since the group began, and before this member's first decision
        [member(0, 3)],
        [falls(0, 10, 4), falls(1, 11, 6)],
    ]
    assert last_rewards(scripted, ticks) == {10: 4, 11: 6}


@pytest.mark.parametrize(
    "ticks",
    [
        [[member(0)], [member(0, 4)], [member(1, 5)]],
        [[member(0), member(1)], [falls(1, 9, 1)], [member(0, 4)], [member(1, 4)]],
        [[member(0)], [member(0, 4)], [member(1, 1)]],
    ],
    ids=["decides late", "begins again", "joins late"],
)
def test_a_member_whose_episode_begins_in_the_middle_of_its_groups_is_paid_the_rest(
    scripted, ticks
):
    # The group has earned 5 when member 1 falls, and 13 in the end.
    assert last_rewards(scripted, [*ticks, [falls(1, 11)], [falls(0, 10, 9)]])[11] == 8


def test_a_truncated_member_is_bootstrapped_and_not_paid_as_well(scripted):
    ticks = [[member(0), member(1)], [falls(0, 10, truncated=True)], [falls(1, 11, 1)]]
    assert last_rewards(scripted, ticks) == {10: 0, 11: 1}


def test_the_wait_for_a_group_that_goes_on_ends_when_the_rest_is_negligible(scripted):
    ticks = [[member(0), member(1)], [falls(0, 10)], *[[member(1, 1)]] * 30]
    assert last_rewards(scripted, ticks)[10] == pytest.approx(2, abs=2e-3)


@pytest.mark.filterwarnings("ignore:.*being restarted")
def test_a_fallen_member_keeps_its_transition_when_the_player_is_lost(scripted):
    first = [[member(0), member(1)], [falls(0, 10)], [member(1, 1)], ConnectionError()]
    lives = [first, [[asks(0)]] * 9]
    scripted(lambda: (tick for tick in lives.pop(0)))
    trainer = Trainer(UnityAsyncEnv("scene", max_restarts=1))
    model = trainer.add(TD3, "MlpPolicy", **NEVER_TRAINS)
    trainer.learn(3)
    assert Stored(0, 10, 1, "terminated") in replayed(model)[0]
    assert [episode["r"] for episode in model.ep_info_buffer] == [0]  # the game's own return
