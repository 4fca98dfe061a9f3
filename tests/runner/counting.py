"""One scene whose every transition can be checked, and each env class behind one pair of calls."""

import numpy as np

from tests.scripted import asks, ends, floats
from unity_gym import UnityAECEnv, UnityParallelEnv

LENGTH, PUSH = 3, 0.5


def walkers(count):
    """Return the old player's `walkers` scene as a script: it sees [index, t, action]."""

    def ticks():
        t, last = 0, [[0, 0]] * count
        while True:
            reports = [
                (ends if t == LENGTH else asks)(i, [floats([i, t, *last[i]])], t + last[i][0])
                for i in range(count)
            ]
            if t == LENGTH:
                t = 0
                reports += [asks(i, [floats([i, 0, 0, 0])]) for i in range(count)]
            reply = yield reports
            if reply.is_reset:
                t, last = 0, [[0, 0]] * count
            else:
                t, (last,) = t + 1, reply.actions.values()

    return ticks


def reset(env, **arguments):
    """Return each agent's t."""
    result = env.reset(**arguments)
    if isinstance(env, UnityAECEnv):
        return [env.observe(name)[1] for name in env.agents]
    if isinstance(env, UnityParallelEnv):
        return [seen[1] for seen in result[0].values()]
    return np.atleast_2d(result[0] if isinstance(result, tuple) else result)[:, 1].tolist()


def step(env):
    """Push every agent, and return each one's reward and whether its episode has ended."""
    push = np.full(2, PUSH, np.float32)
    if isinstance(env, UnityAECEnv):
        for _ in list(env.agents):
            env.step(push)
        return [(env.rewards[name], env.terminations[name]) for name in env.agents]
    if isinstance(env, UnityParallelEnv):
        _, rewards, ended, *_ = env.step(dict.fromkeys(env.agents, push))
        return [(rewards[name], ended[name]) for name in rewards]
    _, rewards, ended, *_ = env.step(np.tile(push, (env.num_envs, 1)) if is_batched(env) else push)
    return list(zip(np.atleast_1d(rewards), np.atleast_1d(ended), strict=True))


def is_batched(env):
    return hasattr(env, "num_envs")


def assert_plays_exactly(env, agents):
    assert reset(env) == [0] * agents
    for t in range(1, LENGTH + 1):
        assert step(env) == [(t + PUSH, t == LENGTH)] * agents
