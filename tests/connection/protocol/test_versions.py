"""The handshake, and what differs from 1.0.0 to 1.5.0."""

import numpy as np
import pytest

from tests.connection.protocol.handshake import greeted
from tests.scripted import KEY, asks, brain, ends, tick
from unity_gym import Actions, ActionSpec
from unity_gym._schema import UnityMessage
from unity_gym.errors import ProtocolError, UnityWarning
from unity_gym.side_channels import UniformSampler
from unity_gym.side_channels._parameters import parameter_messages


def test_the_handshake_gives_the_seed_the_areas_and_every_capability():
    first, second = map(UnityMessage.FromString, greeted()[1])
    welcome = first.unity_input.init_input
    assert (welcome.seed, welcome.num_areas, welcome.communication_version) == (42, 3, "1.5.0")
    assert [field.number for field, _ in welcome.capabilities.ListFields()] == [1, 2, 3, 4, 5, 6, 7]
    assert (first.header.status, second.header.status) == (200, 200)
    assert second.unity_input.rl_input.command == 1


@pytest.mark.parametrize("version", ["2.0.0", "0.9.0", "API-99", ""])
def test_an_unknown_version_is_refused_with_both_sides_versions(version):
    with pytest.raises(ProtocolError, match=rf"'{version}' \(package '7.1.0'\).* 1\.5\.0"):
        greeted(version, "7.1.0")


@pytest.mark.parametrize(
    ("protocol", "is_split"),
    [("1.0.0", False), ("1.1.0", False), ("1.2.0", False), ("1.3.0", True), ("1.5.0", True)],
)
def test_actions_go_in_the_fields_that_the_version_reads(protocol, is_split):
    talk, sent = greeted(protocol)
    talk.feed(
        tick([asks(0, key="a"), asks(1, key="b")], [brain("a", 2), brain("b", 0, (3, 1, 301))])
    )
    steering = Actions(np.float32([[0.7, -4.5]]), np.empty((1, 0), np.int32))
    choosing = Actions(np.empty((1, 0), np.float32), np.int32([[2, 0, 300]]))
    talk.step({"a": steering, "b": choosing}, [])
    entries = UnityMessage.FromString(sent[-1]).unity_input.rl_input.agent_actions
    (a,), (b,) = (entry.value.actions for entry in entries)
    floats, choices = np.float32([0.7, -4.5]).tobytes(), np.float32([2, 0, 300]).tobytes()
    split = (floats, [2, 0, 300], b"", b"") if is_split else (b"", [], floats, choices)
    assert (a.continuous, b.discrete, a.vector_actions, b.vector_actions) == split


@pytest.mark.parametrize(
    ("parameters", "spec"),
    [
        ({"action_sizes": [3], "action_space_type": 1}, ActionSpec(3)),
        ({"action_sizes": [3, 2]}, ActionSpec(0, (3, 2))),
        ({"action_sizes": [9], **brain(continuous=2, branches=(4,))}, ActionSpec(2, (4,))),
        ({}, ActionSpec()),
    ],
)
def test_the_action_spec_is_read_from_either_form(parameters, spec):
    first = greeted()[0].feed(tick([asks(0)], [{"brain_name": KEY, **parameters}]))
    assert first.records[KEY].behavior.actions == spec


def test_a_step_without_actions_still_has_its_input():
    talk, sent = greeted()
    talk.step({}, [])
    assert UnityMessage.FromString(sent[-1]).unity_input.HasField("rl_input")


def test_a_behavior_can_come_late_and_begin_with_an_ending():
    talk, _ = greeted()
    first = talk.feed(tick([asks(0)], [brain()], keys=[KEY, "Late?team=-2"]))
    assert (list(first.records), first.behavior_keys) == ([KEY], (KEY, "Late?team=-2"))
    second = talk.feed(tick([ends(4, key="Late?team=-2")], [brain("Late?team=-2", 3)]))
    late = second.records["Late?team=-2"].behavior
    assert (late.name, late.team, late.actions.continuous) == ("Late", -2, 3)


def test_a_mask_of_another_length_allows_everything():
    reports = [asks(0, forbidden=(1, 0, 0)), asks(1), asks(2, forbidden=(1,))]
    first = greeted()[0].feed(tick(reports, [brain(continuous=0, branches=(3,))]))
    assert first.records[KEY].masks.tolist() == [[False, True, True], [True] * 3, [True] * 3]


def test_samplers_for_a_package_that_ignores_them_give_a_warning():
    messages = parameter_messages({"mass": UniformSampler(1, 2)}, seed=0)
    greeted("1.0.0", "1.2.0-preview", messages)
    with pytest.warns(UnityWarning, match=r"1\.0\.8, ignores parameter samplers"):
        greeted("1.0.0", "1.0.8", messages)
