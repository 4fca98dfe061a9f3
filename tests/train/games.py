"""Small games for the scripted player, which answer the actions that they get."""

import itertools

import numpy as np

from tests.scripted import KEY, asks, ends, floats


def one_step_episodes(see, reward, agents=16, key=KEY):
    """Each agent gets a cue of -1 or 1, and `reward(cue, action, tick)` for its one action."""

    def ticks():
        random, finished = np.random.default_rng(0), []
        for tick in itertools.count():
            cues = random.choice([-1.0, 1.0], agents)
            seen = [see(cue, tick, random) for cue in cues]
            reply = yield [*finished, *(asks(n, own, key=key) for n, own in enumerate(seen))]
            actions = enumerate(reply.actions.get(key, ()))
            finished = [ends(n, seen[n], reward(cues[n], own, tick), key=key) for n, own in actions]

    return ticks


def sees_cue(cue, tick, random):
    return [floats([cue, random.normal()], "VectorSensor_size2")]


def matches(cue, action, tick):
    """The first branch must be 1 for a cue of 1, and otherwise 0."""
    return float(action[0] == (cue > 0))


def cue_game(scripted, see=sees_cue, reward=matches, branches=(2,), **more):
    """Random play earns 0.5, and the best play 1."""
    return scripted(one_step_episodes(see, reward, **more), continuous=0, branches=branches)


def helping(groups=8):
    """To help costs the helper 0.1, and earns its groupmate 0.4."""

    def ticks():
        finished = []
        while True:
            reply = yield [*finished, *(asks(n, 1, group=n // 2 + 1) for n in range(2 * groups))]
            helps = [action[0] for action in reply.actions.get(KEY, ())]
            finished = [
                ends(n, 1, 0.4 * helps[n ^ 1] - 0.1 * own, group=n // 2 + 1)
                for n, own in enumerate(helps)
            ]

    return ticks


def sacrifice(groups=8, length=4):
    """The first of a pair may die at once, which doubles the group's rewards. Time runs out."""

    def ticks():
        finished, members = [], range(2 * groups)
        while True:
            reply = yield [*finished, *(asks(n, _seen(n, 0, 0), group=n // 2 + 1) for n in members)]
            dead = {n for n, (own,) in enumerate(reply.actions.get(KEY, ())) if own and not n % 2}
            reports = [ends(n, _seen(n, 1, 1), group=n // 2 + 1) for n in dead]
            for step in range(1, length + 1):
                for n in [n for n in members if n not in dead]:
                    is_alone = n - 1 in dead
                    # Nothing is paid before the death is past, so only the future can justify it.
                    shared = {"group": n // 2 + 1, "group_reward": (step > 1) * (1 + is_alone) / 3}
                    report = asks if step < length else ends
                    more = {"truncated": True} if step == length else {}
                    reports.append(report(n, _seen(n, step, is_alone), **shared, **more))
                if step < length:
                    yield reports
                    reports = []
            finished = reports

    return ticks


def _seen(member, step, is_alone):
    return [floats([member % 2, step == 0, is_alone])]
