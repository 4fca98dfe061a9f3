"""Serves a task over Unity's protocol, so that any ML-Agents trainer can launch it as a build.

It runs in the environment of install.sh.
"""

import argparse
import json
import os
import time
from contextlib import suppress
from pathlib import Path

import grpc
import numpy as np
from gymnasium.spaces import Discrete
from mlagents_envs.communicator_objects.unity_message_pb2 import UnityMessageProto
from mlagents_envs.communicator_objects.unity_to_external_pb2_grpc import UnityToExternalProtoStub
from tasks import TASKS

OK = 200
RESET, QUIT = 1, 2
BEHAVIOR = "Task?team=0"
AREAS = 16
IDS_PER_AREA = 100


def new_message():
    return UnityMessageProto(header={"status": OK})


def greeting():
    message = new_message()
    hello = message.unity_output.rl_initialization_output
    hello.name, hello.communication_version = "AcademySingleton", "1.5.0"
    hello.package_version = "4.1.0"  # whose uncompressed images are channel-first, as declared
    for field in hello.capabilities.DESCRIPTOR.fields:
        setattr(hello.capabilities, field.name, field.name != "trainingAnalytics")
    return message


def description(space):
    message = new_message()
    behaviors = message.unity_output.rl_initialization_output.brain_parameters
    spec = behaviors.add(brain_name=BEHAVIOR, is_training=True).action_spec
    if isinstance(space, Discrete):
        spec.num_discrete_actions = 1
        spec.discrete_branch_sizes.append(space.n)
    else:
        spec.num_continuous_actions = space.shape[0]
    return message


def write_record(record, number, area, report):
    record.id = number * IDS_PER_AREA + report.member
    record.reward = report.reward
    record.done, record.max_step_reached = report.done, report.truncated
    if area.is_group:
        record.group_id, record.group_reward = number + 1, report.group_reward
    for sensor, values in zip(area.sensors, report.observations, strict=True):
        observation = record.observations.add(name=sensor.name, shape=sensor.shape)
        observation.dimension_properties.extend(sensor.dimension_properties)
        observation.float_data.data.extend(values.ravel().tolist())


def action_in(space, sent):
    if isinstance(space, Discrete):
        return sent.discrete_actions[0]
    share = (np.clip(np.float32(list(sent.continuous_actions)), -1, 1) + 1) / 2
    return space.low + share * (space.high - space.low)


def serve(make_area, port, account):
    channel = grpc.insecure_channel(f"127.0.0.1:{port}", [("grpc.enable_http_proxy", 0)])
    exchange = UnityToExternalProtoStub(channel).Exchange
    seed = exchange(greeting()).unity_input.rl_initialization_input.seed
    areas = [make_area(seed % 1_000_000 * 1000 + number) for number in range(AREAS)]
    exchange(new_message())
    reports = [area.reset() for area in areas]
    message, decisions = description(areas[0].action_space), 0
    while True:
        records = message.unity_output.rl_output.agentInfos[BEHAVIOR].value
        for number, area in enumerate(areas):
            for report in reports[number]:
                write_record(records.add(), number, area, report)
        reply, message = exchange(message), new_message()
        order = reply.unity_input.rl_input
        if reply.header.status != OK or order.command == QUIT:
            return
        if order.command == RESET:
            reports = [area.reset() for area in areas]
            continue
        sent = order.agent_actions[BEHAVIOR].value  # in the order of the records that are not done
        decisions += len(sent)
        actions = (action_in(areas[0].action_space, each) for each in sent)
        for number, area in enumerate(areas):
            asking = [report.member for report in reports[number] if not report.done]
            reports[number] = area.step({member: next(actions) for member in asking})
            if reports[number][0].done:
                print(json.dumps([decisions, area.score, time.process_time()]), file=account)
                reports[number] += area.reset()


def main():
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("task", choices=TASKS)
    parser.add_argument("--mlagents-port", type=int, required=True)
    parser.add_argument(
        "--account",
        type=Path,
        default=os.devnull,
        help="a file that gets [decisions so far, score, CPU seconds] at each episode's end",
    )
    options, _ = parser.parse_known_args()
    with options.account.open("a", buffering=1) as account, suppress(grpc.RpcError):  # it has left
        serve(TASKS[options.task], options.mlagents_port, account)


if __name__ == "__main__":
    main()
