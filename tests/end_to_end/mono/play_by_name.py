"""Random play on the PettingZoo envs, and the part of the truth that they show."""

import math

import numpy as np

from tests.end_to_end.mono.journal import Journal, first_difference
from tests.end_to_end.mono.play import flat_mask, random_action
from unity_gym import UnityAECEnv

LONGEST_ROUND = 200  # cycles; every episode of these scenes is far shorter


def play_named(env, cycles=math.inf, seed=0):
    """Reset, play `cycles` parallel steps or until no agent is left, and return the episodes."""
    journal, rng = Journal(), np.random.default_rng(seed)
    play = _aec_cycles if isinstance(env, UnityAECEnv) else _parallel_cycles
    for cycle in play(env, journal, rng):
        if cycle == cycles:
            break
        assert cycle < LONGEST_ROUND, f"{env.agents} never end"
    return dict(journal.episodes)


def _parallel_cycles(env, journal, rng):
    observations, infos = env.reset()
    outcome = observations, *[dict.fromkeys(observations, 0)] * 3, infos
    for cycle in range(LONGEST_ROUND + 1):
        assert all(part.keys() == outcome[0].keys() for part in outcome)
        for name in outcome[0]:
            _note(env, journal, name, *(part[name] for part in outcome))
        assert set(env.agents) == set(filter(journal.is_playing, journal.episodes))
        if not env.agents:
            return
        yield cycle
        outcome = env.step({name: _act(env, journal, name, rng) for name in env.agents})


def _aec_cycles(env, journal, rng):
    def has_ended(name):
        return env.terminations[name] or env.truncations[name]

    env.reset()
    for cycle in range(LONGEST_ROUND + 1):
        waiting = {name for name in env.agents if has_ended(name) or env.infos[name]["deciding"]}
        while waiting:
            name = env.agent_selection
            waiting.remove(name)
            _note(env, journal, name, *env.last())
            if not (waiting or has_ended(name)):
                yield cycle  # the whole cycle has been seen, and this action would send it
            env.step(None if has_ended(name) else _act(env, journal, name, rng))
        if not env.agents:
            return


def _note(env, journal, name, observation, reward, terminated, truncated, info):
    assert observation in env.observation_space(name)
    earned = reward, info["group_reward"]
    if terminated or truncated:
        journal.ended(name, observation, *earned, terminated, truncated)
    elif info["deciding"]:
        journal.asked(name, observation, flat_mask(info.get("action_mask")), *earned)
    else:
        journal.idled(name, observation, reward)


def _act(env, journal, name, rng):
    given, action = random_action(env.action_space(name), rng)
    journal.acted(name, action)
    return given


def played(episodes_by_seat):
    """The seats that saw at least one step."""
    return {seat: own for seat, own in episodes_by_seat.items() if any(e.steps for e in own)}


def one_by_one(truth, agents=None):
    """Every episode in a seat of its own, as `respawn="join"` shows them."""
    return played(
        {
            (agent, number): [episode]
            for agent, episodes in truth.episodes().items()
            if agents is None or agent in agents
            for number, episode in enumerate(episodes)
        }
    )


def true_episode(shown, truth):
    """The one episode of the truth that a name's episodes are, from first observation to end."""
    faults = {key: first_difference(shown, own) for key, own in one_by_one(truth).items()}
    matches = [key for key, fault in faults.items() if fault is None]
    assert len(matches) == 1, "".join(f"\n{key}: {fault}" for key, fault in faults.items())
    return matches[0]
