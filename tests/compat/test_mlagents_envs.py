"""The low-level API keeps its conventions, and sends only what the caller asked for."""

import io
import itertools
import logging
import socket
import uuid

import numpy as np
import pytest
from PIL import Image

from tests.end_to_end.mono.truth import Truth
from tests.scripted import KEY, asks, ends
from unity_gym import Simulation
from unity_gym.compat.mlagents_envs import exception, logging_util
from unity_gym.compat.mlagents_envs.base_env import ActionTuple, DimensionProperty, ObservationType
from unity_gym.compat.mlagents_envs.environment import UnityEnvironment
from unity_gym.compat.mlagents_envs.side_channel import (
    EngineConfigurationChannel,
    EnvironmentParametersChannel,
    RawBytesChannel,
    StatsAggregationMethod,
    StatsSideChannel,
)


def test_the_first_reset_is_the_callers_and_has_only_the_callers_messages(scripted):
    script, channel = scripted(itertools.repeat([asks(0)])), RawBytesChannel(uuid.uuid4())
    channel.send_raw_data(b"before")
    env = UnityEnvironment("scene", seed=5, side_channels=[channel])
    (player,) = script.players
    assert (player.greeting, dict(env.behavior_specs), player.seed) == (None, {}, 5)
    channel.send_raw_data(b"after")
    env.reset()
    assert player.greeting.is_reset
    assert [payload for _, payload in player.greeting.messages] == [b"before", b"after"]
    assert player.replies == []
    env.reset()
    assert [(reply.is_reset, reply.messages) for reply in player.replies] == [(True, [])]


def test_a_step_before_the_first_reset_is_that_reset(scripted):
    script = scripted([[asks(3)]])
    env = UnityEnvironment("scene")
    env.step()
    assert (list(env.get_steps(KEY)[0]), script.replies) == ([3], [])


def test_steps_are_split_and_masks_are_true_where_forbidden(scripted):
    first = [
        ends(4, 1.0, 0.5, truncated=True, group=2, group_reward=3),
        asks(4, 2.0, forbidden=(0, 1, 0, 1, 0)),
        asks(7, 3.0, -1, forbidden=(0, 0, 0, 0, 0)),
    ]
    scripted([first, [asks(0, key="Other")]], continuous=0, branches=(3, 2))
    env = UnityEnvironment("scene")
    env.reset()
    decisions, endings = env.get_steps(KEY)
    assert (list(decisions), decisions.obs[0].tolist()) == ([4, 7], [[2], [3]])
    assert (decisions.reward.tolist(), decisions.reward.dtype) == ([0, -1], np.float32)
    assert [mask.tolist() for mask in decisions[4].action_mask] == [[0, 1, 0], [1, 0]]
    assert (7 in decisions, 7 in endings, decisions.agent_id_to_index) == (
        True,
        False,
        {4: 0, 7: 1},
    )
    assert endings[4] == ([[1]], 0.5, True, 4, 2, 3)
    env.step()
    decisions, endings = env.get_steps(KEY)
    assert (len(decisions), decisions.action_mask, endings.obs[0].shape) == (0, None, (0, 1))
    assert list(env.behavior_specs) == [KEY, "Other"]


def test_actions_reach_their_agents_once_and_the_rest_get_zeros(scripted):
    script = scripted(itertools.repeat([asks(4), ends(5), asks(7)]), branches=(3,))
    env = UnityEnvironment("scene")
    env.reset()
    both = ActionTuple(np.array([[0.5], [-0.5]], np.float32), np.array([[1], [2]]))
    one = ActionTuple()
    one.add_discrete(np.array([[1]]))
    one.add_continuous(np.array([[0.25]]))
    env.set_actions(KEY, both)
    env.set_action_for_agent(KEY, 7, one)
    env.step()
    env.set_action_for_agent(KEY, np.int32(4), one)
    env.step()
    env.set_actions(KEY, both)
    env.reset()
    env.step()
    assert script.sent() == [[[0.5, 1], [0.25, 1]], [[0.25, 1], [0, 0]], "reset", [[0, 0], [0, 0]]]
    assert both.continuous.tolist() == [[0.5], [-0.5]]


@pytest.mark.parametrize("requires_grad", [False, True])
def test_an_action_tuple_takes_tensors(requires_grad):
    torch = pytest.importorskip("torch")
    values = torch.tensor([[0.5], [2.0]], requires_grad=requires_grad)
    action = ActionTuple(values, [values[1], values[1] / 2])
    assert (action.continuous.dtype, action.continuous.tolist()) == (np.float32, [[0.5], [2]])
    assert (action.discrete.dtype, action.discrete.tolist()) == (np.int32, [[2], [1]])


def test_an_action_tuple_names_the_part_that_holds_no_numbers():
    with pytest.raises(ValueError, match="discrete actions as numbers"):
        ActionTuple([[0.5]], [[None]])


