"""An exported model, fed as Unity feeds it, acts as the Python side did."""

import functools
from typing import NamedTuple

import numpy as np
import pytest
from gymnasium.wrappers import RescaleAction
from numpy.testing import assert_allclose, assert_array_equal

import unity_gym
from tests.connection.protocol.handshake import noise, png
from tests.scripted import asks, floats

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")
sb3 = pytest.importorskip("stable_baselines3")
contrib = pytest.importorskip("sb3_contrib")
torch = pytest.importorskip("torch")
vec_env, nn = sb3.common.vec_env, torch.nn
export, OnnxPolicy = unity_gym.onnx.export, unity_gym.onnx.OnnxPolicy

AGENTS = 1000
BOX, ONE, BRANCHED, HYBRID = (3, ()), (0, (5,)), (0, (3, 2, 4)), (2, (3, 2))
SHAPES = {"vector": (6,), "entities": (3, 4), "camera": (36, 40, 3), "grid": (4, 6, 3)}


@functools.cache
def sensor(kind, agents):
    """Return what Unity would feed a model for each agent, and what it would send."""
    shape = SHAPES[kind]
    if len(shape) < 3:
        values = np.random.default_rng(0).normal(1, 3, (agents, *shape)).astype(np.float32)
        return values, [floats(each, kind) for each in values]
    pixels = noise(agents, *shape)
    fed = pixels.transpose(0, 3, 1, 2) / np.float32(255)
    return fed, [png(each, shape=fed.shape[1:], name=kind) for each in pixels]


def random_masks(branches, agents):
    draws = [np.random.default_rng(size).random((agents, size)) for size in branches]
    return np.hstack([each > each.max(axis=1, keepdims=True) / 2 for each in draws])


def scene(scripted, kinds=("vector",), actions=BOX, agents=1, masks=None):
    reports = [
        asks(
            row,
            [sensor(kind, agents)[1][row] for kind in kinds],
            forbidden=() if masks is None else (~masks[row]).tolist(),
        )
        for row in range(agents)
    ]
    return scripted([reports] * 3, continuous=actions[0], branches=actions[1])


def untrained(algorithm, env, policy=None, **settings):
    """Return a model whose choices depend on what it sees, as a new one's hardly do."""
    is_dict = hasattr(env.observation_space, "spaces")
    is_image = env.observation_space.shape == SHAPES["camera"]
    policy = policy or ("MultiInputPolicy" if is_dict else "CnnPolicy" if is_image else "MlpPolicy")
    is_off_policy = algorithm in (sb3.SAC, sb3.TD3, sb3.DQN)
    small = {"buffer_size": 1} if is_off_policy else {"n_steps": 2}
    if not is_off_policy and algorithm is not sb3.A2C:
        small["batch_size"] = 2
    model = algorithm(policy, env, seed=0, device="cpu", **small, **settings)
    for layer in model.policy.modules():
        if isinstance(layer, nn.Linear | nn.Conv2d):
            nn.init.kaiming_normal_(layer.weight, a=0.5)
            layer.weight.data -= layer.weight.data.mean(dim=1, keepdim=True)
    return model


def run(path, kinds, masks=None, agents=AGENTS):
    session = onnxruntime.InferenceSession(path)
    feed = {f"obs_{i}": sensor(kind, agents)[0] for i, kind in enumerate(kinds)}
    if masks is not None:
        feed["action_masks"] = masks.astype(np.float32)
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(None, feed), strict=True))


class OwnExtractor(sb3.common.torch_layers.BaseFeaturesExtractor):
    def __init__(self, space):
        super().__init__(space, 16)
        self.eye = nn.Sequential(nn.Conv2d(3, 2, 3, padding=1), nn.MaxPool2d(4), nn.SiLU())
        self.rest = nn.Sequential(nn.Flatten(), nn.Linear(180, 16), nn.ELU(), nn.Dropout())

    def forward(self, observations):
        return self.rest(self.eye(observations))


