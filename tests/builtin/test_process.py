"""The player as a process, against grpcio's server."""

import io
import queue
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import grpc
import numpy as np
import pytest
from PIL import Image

from unity_gym._schema import CLOSING, EXCHANGE_PATH, GO_ON, PNG, QUIT, RESET, STEP, UnityMessage

TIMEOUT = 30
BUILTIN = ["-m", "unity_gym._builtin"]
ECHO_SCENE = """
import sys
from unity_gym._builtin import Agent, Behavior, VectorSensor, play

class Echo(Agent):
    heard = [0]

    def act(self, action):
        self.heard = action.continuous

def build(academy):
    echo = Echo(academy, Behavior("Echo", continuous=500_000), [VectorSensor(lambda: echo.heard)])
    echo.enable()

play(build, sys.argv[1:])
"""


class Server:
    """Holds each of the player's calls open until the test answers it."""

    def __init__(self):
        self.requests, self.replies = queue.Queue(), queue.Queue()
        _, service, method = EXCHANGE_PATH.split("/")
        handler = grpc.unary_unary_rpc_method_handler(
            self.exchange, UnityMessage.FromString, UnityMessage.SerializeToString
        )
        handlers = [grpc.method_handlers_generic_handler(service, {method: handler})]
        self.grpc = grpc.server(ThreadPoolExecutor(1), handlers)
        self.port = self.grpc.add_insecure_port("127.0.0.1:0")
        self.grpc.start()

    def exchange(self, request, context):
        self.requests.put(request)
        return self.replies.get(timeout=TIMEOUT)

    def handshake(self, **settings):
        """Return the first records."""
        self.reply(init_input=settings)
        self.reply(rl_input={"command": RESET})
        for _ in range(2):
            self.requests.get(timeout=TIMEOUT)
        return self.records()

    def reply(self, status=GO_ON, **unity_input):
        self.replies.put(UnityMessage(header={"status": status}, unity_input=unity_input))

    def step(self, key, actions):
        self.reply(
            rl_input={
                "command": STEP,
                "agent_actions": [{"key": key, "value": {"actions": actions}}],
            }
        )

    def records(self):
        (entry,) = self.requests.get(timeout=TIMEOUT).unity_output.rl_output.agent_infos
        return entry.value.records

    def stop(self):
        self.grpc.stop(None).wait()
        self.reply(CLOSING)


@pytest.fixture
def server():
    server = Server()
    yield server
    server.stop()


@pytest.fixture
def log(tmp_path):
    return tmp_path / "player.log"


@pytest.fixture
def launch(log):
    def launch(program, port):
        flags = ["-batchmode", "-nographics", "--port", "1", "--seed", "2", "-hidden", "7"]
        flags += ["--mlagents-port", str(port), "-logFile", str(log)]
        process = stack.enter_context(subprocess.Popen([sys.executable, *program, *flags]))
        stack.callback(process.kill)
        return process

    with ExitStack() as stack:
        yield launch


def test_gridworld_sends_a_png_for_each_area_and_quits_at_status_400(server, launch, log):
    player = launch([*BUILTIN, "gridworld"], server.port)
    records = server.handshake(seed=3, num_areas=3)
    assert [record.id for record in records] == [0, 1, 2]
    (camera,) = records[0].observations
    assert (camera.shape, camera.dimension_properties) == ([3, 40, 40], [1, 2, 2])
    assert camera.compression_type == PNG
    picture = Image.open(io.BytesIO(camera.compressed_data))
    assert (picture.format, picture.mode, picture.size) == ("PNG", "RGB", (40, 40))

    server.reply(CLOSING)
    assert player.wait(TIMEOUT) == 0
    assert "It is not Unity" in log.read_text().splitlines()[0]


def test_balance_has_one_area_by_default_and_obeys_quit(server, launch):
    player = launch([*BUILTIN, "balance"], server.port)
    assert [list(record.observations[0].shape) for record in server.handshake()] == [[6]]
    server.reply(rl_input={"command": QUIT})
    assert player.wait(TIMEOUT) == 0


def test_messages_far_larger_than_the_flow_control_windows_arrive_whole(server, launch):
    player = launch(["-c", ECHO_SCENE], server.port)
    server.handshake()
    for seed in range(2):
        values = np.random.default_rng(seed).random(500_000, np.float32).tobytes()
        server.step("Echo?team=0", [{"continuous": values}])
        assert server.records()[0].observations[0].float_data.data == values
    server.stop()
    assert player.wait(TIMEOUT) == 0


def test_a_closed_connection_is_a_clean_exit(launch, log):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(TIMEOUT)
        player = launch([*BUILTIN, "balance"], listener.getsockname()[1])
        listener.accept()[0].close()
    assert player.wait(TIMEOUT) == 0
    assert log.read_text().splitlines()[-1] == "Quitting: the connection closed."


def test_a_failing_scene_exits_with_1_and_logs_why(server, launch, log):
    scene = "import sys, unity_gym._builtin as b; b.play(lambda academy: 1 / 0, sys.argv[1:])"
    player = launch(["-c", scene], server.port)
    server.reply(init_input={})
    server.reply(rl_input={})
    assert player.wait(TIMEOUT) == 1
    assert log.read_text().splitlines()[-1].startswith("ZeroDivisionError")


def test_an_unknown_scene_exits_with_2_and_lists_the_scenes():
    command = [sys.executable, *BUILTIN, "balence", "-batchmode"]
    player = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT)
    assert player.returncode == 2
    for name in ("balence", "balance", "gridworld"):
        assert name in player.stderr
