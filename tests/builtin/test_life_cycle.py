"""The built-in academy against recordings of the ML-Agents runtime."""

from contextlib import suppress

import pytest

from tests.builtin.probe_scenes import SCENES
from tests.builtin.transcripts import recorded
from unity_gym._builtin import Academy
from unity_gym._builtin.communicator import GrpcCommunicator
from unity_gym._builtin.messages import TrainerLeft
from unity_gym._schema import UnityMessage


def requests_sent(build_scene, responses):
    requests = []

    def call(request):
        requests.append(request)
        return responses[len(requests) - 1]

    academy = Academy(GrpcCommunicator(call))
    build_scene(academy)
    with suppress(TrainerLeft):
        for _ in range(1000):
            academy.step()
    return requests


def readable(messages):
    return [str(UnityMessage.FromString(message)) for message in messages]


@pytest.mark.parametrize("scene", SCENES)
def test_the_recorded_replies_draw_the_recorded_requests_byte_for_byte(scene):
    sent = requests_sent(scene, recorded(scene.__name__, "response"))
    expected = recorded(scene.__name__, "request")
    assert readable(sent) == readable(expected)
    assert sent == expected