class Case(NamedTuple):
    algorithm: type
    kinds: tuple
    actions: tuple
    options: dict = {}  # noqa: RUF012
    normalize: dict | None = None
    settings: dict = {}  # noqa: RUF012


VECTOR, CAMERA, SMALL = ("vector",), ("camera",), ("vector", "grid", "entities")
MIXED, JOINED = ("vector", "camera", "grid", "entities"), {"flatten_branches": True}
CASES = {
    "continuous": Case(sb3.PPO, VECTOR, BOX),
    "state-dependent noise": Case(sb3.PPO, VECTOR, BOX, settings={"use_sde": True}),
    "branched": Case(sb3.A2C, SMALL, BRANCHED),
    "masked": Case(contrib.MaskablePPO, VECTOR, BRANCHED),
    "masked and joined": Case(contrib.MaskablePPO, VECTOR, BRANCHED, JOINED),
    "hybrid": Case(sb3.PPO, VECTOR, HYBRID),
    "camera": Case(sb3.PPO, CAMERA, ONE),
    "dict": Case(sb3.PPO, MIXED, HYBRID),
    "skipped sensor": Case(sb3.PPO, SMALL, BOX, {"sensors": [2]}),
    "normalised and joined": Case(sb3.PPO, SMALL, BRANCHED, JOINED, {"clip_obs": 1.5}),
    "normalised dict": Case(sb3.PPO, MIXED, BOX, {}, {"norm_obs_keys": ["camera", "grid"]}),
    "sac": Case(sb3.SAC, VECTOR, HYBRID),
    "sac with sde": Case(sb3.SAC, VECTOR, BOX, settings={"use_sde": True}),
    "td3": Case(sb3.TD3, SMALL, BOX, {"flatten_observations": False}),
    "dqn": Case(sb3.DQN, VECTOR, BRANCHED, JOINED),
    "own extractor": Case(
        sb3.PPO, CAMERA, BOX, settings={"policy_kwargs": {"features_extractor_class": OwnExtractor}}
    ),
}


@pytest.mark.filterwarnings("ignore:An action that the game has masked")
@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_raw_observations_give_the_actions_that_predict_sent(case, scripted, tmp_path):
    (continuous, branches), path = case.actions, tmp_path / "my model.onnx"
    masks = random_masks(branches, AGENTS) if branches else None
    script = scene(scripted, case.kinds, case.actions, AGENTS, masks)
    env = unity_gym.sb3.UnityVecEnv("scene", expected_agents=AGENTS, **case.options)
    env = vec_env.VecNormalize(env, **case.normalize) if case.normalize else env
    model = untrained(case.algorithm, env, **case.settings)
    observations, env.training = env.reset(), False
    masking = {"action_masks": env.action_masks()} if case.algorithm is contrib.MaskablePPO else {}
    env.step(model.predict(observations, deterministic=True, **masking)[0])
    env.close()
    sent = np.array(script.sent()[-1])

    export(model, path)

    outputs = run(path, case.kinds, masks if masking or masks is None else np.ones_like(masks))
    assert len(sent) == AGENTS
    assert len(np.unique(sent, axis=0)) > 2
    if continuous:
        best = outputs["deterministic_continuous_actions"]
        assert_allclose(best, sent[:, :continuous], atol=1e-4)
        assert np.abs(outputs["continuous_actions"]).max() <= 1
        assert (outputs["continuous_actions"] == best).all() == (case.algorithm is sb3.TD3)
    if branches:
        assert_array_equal(outputs["deterministic_discrete_actions"], sent[:, continuous:])
        outputs, starts = run(path, case.kinds, masks), np.cumsum([0, *branches[:-1]])
        for name in ("discrete_actions", "deterministic_discrete_actions"):
            assert np.take_along_axis(masks, outputs[name] + starts, axis=1).all()