def test_mistakes_raise_the_clients_exceptions_and_send_nothing(scripted):
    script = scripted(itertools.repeat([asks(0)]))
    env = UnityEnvironment("scene")
    with pytest.raises(exception.UnityActionException, match="Call reset"):
        env.get_steps(KEY)
    env.reset()
    for wrong in (ActionTuple(np.zeros((2, 1))), ActionTuple([[np.nan]]), ActionTuple(), [[0]]):
        with pytest.raises(exception.UnityActionException):
            env.set_actions(KEY, wrong)
    with pytest.raises(IndexError, match="Agent 9"):
        env.set_action_for_agent(KEY, 9, ActionTuple([[1]]))
    env.close()
    with pytest.raises(exception.UnityEnvironmentException, match="closed"):
        env.step()
    assert script.replies == []


def test_a_launch_fails_in_the_constructor(tmp_path):
    with pytest.raises(exception.UnityEnvironmentException, match="Missing"):
        UnityEnvironment(tmp_path / "Missing", no_graphics=True)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(exception.UnityWorkerInUseException, match=str(port)):
            UnityEnvironment("builtin:balance", worker_id=2, base_port=port - 2)


def test_after_stop_a_reset_shows_the_edited_scene(scripted):
    plays = iter([[[asks(0)], ConnectionError()], [[asks(1, key="New")]]])
    script = scripted(lambda: (tick for tick in next(plays)))
    env = UnityEnvironment()
    env.reset()
    with pytest.raises(exception.UnityCommunicatorStoppedException):
        env.step()
    env.reset()
    assert (list(env.behavior_specs), list(env.get_steps("New")[0])) == (["New"], [1])
    assert script.players[1].greeting.messages == []


def test_one_level_serves_every_logger():
    own, ours = logging_util.get_logger("trainer"), logging.getLogger("unity_gym")
    logging_util.set_log_level(logging_util.ERROR)
    levels = own.level, ours.level, logging_util.get_logger("later").level
    logging_util.set_log_level(logging_util.NOTSET)
    assert levels == (logging.ERROR,) * 3


@pytest.mark.parametrize(("version", "axes"), [("4.0.0", (0, 3, 1, 2)), ("2.0.1", (0, 1, 2, 3))])
def test_images_are_floats_in_the_order_that_the_package_declares(real_player, version, axes):
    build = real_player("visual", version)
    with Simulation(build, seed=0, graphics=False) as simulation:
        ((name, records),) = simulation.reset().records.items()
    env = UnityEnvironment(build, no_graphics=True)
    env.reset()
    env.close()
    specs = env.behavior_specs[name].observation_specs
    for spec, seen, true in zip(
        specs, env.get_steps(name)[0].obs, records.observations, strict=True
    ):
        floats = true.astype(np.float32) / (255 if true.dtype == np.uint8 else 1)
        expected = floats.transpose(axes) if true.ndim == 4 else floats
        if "gray_png" in spec.name:  # `Simulation` has the nearest byte to the mean
            seen = np.rint(seen * 255) / 255
        np.testing.assert_array_equal(seen, expected, strict=True)
        assert seen.shape == (1, *spec.shape)
    buffer, goal = specs[:2]
    assert buffer.dimension_property == (DimensionProperty.VARIABLE_SIZE, DimensionProperty.NONE)
    assert goal.observation_type is ObservationType.GOAL_SIGNAL


def test_unitys_runtime_gets_only_the_callers_settings(real_player, tmp_path):
    engine, parameters, stats = channels = (
        EngineConfigurationChannel(),
        EnvironmentParametersChannel(),
        StatsSideChannel(),
    )
    env = UnityEnvironment(
        real_player("side_channels"),
        no_graphics=True,
        side_channels=channels,
        additional_args=["--record", tmp_path],
    )
    engine.set_configuration_parameters(time_scale=3)
    parameters.set_float_parameter("gravity", 2.5)
    env.reset()
    env.step()
    env.close()
    truth = Truth(tmp_path / "truth.json")
    settings = {event["setting"]: event["value"] for event in truth.events("engine_set")}
    assert settings == {"random_seed": 0, "time_scale": 3}
    assert truth.events("parameters_read")[0]["values"]["gravity"] == 2.5
    assert stats.get_and_reset_stats()["Probe/Step"][0] == (1, StatsAggregationMethod.AVERAGE)


def test_a_gray_image_is_the_exact_mean_of_its_colours(scripted):
    image = io.BytesIO()
    Image.new("RGB", (2, 2), (0, 0, 1)).save(image, "PNG")
    gray = {"shape": (1, 2, 2), "compression_type": 1, "compressed_data": image.getvalue()}
    scripted(itertools.repeat([asks(0, [gray])]))
    env = UnityEnvironment("scene")
    env.reset()
    (shown,) = env.get_steps(KEY)[0].obs
    env.close()
    np.testing.assert_allclose(shown, np.full((1, 1, 2, 2), 1 / 3 / 255), 1e-6)
