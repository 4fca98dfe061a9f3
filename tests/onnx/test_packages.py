"""What the runtimes of Unity's packages need from a file. None of them runs here."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import unity_gym

# Before the import below, since a module that has skipped stays half made.
pytest.importorskip("onnx")
pytest.importorskip("sb3_contrib")

from tests.onnx.test_export import (
    BOX,
    BRANCHED,
    CAMERA,
    HYBRID,
    ONE,
    VECTOR,
    OnnxPolicy,
    export,
    nn,
    onnx,
    onnxruntime,
    sb3,
    scene,
    sensor,
    untrained,
)
from tests.scripted import asks, floats, hello
from unity_gym._envs.interface import EnvInterface
from unity_gym.sb3 import UnityVecEnv


@pytest.fixture
def built_with(monkeypatch):
    return lambda package: monkeypatch.setattr(
        "tests.scripted.hello", partial(hello, package=package)
    )


def merged_outputs(graph):
    """Return a key for each output, equal where removing Identity and merging would make one."""
    keys = {each.name: (*each.dims, each.raw_data) for each in graph.initializer}
    for node in graph.node:
        inputs = tuple(keys.get(name, name) for name in node.input)
        is_identity = node.op_type == "Identity"
        key = inputs[0] if is_identity else hash((node.op_type, inputs, str(node.attribute)))
        keys[node.output[0]] = key
    return {each.name: keys[each.name] for each in graph.output if each.name.endswith("_actions")}


@pytest.mark.parametrize(
    ("algorithm", "actions"),
    [(sb3.DQN, ONE), (sb3.DQN, BRANCHED), (sb3.TD3, BOX), (sb3.TD3, HYBRID), (sb3.DDPG, BOX)],
)
def test_outputs_with_equal_values_have_different_subgraphs(algorithm, actions, scripted, tmp_path):
    scene(scripted, VECTOR, actions)
    env = UnityVecEnv("scene", expected_agents=1, flatten_branches=True)
    export(algorithm("MlpPolicy", env, buffer_size=1), tmp_path / "model.onnx")
    keys = merged_outputs(onnx.load(tmp_path / "model.onnx").graph)
    assert len(set(keys.values())) == len(keys) == 2 * sum(map(bool, actions))


@pytest.mark.parametrize("flatten", [False, True])
@pytest.mark.parametrize(
    ("build", "package", "is_transposed"),
    [
        ("2.0.1", None, True),
        ("2.3.0-exp.3", None, True),
        ("3.0.0-exp.1", None, False),
        ("4.0.0", "2.0.1", True),
        ("2.0.1", "3.0.0", False),
    ],
)
def test_entities_are_transposed_for_packages_below_3(
    build, package, is_transposed, flatten, built_with, scripted, tmp_path
):
    built_with(build)
    scene(scripted, ("entities", "vector"), agents=5)
    env = UnityVecEnv("scene", expected_agents=5, flatten_observations=flatten)
    model, path = untrained(sb3.PPO, env), tmp_path / "model.onnx"
    expected, _ = model.predict(env.reset(), deterministic=True)

    export(model, path, package=package)

    fed, session = sensor("entities", 5)[0], onnxruntime.InferenceSession(path)
    fed = fed.reshape(5, 4, 3).transpose(0, 2, 1) if is_transposed else fed
    feed = {"obs_0": fed, "obs_1": sensor("vector", 5)[0]}
    assert_allclose(session.run(["deterministic_continuous_actions"], feed)[0], expected, atol=1e-5)
    assert_allclose(OnnxPolicy(path).act(env), expected, atol=1e-5)
    assert session.get_modelmeta().custom_metadata_map["unity_gym.package"] == (package or build)
    first_nodes = [node.op_type for node in onnx.load(path).graph.node[:2]]
    assert (first_nodes == ["Transpose", "Reshape"]) == is_transposed


@pytest.mark.parametrize("kind", ["UnityEnv", "UnityAsyncEnv", "UnityParallelEnv"])
def test_every_env_tells_its_package_even_when_closed(kind, built_with, scripted):
    built_with("2.0.1")
    scene(scripted)
    with getattr(unity_gym, kind)("scene") as env:
        agent = getattr(env, "possible_agents", [0 if kind == "UnityEnv" else "Agent"])[0]
    assert EnvInterface(env).agent_info(agent).package_version == "2.0.1"


@pytest.mark.parametrize("package", ["", "2", "latest", 2.0])
def test_a_package_must_be_a_version(package, scripted, tmp_path):
    scene(scripted)
    with pytest.raises(ValueError, match="package must be the version"):
        export(untrained(sb3.PPO, unity_gym.UnityEnv("scene")), tmp_path / "a", package=package)


class OneLayer(sb3.common.torch_layers.BaseFeaturesExtractor):
    def __init__(self, space, layer, width):
        super().__init__(space, width)
        self.layers = nn.Sequential(layer, nn.Flatten())

    def forward(self, observations):
        return self.layers(observations)


@pytest.mark.parametrize(
    ("layer", "width", "fault"),
    [
        (nn.Conv2d(3, 1, 4, stride=(4, 8)), 45, r"Conv layer with the unequal strides \(4, 8\)"),
        (nn.MaxPool2d((4, 8)), 135, "MaxPool layer with the unequal strides"),
        (nn.Conv2d(3, 3, 4, stride=4, groups=3), 270, "Conv layer with 3 groups"),
    ],
)
def test_layers_that_packages_below_3_get_wrong_are_refused(
    layer, width, fault, built_with, scripted, tmp_path
):
    built_with("2.0.1")
    scene(scripted, CAMERA)
    options = {"layer": layer, "width": width}
    settings = {"features_extractor_class": OneLayer, "features_extractor_kwargs": options}
    model = untrained(sb3.PPO, unity_gym.UnityEnv("scene"), policy_kwargs=settings)
    with pytest.raises(ValueError, match=f"{fault}.*'2.0.1'"):
        export(model, tmp_path / "old.onnx")
    export(model, tmp_path / "new.onnx", package="3.0.0")
    assert [file.name for file in tmp_path.iterdir()] == ["new.onnx"]


def test_unitys_model_gets_its_entities_in_order(scripted, unity_models, tmp_path, monkeypatch):
    model = onnx.load(unity_models / "buffer_discrete.onnx")
    transposed = next(node.output[0] for node in model.graph.node if "obs_0" in node.input)
    entities = next(node.output[0] for node in model.graph.node if transposed in node.input)
    model.graph.output.add(name=entities)
    onnx.save(model, tmp_path / "model.onnx")
    sent = np.arange(20 * 23).reshape(20, 23) / 512
    sees = [floats(sent, "a"), floats(np.zeros(10), "b"), floats(np.zeros(8), "c")]
    scripted([[asks(0, sees)]], continuous=0, branches=(3, 3, 3))
    policy, env, runs = OnnxPolicy(tmp_path / "model.onnx"), unity_gym.UnityEnv("scene"), []
    run = unity_gym.onnx._runtime.model.run
    monkeypatch.setattr(
        unity_gym.onnx._runtime.model, "run", lambda *given: runs.append(run(*given)) or runs[-1]
    )

    env.reset()
    policy.act(env)

    assert_array_equal(runs[0][entities], [sent])