@pytest.mark.parametrize("actions", [BOX, ONE], ids=["continuous", "discrete"])
def test_samples_follow_the_policy(actions, scripted, tmp_path):
    scene(scripted, actions=actions)
    model = untrained(sb3.PPO, unity_gym.UnityEnv("scene"), policy_kwargs={"log_std_init": -1})
    export(model, tmp_path / "model.onnx")
    seen = np.repeat(sensor("vector", 1)[0], 20_000, axis=0)
    feed = {"obs_0": seen} | ({"action_masks": np.ones((20_000, 5), "f")} if actions[1] else {})
    name = "discrete_actions" if actions[1] else "continuous_actions"

    (ours,) = onnxruntime.InferenceSession(tmp_path / "model.onnx").run([name], feed)

    theirs = model.predict(seen)[0].reshape(ours.shape)
    for moment in (np.mean, np.std):
        assert_allclose(moment(ours, axis=0), moment(theirs, axis=0), rtol=0.06, atol=0.02)


@pytest.mark.parametrize(
    ("like", "shapes", "actions"),
    [
        ("walker_continuous.onnx", [(243,)], (39, ())),
        ("buffer_discrete.onnx", [(20, 23), (10,), (8,)], (0, (3, 3, 3))),
        ("user_visual_hybrid.onnx", [(4, 21, 21), (105,), (136,), (4, 21, 21)], (2, (7,))),
    ],
)
def test_the_signature_is_that_of_unitys_model(
    like, shapes, actions, scripted, signatures, tmp_path
):
    sees = [floats(np.zeros(shape)) for shape in shapes]
    scripted([[asks(0, sees)]] * 3, continuous=actions[0], branches=actions[1])
    export(
        untrained(sb3.PPO, unity_gym.sb3.UnityVecEnv("scene", expected_agents=1)), tmp_path / like
    )
    theirs, model = signatures[like], onnx.load(tmp_path / like)

    def ports(values):
        return {
            value.name: (
                onnx.helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type).name,
                [size.dim_value or None for size in value.type.tensor_type.shape.dim],
            )
            for value in values
        }

    def their(side):
        return {
            port["name"]: (port["dtype"], [n if type(n) is int else None for n in port["shape"]])
            for port in theirs[side]
        }

    outputs = their("outputs")
    outputs |= {
        f"deterministic_{n}": port
        for n, port in outputs.items()
        if n.endswith("_actions") and "deterministic" not in n
    }
    constants = {c.name: onnx.numpy_helper.to_array(c).tolist() for c in model.graph.initializer}
    assert ports(model.graph.input) == their("inputs")
    assert ports(model.graph.output) == outputs
    assert {name: constants[name] for name in theirs["constants"]} == theirs["constants"]
    assert [each.version for each in model.opset_import] == [theirs["opset"]]


@pytest.mark.parametrize("name", ["dict", "normalised and joined", "sac", "td3"])
def test_the_operators_are_those_of_unitys_models(name, scripted, unity_models, tmp_path):
    def operators(path):
        return {node.op_type for node in onnx.load(path).graph.node}

    case = CASES[name]
    scene(scripted, case.kinds, case.actions)
    env = unity_gym.sb3.UnityVecEnv("scene", expected_agents=1, **case.options)
    env = vec_env.VecNormalize(env, **case.normalize) if case.normalize else env
    export(untrained(case.algorithm, env), tmp_path / "model.onnx")

    theirs = set().union(*map(operators, unity_models.glob("*.onnx")))
    assert operators(tmp_path / "model.onnx") - theirs == set()


def test_a_loaded_model_needs_an_env_that_fits(scripted, tmp_path):
    scene(scripted, CAMERA, ONE)
    env = unity_gym.UnityEnv("scene")
    untrained(sb3.PPO, env).save(tmp_path / "model.zip")
    env.close()
    model, path = sb3.PPO.load(tmp_path / "model.zip"), tmp_path / "new" / "model.onnx"

    with pytest.raises(ValueError, match="has no env"):
        export(model, path)
    with pytest.raises(ValueError, match="does not fit the model"):
        export(model, path, unity_gym.UnityEnv("scene", flatten_observations=True))
    export(model, path, env)

    pixels = noise(1, *SHAPES["camera"])
    best = run(path, CAMERA, np.ones((1, 5)), agents=1)["deterministic_discrete_actions"]
    assert best[0] == model.predict(pixels, deterministic=True)[0]
    assert list(path.parent.iterdir()) == [path]


