"""One client in a process of its own. For each line of input, it times that many steps.

A step is a round of decisions, with all the ticks in between that only end episodes.
Imports are local, because the peer's environment has no unity_gym and ours has no peer.
"""

import socket
import sys
import time


def peer(build, args):
    import numpy as np
    from mlagents_envs.environment import UnityEnvironment

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    env = UnityEnvironment(build, base_port=port, no_graphics=True, additional_args=args)
    env.reset()
    ((name, spec),) = env.behavior_specs.items()
    np.random.seed(0)
    actions = spec.action_spec.random_action(len(env.get_steps(name)[0]))

    def step():
        env.set_actions(name, actions)
        env.step()
        while not len(env.get_steps(name)[0]):
            env.step()

    return step, env.close


def vector(build, args):
    from unity_gym import UnityVectorEnv

    env = UnityVectorEnv(build, args=args, graphics=False)
    env.reset()
    actions = env.action_space.sample()
    return lambda: env.step(actions), env.close


def pillow(build, args):
    """The vector env without the `cameras` extra."""
    sys.modules["kornia_rs"] = None
    return vector(build, args)


def group(build, args):
    from unity_gym import UnityGroupEnv

    env = UnityGroupEnv(build, args=args, graphics=False)
    env.reset()
    actions = env.action_space.sample()
    return lambda: env.step(actions), env.close


def asynchronous(build, args):
    from gymnasium.vector.utils import batch_space

    from unity_gym import UnityAsyncEnv

    env = UnityAsyncEnv(build, args=args, graphics=False)
    env.async_reset()
    ((name, batch),) = env.recv().items()
    actions = {name: batch_space(env.action_spaces[name], len(batch)).sample()}

    def step():
        env.send(actions)
        while not len(env.recv()[name]):
            env.send({})

    return step, env.close


def sb3(build, args):
    import numpy as np

    from unity_gym.sb3 import UnityVecEnv

    env = UnityVecEnv(build, args=args, graphics=False)
    env.reset()
    actions = np.array([env.action_space.sample() for _ in range(env.num_envs)])
    return lambda: env.step(actions), env.close


def single(build, args):
    from unity_gym import UnityEnv

    env = UnityEnv(build, args=args, graphics=False)
    env.reset()
    action = env.action_space.sample()
    return lambda: any(env.step(action)[2:4]) and env.reset(), env.close


def parallel(build, args):
    from unity_gym import UnityParallelEnv

    env = UnityParallelEnv(build, args=args, graphics=False, respawn="join")
    env.reset()
    action = env.action_space(env.agents[0]).sample()
    return lambda: env.step(dict.fromkeys(env.agents, action)), env.close


def aec(build, args):
    """A step is a turn for each agent that asks."""
    from unity_gym import UnityAECEnv

    env = UnityAECEnv(build, args=args, graphics=False, respawn="join")
    env.reset()
    agents, action = env.num_agents, env.action_space(env.agents[0]).sample()

    def step():
        for _ in range(agents):
            while any(env.last()[2:4]):
                env.step(None)
            env.step(action)

    return step, env.close


def main(client, build, *args):
    step, close = globals()[{"async": "asynchronous"}.get(client, client)](build, list(args))
    for line in sys.stdin:
        steps, cpu, wall = int(line), time.process_time(), time.perf_counter()
        for _ in range(steps):
            step()
        cpu, wall = time.process_time() - cpu, time.perf_counter() - wall
        print("timed", cpu / steps * 1e6, wall / steps * 1e6, flush=True)
    close()


if __name__ == "__main__":
    main(*sys.argv[1:])
