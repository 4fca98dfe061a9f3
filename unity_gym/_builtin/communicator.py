"""An academy's reports and replies, as the messages of ML-Agents 4.0.0."""

import io
from collections.abc import Callable
from typing import Any

import numpy as np
from PIL import Image

from unity_gym._builtin.messages import (
    Action,
    Behavior,
    Observation,
    Record,
    Reply,
    Report,
    Settings,
    TrainerLeft,
)
from unity_gym._builtin.side_channels import read_parameters, write_stats
from unity_gym._schema import GO_ON, PNG, QUIT, RESET, UnityMessage

_GREETING = {
    "name": "AcademySingleton",
    "communication_version": "1.5.0",
    "package_version": "4.0.0",
    "capabilities": {
        "base": True,
        "concatenated_pngs": True,
        "channel_mapping": True,
        "hybrid_actions": True,
        "training_analytics": True,
        "variable_length_observations": True,
        "groups": True,
    },
}
_PLAIN, _TRANSLATIONAL = 1, 2  # dimension properties


class GrpcCommunicator:
    """Speaks communication version 1.5.0 through `call`, which trades a request for its reply."""

    def __init__(self, call: Callable[[bytes], bytes]) -> None:
        self._call = call
        self._described: set[Behavior] = set()

    def handshake(self) -> Settings:
        """Trade versions for the seed, then an empty request for the first parameters."""
        init_input = self._send({"init_output": _GREETING}).init_input
        # The command in this reply makes no difference: an academy always starts with a reset.
        rl_input = self._send(None).rl_input
        return Settings(
            seed=init_input.seed,
            num_areas=init_input.num_areas or 1,
            parameters=read_parameters(rl_input.side_channel),
        )

    def exchange(self, report: Report) -> Reply:
        """Send a report and wait for the answer."""
        rl_input = self._send(self._encode_report(report)).rl_input
        behaviors = {_key(behavior): behavior for behavior in report.records}
        return Reply(
            actions={
                behaviors[entry.key]: [_decode_action(action) for action in entry.value.actions]
                for entry in rl_input.agent_actions
            },
            parameters=read_parameters(rl_input.side_channel),
            reset=rl_input.command == RESET,
        )

    def _send(self, output: dict[str, Any] | None) -> Any:
        request = UnityMessage(header={"status": GO_ON}, unity_output=output)
        reply = UnityMessage.FromString(self._call(request.SerializeToString()))
        if reply.header.status != GO_ON:
            raise TrainerLeft(f"the trainer sent status {reply.header.status}")
        if reply.unity_input.rl_input.command == QUIT:
            raise TrainerLeft("the trainer sent QUIT")
        return reply.unity_input

    def _encode_report(self, report: Report) -> dict[str, Any]:
        agent_infos = [
            {"key": _key(behavior), "value": {"records": list(map(_encode_record, records))}}
            for behavior, records in report.records.items()
        ]
        # A behavior is described once, with its first record, which may come long after its key.
        new = [b for b, records in report.records.items() if records and b not in self._described]
        self._described.update(new)
        return {
            "rl_output": {"agent_infos": agent_infos, "side_channel": write_stats(report.stats)},
            "init_output": {"brain_parameters": list(map(_encode_behavior, new))} if new else None,
        }


def _key(behavior: Behavior) -> str:
    return f"{behavior.name}?team={behavior.team}"


def _encode_behavior(behavior: Behavior) -> dict[str, Any]:
    return {
        "brain_name": _key(behavior),
        "is_training": True,
        "action_spec": {
            "num_continuous": behavior.continuous,
            "num_branches": len(behavior.branches),
            "branch_sizes": behavior.branches,
        },
    }


def _encode_record(record: Record) -> dict[str, Any]:
    return {
        "id": record.agent_id,
        "observations": list(map(_encode_observation, record.observations)),
        "reward": record.reward,
        "done": record.done,
        "max_step_reached": record.interrupted,
        "action_mask": bytes(map(bool, record.forbidden)),
        "group_id": record.group_id,
        "group_reward": record.group_reward,
    }


def _encode_observation(observation: Observation) -> dict[str, Any]:
    values = observation.values
    if values.ndim == 1:
        return {
            "name": observation.name,
            "shape": values.shape,
            "dimension_properties": [_PLAIN],
            "float_data": {"data": values.astype("<f4").tobytes()},
        }
    height, width, channels = values.shape
    png = io.BytesIO()
    Image.fromarray(values).save(png, "PNG", compress_level=1)
    return {
        "name": observation.name,
        "shape": [channels, height, width],
        "dimension_properties": [_PLAIN, _TRANSLATIONAL, _TRANSLATIONAL],
        "compression_type": PNG,
        "compressed_data": png.getvalue(),
    }


def _decode_action(action: Any) -> Action:
    return Action(tuple(np.frombuffer(action.continuous, "<f4").tolist()), tuple(action.discrete))