def test_envs_in_other_processes_are_looked_through(tmp_path):
    def make(wrapper):
        return lambda: wrapper(unity_gym.UnityEnv("builtin:balance"))

    monitor, rescale = sb3.common.monitor.Monitor, lambda env: RescaleAction(env, -1, 1)
    env = vec_env.SubprocVecEnv([make(monitor)], "fork")
    model = untrained(sb3.PPO, env)
    export(model, tmp_path / "model.onnx")
    env.close()
    assert (tmp_path / "model.onnx").exists()
    with pytest.raises(ValueError, match="closed SubprocVecEnv"):
        export(model, tmp_path / "model.onnx")

    env = vec_env.SubprocVecEnv([make(rescale)], "fork")
    with pytest.raises(ValueError, match="wrapper RescaleAction"):
        export(model, tmp_path / "model.onnx", env)
    env.close()


class Negated(sb3.common.policies.ActorCriticPolicy):
    def _predict(self, observation, deterministic=False):
        return -super()._predict(observation, deterministic)


class Squaring(sb3.common.torch_layers.FlattenExtractor):
    def forward(self, observations):
        return torch.square(observations)


def with_layers(**settings):
    return lambda env: untrained(sb3.PPO, env, policy_kwargs=settings)


@pytest.mark.parametrize(
    ("make", "named"),
    [
        (
            lambda env: untrained(
                contrib.RecurrentPPO,
                env,
                "MlpLstmPolicy",
                policy_kwargs={"lstm_kwargs": {"bidirectional": True}},
            ),
            "LSTM.*bidirectional",
        ),
        (lambda env: untrained(sb3.PPO, RescaleAction(env, -1, 1)), "wrapper RescaleAction"),
        (
            lambda env: untrained(
                sb3.PPO, vec_env.VecFrameStack(vec_env.DummyVecEnv([lambda: env]), 2)
            ),
            "wrapper VecFrameStack",
        ),
        (lambda env: sb3.A2C("MlpPolicy", "CartPole-v1"), "from CartPoleEnv"),
        (lambda env: contrib.TQC("MlpPolicy", env, buffer_size=1), "TQCPolicy"),
        (lambda env: untrained(sb3.PPO, env, Negated), "Negated.*differs from predict"),
        (with_layers(activation_fn=nn.Mish), "layer Mish"),
        (with_layers(features_extractor_class=Squaring), "Squaring.*'square'"),
    ],
)
def test_what_cannot_be_exported_is_named_and_the_old_file_stays(make, named, scripted, tmp_path):
    scene(scripted)
    path = tmp_path / "model.onnx"
    path.write_text("the old one")

    with pytest.raises(ValueError, match=named):
        export(make(unity_gym.UnityEnv("scene")), path)

    assert [file.read_text() for file in tmp_path.iterdir()] == ["the old one"]


def test_an_env_without_the_models_normalisation_is_refused(scripted, tmp_path):
    scene(scripted)
    env = unity_gym.sb3.UnityVecEnv("scene", expected_agents=1)
    with pytest.raises(ValueError, match="VecNormalize"):
        export(untrained(sb3.PPO, vec_env.VecNormalize(env)), tmp_path / "model.onnx", env)


@pytest.mark.parametrize("options", [{}, {"sensors": [2]}])
def test_a_model_plays_without_the_sensors_that_it_never_read(options, scripted, tmp_path):
    scene(scripted, SMALL)
    env = unity_gym.UnityEnv("scene", sensors=[2])
    model = untrained(sb3.PPO, env)
    expected, _ = model.predict(env.reset()[0], deterministic=True)
    export(model, tmp_path / "model.onnx")

    env = unity_gym.UnityEnv("scene", **options)
    env.reset()

    assert_allclose(OnnxPolicy(tmp_path / "model.onnx").act(env), expected, atol=1e-5)
