"""The package shares a process with other clients, and keeps to its own machine."""

import subprocess
import sys

PLAY = """
import unity_gym

with unity_gym.UnityEnv("builtin:balance") as env:
    env.reset()
    print(env.step([0, 0])[0].shape)
"""

# The same file and message names with other contents, which one pool would refuse.
CLAIM_OUR_NAMES = """
import importlib.util, pathlib, runpy
from google.protobuf import descriptor_pb2, descriptor_pool

package = pathlib.Path(importlib.util.find_spec("unity_gym").origin).parent
ours = runpy.run_path(str(package / "_schema" / "descriptors.py"))["DESCRIPTOR_SET"]
for file in descriptor_pb2.FileDescriptorSet.FromString(ours).file:
    rival = descriptor_pb2.FileDescriptorProto(name=file.name, package=file.package)
    for message in file.message_type:
        rival.message_type.add(name=message.name)
    descriptor_pool.Default().AddSerializedFile(rival.SerializeToString())
"""

LIST_SOCKET_CALLS = """
import sys

def note(event, arguments):
    if event.startswith("socket."):
        print(event)

sys.addaudithook(note)
"""


def printed_by(script):
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def test_descriptors_of_the_same_names_in_the_default_pool_do_not_clash():
    assert printed_by(CLAIM_OUR_NAMES + PLAY) == ["(6,)"]


def test_playing_a_local_build_listens_and_never_dials():
    events = set(printed_by(LIST_SOCKET_CALLS + PLAY))
    assert {"socket.bind", "(6,)"} <= events
    assert not {"socket.connect", "socket.sendto"} & events
