"""The PettingZoo envs on random populations: each name has one whole episode, and no other."""

import random
from collections import Counter

import numpy as np
import pytest

from tests.world import Link, World
from unity_gym import UnityAECEnv, UnityParallelEnv


class Witness:
    """Writes down what an env shows. Every action echoes the token that it answers."""

    def __init__(self):
        self.links, self.answered, self.latest, self.ended = [], [], {}, set()

    def saw(self, name, observation, reward, terminated, truncated, info):
        assert name not in self.ended
        token, earned = observation.item(), (reward, info["group_reward"])
        if terminated or truncated:
            assert terminated != truncated
            self.ended.add(name)
            outcome = "truncated" if truncated else "terminated"
            self.links.append(Link(self.latest.pop(name), token, *earned, outcome))
        elif info["deciding"]:
            self.links.append(Link(self.latest.get(name), token, *earned, "asks"))
            self.latest[name] = token
        else:
            assert (token, *earned) == (self.latest[name], 0, 0)


def play_parallel(env, witness, steps):
    observations, infos = env.reset()
    for name in env.agents:
        witness.saw(name, observations[name], 0, False, False, infos[name])
    while env.agents and steps:
        witness.answered += [observations[n].item() for n in env.agents if infos[n]["deciding"]]
        # Idle and ended agents get an action too, which must go nowhere.
        actions = {
            n: o if infos[n]["deciding"] else np.array([-1.0]) for n, o in observations.items()
        }
        step = observations, *_, infos = env.step(actions)
        for name in observations:
            witness.saw(name, *(part[name] for part in step))
        assert set(env.agents) == set(witness.latest)
        steps -= 1


def play_aec(env, witness, steps):
    env.reset()
    while env.agents:
        # A cycle gives one turn to each agent that has news.
        infos = env.infos
        turns = sum(
            infos[n]["deciding"] or env.terminations[n] or env.truncations[n] for n in infos
        )
        for turn in range(turns):
            observation, _, terminated, truncated, info = last = env.last()
            assert info["deciding"] or terminated or truncated
            witness.saw(env.agent_selection, *last)
            if not steps and turn == turns - 1:
                return
            if steps and info["deciding"]:
                witness.answered.append(observation.item())
            env.step(observation if info["deciding"] else None)
        steps -= 1


def episodes_of(links):
    """Return each episode's links, by its first token."""
    episodes, first_of = {}, {}
    for link in links:
        first = first_of[link.token] = link.token if link.before is None else first_of[link.before]
        episodes.setdefault(first, []).append(link)
    return episodes


@pytest.mark.parametrize("respawn", ["wait", pytest.param("join", marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    ("kind", "play"), [(UnityParallelEnv, play_parallel), (UnityAECEnv, play_aec)]
)
def test_names_show_whole_episodes_and_every_action_reaches_its_agent(
    scripted, kind, play, respawn
):
    outcomes = Counter()
    for seed in range(60):
        world, chance = World(seed), random.Random(seed)
        scripted(world.ticks)
        links, answered = [], []
        with kind("scene", respawn=respawn) as env:
            for _ in range(4):
                witness = Witness()
                play(env, witness, chance.choice([3, 15, 40]))
                # A reset shows again the first decisions that no action has answered.
                waiting = {link for link in links if link.before is None}
                waiting = {link for link in waiting if link.token not in answered}
                links += [link for link in witness.links if link not in waiting]
                answered += witness.answered
                assert witness.ended | set(witness.latest) <= set(env.possible_agents)
                if respawn == "wait":
                    names = [*witness.ended, *witness.latest]
                    assert len({env.describe(name).slot for name in names}) == len(names)
        shown, true = episodes_of(links), episodes_of(world.truth)
        if respawn == "join":
            assert shown == true, seed
        else:
            assert shown == {first: true[first] for first in shown}, seed
        sent = {token: action for token, action in world.actions.items() if action}
        assert sent == {token: token for token in answered}, seed
        outcomes.update(link.outcome for link in links)
    assert min(outcomes[kind] for kind in ("asks", "terminated", "truncated")) > 100
