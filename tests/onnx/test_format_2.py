"""Models of format 2, whose discrete output is log-probabilities and whose vectors are joined."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import unity_gym
from tests.scripted import asks, floats

onnx = pytest.importorskip("onnx")
pytest.importorskip("onnxruntime")
models = pytest.importorskip("tests.onnx.models")

ONE_OUTPUT = {"is_continuous_control": [0], "action_output_shape": [5]}


def sensors(values):
    """Return the five values as a vector, an image and another vector, in the model's order."""
    image = floats(np.reshape(values[3:], (1, 1, 2)), "b", dimension_properties=[2, 2, 1])
    return [floats(values[:1], "a"), image, floats(values[1:3], "c")]


@pytest.fixture
def act(scripted, tmp_path):
    def actions_of(model, values, agents=1, deterministic=True, forbidden=(), **spec):
        onnx.save(model, tmp_path / "old.onnx")
        policy = unity_gym.onnx.OnnxPolicy(tmp_path / "old.onnx", deterministic=deterministic)
        policy._model._random = np.random.default_rng(0)
        reports = [asks(agent, sensors(values), forbidden=forbidden) for agent in range(agents)]
        script = scripted([reports] * 2, **{"continuous": 0, **spec})
        env = unity_gym.UnityVectorEnv("scene", expected_agents=agents, graphics=False)
        env.reset()
        env.step(policy.act(env))
        return script.sent()[0]

    return actions_of


@pytest.mark.filterwarnings("ignore:.*sends the same picture")
@pytest.mark.parametrize(
    "model",
    [
        models.format_2(**ONE_OUTPUT),
        models.format_2(is_continuous_control=[0], action_output_shape=[3, 2]),
        models.format_2("discrete_actions", discrete_action_output_shape=[5]),
    ],
    ids=["sum", "sizes", "named"],
)
def test_each_branch_takes_its_likeliest_allowed_choice(act, model):
    scores = [-3, -2, -1, -0.5, -4]
    assert act(model, scores, branches=(3, 2)) == [[2, 0]]
    assert act(model, scores, branches=(3, 2), forbidden=(0, 0, 1, 1, 0)) == [[1, 1]]


@pytest.mark.filterwarnings("ignore:.*sends the same picture")
def test_sampling_follows_the_probabilities(act):
    chances = [0.1, 0.2, 0.7, 0.6, 0.4]
    sent = act(models.format_2(**ONE_OUTPUT), np.log(chances), 2000, False, branches=(3, 2))
    counts = np.concatenate([np.bincount(branch) for branch in np.transpose(sent)])
    assert_allclose(counts / 2000, chances, atol=0.04)


@pytest.mark.filterwarnings("ignore:.*sends the same picture")
def test_continuous_actions_are_passed_on(act):
    model = models.format_2(is_continuous_control=[1], action_output_shape=[5])
    assert act(model, [1, 2, 3, 4, 5], continuous=5) == [[1, 2, 3, 4, 5]]


@pytest.mark.parametrize(
    ("constants", "branches", "cause"),
    [
        ({}, (3, 3), "does not fit"),
        ({"action_output_shape": [3, 2]}, (2, 3), "does not fit"),
        ({"is_continuous_control": [1], "action_output_shape": [2]}, (), "5 values in action,"),
        ({"memory_size": [8]}, (3, 2), "format 2 and a memory"),
    ],
)
def test_what_cannot_be_told_is_refused(act, constants, branches, cause):
    with pytest.raises(ValueError, match=cause):
        act(models.format_2(**ONE_OUTPUT | constants), [0] * 5, branches=branches)


def test_tensorflows_models_are_named(act):
    model = models.format_2(**ONE_OUTPUT)
    for each in (*model.graph.initializer, *model.graph.output[1:]):
        each.name += ":0"
    with pytest.raises(ValueError, match="TensorFlow trainer"):
        act(model, [0] * 5, branches=(3, 2))
