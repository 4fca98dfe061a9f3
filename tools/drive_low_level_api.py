"""Play a build with the API of `mlagents_envs`, and print all that it shows as lines of JSON.

    python tools/drive_low_level_api.py BUILD

It knows nothing of unity_gym. `compare_low_level_api.py` runs it under both clients.
"""

import json
import socket
import sys
import uuid

import numpy as np
from mlagents_envs.base_env import ActionTuple
from mlagents_envs.environment import UnityEnvironment
from mlagents_envs.exception import UnityException
from mlagents_envs.side_channel.engine_configuration_channel import EngineConfigurationChannel
from mlagents_envs.side_channel.side_channel import OutgoingMessage, SideChannel

STEPS, RESET_AT = 60, 37


class Echo(SideChannel):
    """The scene `side_channels` answers on this channel."""

    def __init__(self):
        super().__init__(uuid.UUID("12345678-9abc-def0-1122-334455667788"))

    def on_message_received(self, msg):
        """Print the reply."""
        show("reply", bytes=list(msg.get_raw_bytes()))

    def send(self, number):
        """Queue a message with several types in it."""
        message = OutgoingMessage()
        message.write_string(f"step {number}")
        message.write_float32_list([number, 0.5])
        self.queue_message_to_send(message)


def show(what, **values):
    """Print one line."""
    print(json.dumps({"what": what, **values}, default=lambda array: array.tolist()))


def show_steps(kind, name, steps, **more):
    """Print the arrays, and the first agent as it is found by its id."""
    arrays = [steps.reward, steps.agent_id, *steps.obs]
    show(
        kind,
        behavior=name,
        ids=list(steps),
        obs=steps.obs,
        forms=[(array.shape, str(array.dtype)) for array in arrays],
        rewards=steps.reward,
        groups=steps.group_id,
        group_rewards=steps.group_reward,
        first=[steps[agent][1:] for agent in list(steps)[:1]],
        **more,
    )


def act(env, name, decisions, step):
    """Set all actions, one agent's, both or none, by turns."""
    spec = env.behavior_specs[name].action_spec
    if step % 4 < 2:
        env.set_actions(name, spec.random_action(len(decisions)))
    if step % 2 and len(decisions):
        one = spec.random_action(1)
        action = ActionTuple(one.continuous.astype(np.float64), one.discrete.astype(np.int64))
        env.set_action_for_agent(name, decisions.agent_id[-1], action)


def play(env, echo):
    """Print the specs as they appear, and every step."""
    known = set()
    for step in range(STEPS):
        echo.send(step)
        env.reset() if step in (0, RESET_AT) else env.step()
        for name, spec in sorted(env.behavior_specs.items()):
            if name not in known:
                known.add(name)
                sensors = [
                    (s.name, s.shape, s.dimension_property, s.observation_type.name)
                    for s in spec.observation_specs
                ]
                show("spec", behavior=name, sensors=sensors, actions=spec.action_spec)
            decisions, endings = env.get_steps(name)
            show_steps("decisions", name, decisions, masks=decisions.action_mask)
            show_steps("endings", name, endings, interrupted=endings.interrupted)
            act(env, name, decisions, step)


def main(build):
    """Print the run, which ends with the kind of any exception."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    np.random.seed(0)
    echo, engine = Echo(), EngineConfigurationChannel()
    env = UnityEnvironment(build, 0, port, seed=7, no_graphics=True, side_channels=[echo, engine])
    show("before the reset", behaviors=list(env.behavior_specs))
    engine.set_configuration_parameters(time_scale=3)
    try:
        play(env, echo)
    except UnityException as error:
        show("exception", kinds=[kind.__name__ for kind in type(error).__mro__], text=str(error))
    finally:
        env.close()


if __name__ == "__main__":
    main(sys.argv[1])
