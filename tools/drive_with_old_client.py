"""Play a build with one of Unity's old clients, and write down its records. For Python 3.7.

`compare_clients.py` runs this, with the client on PYTHONPATH, and shares the plan of the run.
"""

import importlib
import json
import logging
import socket
import sys
import time
from pathlib import Path

import numpy as np

SEED, STEPS, PARAMETERS = 7, 12, {"gain": 2.0}  # the steps come before and after a reset with these


def action(step, brain, agent):
    """Return what an agent of the `contract` scene does."""
    if brain.startswith("Chooser"):
        return [(step + agent) % 3]
    return [step / 4 - 1, agent % 5 / 8]


def record(agent, sensors, reward, done, truncated, allowed):
    """Return one record of the wire in the form that both clients can give."""
    flags = [int(agent), float(reward), bool(done), bool(truncated)]
    masks = None if allowed is None else np.asarray(allowed, bool).tolist()
    by_rank = sorted(sensors, key=np.ndim)
    return {"flags": flags, "allowed": masks, "sensors": [own.tolist() for own in by_rank]}


def ids_in(info):
    """Return the ids in a `BrainInfo`. From 0.9, they follow the worker's number."""
    return [int(str(agent).replace("$0-", "")) for agent in info.agents]


def brain_records(info):
    """Yield the records in a `BrainInfo`, whose attributes were renamed in 0.3."""
    own = vars(info)
    vectors = own.get("vector_observations", own.get("states"))
    cameras = own.get("visual_observations", own.get("observations"))
    for row, agent in enumerate(ids_in(info)):
        sensors = [np.asarray(sensor[row]) for sensor in (vectors, *cameras)]
        truncated = "max_reached" in own and info.max_reached[row]
        allowed = info.action_masks[row] if "action_masks" in own else None
        yield record(agent, sensors, info.rewards[row], info.local_done[row], truncated, allowed)


def group_records(result):
    """Yield the records in a `BatchedStepResult`."""
    for row, agent in enumerate(result.agent_id):
        allowed = ~np.hstack(result.action_mask)[row] if result.action_mask else None
        outcome = result.reward[row], result.done[row], result.max_step[row]
        yield record(agent, [sensor[row] for sensor in result.obs], *outcome, allowed)


def play_brains(make, release):
    """Yield each round of a client up to 0.12."""
    env = make(seed=SEED) if release >= 3 else make()
    time.sleep(0.3)  # or API-1's acknowledgement and RESET run together
    for config in ({}, PARAMETERS):
        infos = env.reset(train_mode=True, config=config)
        for step in range(STEPS + 1):
            yield {brain: list(brain_records(info)) for brain, info in infos.items()}
            if step < STEPS:
                asking = {brain: ids_in(infos[brain]) for brain in ("Walker", "Chooser")}
                infos = env.step({b: [action(step, b, a) for a in asking[b]] for b in asking})
    env.close()


def play_groups(make):
    """Yield each round of a client from 0.13."""
    channels = importlib.import_module("mlagents_envs.side_channel.float_properties_channel")
    properties = channels.FloatPropertiesChannel()
    env = make(seed=SEED, side_channels=[properties])
    for config in ({}, PARAMETERS):
        for name, value in config.items():
            properties.set_property(name, value)
        env.reset()
        for step in range(STEPS + 1):
            results = {group: env.get_step_result(group) for group in env.get_agent_groups()}
            yield {group: list(group_records(result)) for group, result in results.items()}
            if step < STEPS:
                for group, result in results.items():
                    chosen = [action(step, group, agent) for agent in result.agent_id]
                    if chosen:
                        env.set_actions(group, np.array(chosen))
                env.step()
    env.close()


def listen_on_loopback_only():
    """Unity's gRPC clients would listen on every interface."""
    from grpc._server import _Server

    add = _Server.add_insecure_port
    _Server.add_insecure_port = lambda self, where: add(self, where.replace("[::]", "127.0.0.1"))


def main(module, release, build, output):
    """Write the rounds of one run as JSON."""
    logging.disable(logging.INFO)
    listen_on_loopback_only()
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]

    def make(**options):
        client = importlib.import_module(module).UnityEnvironment
        return client(file_name=build, base_port=port, **options)

    rounds = play_groups(make) if int(release) >= 13 else play_brains(make, int(release))
    Path(output).write_text(json.dumps(list(rounds)))


if __name__ == "__main__":
    main(*sys.argv[1:])
