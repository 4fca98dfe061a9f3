"""Message classes for the `.proto` files beside this module.

They come from a compiled descriptor set in a private pool. Unlike generated code, that works with
any protobuf release, and cannot clash with `mlagents_envs` in the same process. The set is a
module, since tools that pack an app leave data files behind. After editing a source, run:

    python -m tools.compile_schema
"""

from typing import Any

from google.protobuf import descriptor_pb2, message_factory

from unity_gym._schema.descriptors import DESCRIPTOR_SET

_descriptors = descriptor_pb2.FileDescriptorSet.FromString(DESCRIPTOR_SET)
_classes: dict[str, Any] = message_factory.GetMessages(list(_descriptors.file))

UnityMessage = _classes["unity_gym.current.UnityMessage"]
AgentAction = _classes["unity_gym.current.AgentAction"]
MergedMessage = _classes["unity_gym.current.MergedMessage"]
Observation = _classes["unity_gym.current.Observation"]
OldMessage = _classes["unity_gym.old.UnityMessage"]
OLD_BRAIN_PARAMETERS = {n: _classes[f"unity_gym.old.BrainParameters{n}"] for n in (4, 5, 6)}
OldAgentInfo = _classes["unity_gym.old.AgentInfo"]
DemoMeta = _classes["unity_gym.demo.Meta"]
DemoBrain = _classes["unity_gym.demo.Brain"]
DemoPair = _classes["unity_gym.demo.Pair"]
Delimited = _classes["unity_gym.demo.Delimited"]

EXCHANGE_PATH = "/communicator_objects.UnityToExternalProto/Exchange"
OLD_EXCHANGE_PATH = "/communicator_objects.UnityToExternal/Exchange"  # to API-10
GO_ON, CLOSING = 200, 400
STEP, RESET, QUIT = range(3)
DISCRETE, CONTINUOUS = range(2)
UNCOMPRESSED, PNG = range(2)
