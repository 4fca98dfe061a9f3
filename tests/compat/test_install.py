"""`install()` serves code that cannot be edited. Each program has a process of its own."""

import subprocess
import sys

import pytest


def run(program, *arguments):
    command = [sys.executable, "-c", program, *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


IMPORTS = """
import importlib.util, sys
import unity_gym.compat
from unity_gym.compat.gym_unity.envs import UnityToGymWrapper as wrapper
from unity_gym.compat.mlagents_envs.side_channel.raw_bytes_channel import RawBytesChannel

assert not {"mlagents_envs", "gym_unity", "unityagents"} & sys.modules.keys()
unity_gym.compat.install()
unity_gym.compat.install()

import mlagents_envs.side_channel.stats_side_channel
from gym_unity.envs import UnityToGymWrapper
from mlagents_envs.environment import ActionTuple, UnityEnvironment
from mlagents_envs.side_channel.side_channel import SideChannel
from unityagents import BrainInfo, UnityEnvironment as Old
from unityagents.exception import UnityEnvironmentException

assert UnityToGymWrapper is wrapper
assert sys.modules["mlagents_envs.envs.unity_gym_env"].UnityToGymWrapper is wrapper
assert UnityEnvironment is unity_gym.compat.mlagents_envs.environment.UnityEnvironment
assert Old is unity_gym.compat.unityagents.UnityEnvironment
assert SideChannel is unity_gym.side_channels.SideChannel
assert mlagents_envs.side_channel.stats_side_channel.StatsSideChannel
assert importlib.util.find_spec("mlagents_envs")
print(importlib.util.find_spec("mlagents_envs.communicator_objects"))
"""


def test_the_old_names_give_the_same_classes_and_no_protobuf_modules():
    assert run(IMPORTS) == "None"


REFUSAL = """
import sys, types, unity_gym

sys.modules[sys.argv[1]] = types.ModuleType(sys.argv[1])
try:
    unity_gym.compat.install()
except ImportError as error:
    print(error)
assert {"mlagents_envs", "gym_unity", "unityagents"} & sys.modules.keys() == {sys.argv[1]}
"""


@pytest.mark.slow
@pytest.mark.parametrize("name", ["mlagents_envs", "gym_unity", "unityagents"])
def test_it_refuses_once_a_real_package_is_imported(name):
    assert run(REFUSAL, name).startswith(f"{name} is already imported")


TORCHRL = """
import sys, unity_gym

def no_dialing(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        assert arguments[0] == "localhost", arguments  # the launcher checks that this resolves

sys.addaudithook(no_dialing)
unity_gym.compat.install()

from mlagents_envs.environment import UnityEnvironment
from torchrl.envs import UnityMLAgentsEnv, UnityMLAgentsWrapper

for env in (
    UnityMLAgentsWrapper(UnityEnvironment(sys.argv[1], no_graphics=True)),
    UnityMLAgentsEnv(sys.argv[1], no_graphics=True, categorical_actions=True),
):
    rollout = env.rollout(25)["next", "group_0"]
    env.close()
    agents = list(rollout.values())
    rewards = sum(agent["reward"] for agent in agents)[1:]  # TorchRL's reset keeps the old masks
    print(len(agents), len(rollout), rewards.min().item() >= 0, rewards.max().item() > 0)
"""


def test_torchrls_own_wrapper_rolls_out_within_the_masks(real_player):
    pytest.importorskip("torchrl")
    # An episode is ten steps, and an action against the mask would cost 100.
    assert run(TORCHRL, real_player("learn_masked")).splitlines() == ["8 10 True True"] * 2
