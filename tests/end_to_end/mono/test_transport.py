"""Our HTTP/2 endpoint against Unity's Grpc.Core: large messages both ways, and split reads."""

import socket
import uuid

import numpy as np
import pytest

from tests.end_to_end.mono.journal import assert_same_episodes
from tests.end_to_end.mono.play import play_single
from tests.end_to_end.mono.relay import splitting_relay
from unity_gym import Simulation, UnityEnv
from unity_gym.side_channels import RawBytesChannel

ECHO = uuid.UUID("12345678-9abc-def0-1122-334455667788")  # the scene answers in reverse
UNITYS_LIMIT = 4 * 2**20


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def test_messages_of_ten_megabytes_arrive_whole_one_after_another(real_player):
    side = 940
    y, x, c = np.indices((side, side, 3))
    painted = np.float32((c * 83 + y * 29 + x * 7 + x * y * c * 3) % 256) / np.float32(255)
    assert painted.nbytes > 10 * 2**20

    args = ["--pixels", str(side), "--png", "0"]
    with Simulation(real_player("bench"), args=args, graphics=False) as simulation:
        ticks = [simulation.reset(), simulation.step(), simulation.step()]

    for tick in ticks:
        image, vector = tick.records["Bench?team=0"].observations
        assert np.array_equal(image, [painted])
        assert np.array_equal(vector, [np.arange(1, 9) / 16])


def test_actions_larger_than_the_first_send_window_arrive_whole(recorded):
    build = recorded("bench")
    with UnityEnv(build, args=["--continuous", "20000"]) as env:
        journal = play_single(env, steps=1)

    assert_same_episodes(journal.episodes, build.truth().episodes())


def test_replies_up_to_unitys_limit_arrive_whole(real_player):
    rng, echo = np.random.default_rng(0), RawBytesChannel(ECHO)
    largest = UNITYS_LIMIT - 80  # leaves room for the action and the envelopes
    with Simulation(real_player("side_channels"), side_channels=[echo]) as simulation:
        simulation.reset()
        assert echo.get_and_clear_received_messages() == [b"hello"]
        for size in (2**16 - 1, 2**16 + 1, largest, 1, largest):
            message = rng.bytes(size)
            echo.send_raw_data(message)
            while not (answers := echo.get_and_clear_received_messages()):
                simulation.step()
            is_echoed = answers == [message[::-1]]  # pytest would take minutes to diff these
            assert is_echoed, f"{size} bytes came back as {[len(a) for a in answers]}"


@pytest.mark.parametrize(
    ("scene", "sizes"),
    [("single_continuous", [1]), ("visual", [2, 3, 5, 7, 8, 9, 10, 13, 101, 997])],
    ids=["single bytes", "odd sizes"],
)
def test_reads_split_anywhere_change_nothing(recorded, scene, sizes):
    port = free_port()
    with splitting_relay(port, sizes) as relay_port:
        # ML-Agents dials the last port on its command line.
        build = recorded(scene, last_args=["--mlagents-port", str(relay_port)])
        with UnityEnv(build, port=port, graphics=False) as env:
            journal = play_single(env, steps=4)

    assert_same_episodes(journal.episodes, build.truth().episodes())
