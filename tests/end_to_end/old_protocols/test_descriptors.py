"""Our schemas against `fields.txt`: the fields in the descriptors of Unity's own Python clients."""

from pathlib import Path

import pytest
from google.protobuf.descriptor_pb2 import FieldDescriptorProto as Field
from google.protobuf.descriptor_pb2 import FileDescriptorSet

from unity_gym import _schema

_, _HEADING, *_LINES = (Path(__file__).parent / "fields.txt").read_text().splitlines()
RELEASES = _HEADING.split()[1:]

FILES = FileDescriptorSet.FromString(_schema.DESCRIPTOR_SET).file
MESSAGES = {f".{file.package}.{own.name}": own for file in FILES for own in file.message_type}
ENUMS = {f".{file.package}.{own.name}": own for file in FILES for own in file.enum_type}
OLD, CURRENT = ".unity_gym.old.", ".unity_gym.current."

# Names are compared too, or two fields of one type could change places unseen.
UNITYS_NAMES = {
    "action_sizes": "vector_action_size",
    "action_space_type": "vector_action_space_type",
    "actions": "value",
    "agent_infos": "agentInfos",
    "base": "baseRLCapabilities",
    "branch_sizes": "discrete_branch_sizes",
    "channel_mapping": "compressed_channel_mapping compressedChannelMapping",
    "communication_version": "version",
    "concatenated_pngs": "concatenatedPngObservations",
    "continuous": "continuous_actions",
    "discrete": "discrete_actions",
    "groups": "multiAgentGroups",
    "hybrid_actions": "hybridActions",
    "init_input": "rl_initialization_input",
    "init_output": "rl_initialization_output",
    "num_branches": "num_discrete_actions",
    "num_continuous": "num_continuous_actions",
    "records": "value",
    "training_analytics": "trainingAnalytics",
    "variable_length_observations": "variableLengthObservation",
    "version": "communication_version",
}
ALIKE_ON_THE_WIRE = {
    "bytes": {"float[]", "bool[]"},
    "int32": {"CompressionType", "ObservationType"},
}
UNREAD = {
    "action_descriptions",
    "custom_action",
    "custom_data_input",
    "custom_data_output",
    "custom_observation",
    "custom_reset_parameters",
    "log_path",
    "message",
    "vector_action_descriptions",
}
ALSO_UNREAD = {"0.11.0": {"compression_type"}, "0.16.1": {"value"}, "1.1.0": {"value"}}


def unitys(release, owner):
    """Return the name and type for each number of one of Unity's messages or enums."""
    return {
        int(number): (name.removesuffix("_deprecated"), kind)
        for own, number, name, kind, first, last in map(str.split, _LINES)
        if own == owner and RELEASES.index(first) <= RELEASES.index(release) <= RELEASES.index(last)
    }


def is_before(release, other):
    return RELEASES.index(release) < RELEASES.index(other)


def roots(release):
    """Return each of our messages that reads or writes a whole one of this release."""
    if is_before(release, "0.12.1"):
        kind = {"0.4.0": 4, "0.5.0": 5}.get(release, 6)
        brains = (f"{OLD}BrainParameters{kind}", "BrainParameters")
        return [(f"{OLD}UnityMessage", "UnityMessage"), brains]
    # The client 0.16.1 already speaks communication version 1.0.0.
    packages = [OLD, CURRENT] if is_before(release, "0.16.1") else [CURRENT]
    return [(f"{package}UnityMessage", "UnityMessage") for package in packages]


def pairs(release, ours, theirs):
    """Yield each field of Unity's message and of those within, with ours of that number or None."""
    if ours == f"{OLD}AgentInfo" and not is_before(release, "0.12.1"):
        return  # current.proto reads these
    fields = {field.number: field for field in MESSAGES[ours].field}
    for number, (name, kind) in unitys(release, theirs).items():
        field = fields.get(number)
        yield ours, field, theirs, name, kind
        if field and field.type == Field.TYPE_MESSAGE:
            yield from pairs(release, field.type_name, kind.removesuffix("[]"))


def all_pairs(release):
    return [pair for root in roots(release) for pair in pairs(release, *root)]


@pytest.mark.parametrize("release", RELEASES)
def test_each_number_has_unitys_meaning_and_type(release):
    for ours, field, _, name, kind in all_pairs(release):
        if field is None:
            continue
        where = f"{ours}.{field.name}"
        assert name in [field.name, *UNITYS_NAMES.get(field.name, "").split()], where
        many = "[]" if field.label == Field.LABEL_REPEATED else ""
        if field.type == Field.TYPE_ENUM:
            values = {value.number: value.name for value in ENUMS[field.type_name].value}
            theirs = {number: value.upper() for number, (value, _) in unitys(release, kind).items()}
            assert values == theirs, where
        elif field.type == Field.TYPE_MESSAGE or where == f"{OLD}InitOutput.brain_parameters":
            assert kind[0].isupper(), where
            assert kind.endswith("[]") == bool(many), where
        else:
            own = Field.Type.Name(field.type).removeprefix("TYPE_").lower() + many
            assert kind in {own, *ALIKE_ON_THE_WIRE.get(own, ())}, where


@pytest.mark.parametrize("release", RELEASES)
def test_we_leave_out_only_what_we_do_not_use(release):
    found = all_pairs(release)
    declared = {(owner, name) for _, field, owner, name, _ in found if field}
    left_out = {name for _, _, owner, name, _ in found if (owner, name) not in declared}
    assert left_out <= UNREAD | ALSO_UNREAD.get(release, set())


def test_each_of_our_fields_is_in_some_release():
    found = [pair for release in RELEASES for pair in all_pairs(release)]
    matched = {(ours, field.name) for ours, field, *_ in found if field}
    # The merged messages read the same bytes again. tests/connection/protocol compares them.
    # Those of demo.proto are not on the wire: tests/demos holds them to files that Unity wrote.
    wire = [name for name in MESSAGES if name.startswith((OLD, CURRENT)) and "Merged" not in name]
    own = {(name, field.name) for name in wire for field in MESSAGES[name].field}
    assert own == matched
