"""Models with a Trainer's env, Unity's action model or memory play as `predict` does."""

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
    MIXED,
    ONE,
    SMALL,
    VECTOR,
    OnnxPolicy,
    contrib,
    export,
    onnx,
    onnxruntime,
    random_masks,
    sb3,
    scene,
    sensor,
    torch,
    untrained,
    vec_env,
)
from tests.scripted import asks, ends, floats
from unity_gym._envs.interface import EnvInterface
from unity_gym.sb3 import Trainer, UnityPolicy, UnityVecEnv, VecMaskObservation
from unity_gym.sb3._backend.model_env import (
    ObservationConverter,
    by_key,
    keep_normalizer_in_archive,
    model_env,
)
from unity_gym.sb3._backend.unity_policy import unity_policy_for
from unity_gym.sb3._spaces import sb3_spaces

PPO, RecurrentPPO = sb3.PPO, contrib.RecurrentPPO
AGENTS, TICKS = 3, 12


def episodes(scripted, kinds, actions):
    """Script agents whose episodes last 4, 5 and 6 decisions."""
    count, ticks = AGENTS * TICKS, [[] for _ in range(TICKS)]
    masks = random_masks(actions[1], count) if actions[1] else np.ones((count, 0), bool)
    for row in range(count):
        tick, agent = divmod(row, AGENTS)
        sees = [sensor(kind, count)[1][row] for kind in kinds]
        if tick and tick % (4 + agent) == 0:
            ticks[tick].append(ends(agent, sees))
        ticks[tick].append(asks(agent, sees, forbidden=(~masks[row]).tolist()))
    return scripted(ticks, continuous=actions[0], branches=actions[1])


def trainers_model(env, algorithm, policy=None, *, normalize=None, joins=False, **options):
    """Return a model with the env that a Trainer gives it. No `policy` means "UnityPolicy"."""
    info = EnvInterface(env).agent_info("Agent")
    behavior = info.spaces.behavior
    own = model_env(
        info._replace(spaces=sb3_spaces(behavior, None, joins)),
        masks_in_observation=policy is None and bool(behavior.actions.branches),
        normalize=normalize,
    )
    if policy is None:
        policy, options["branches"] = unity_policy_for(algorithm), behavior.actions.branches
    model = untrained(algorithm, own, policy, policy_kwargs=options)
    if normalize is not None:
        keep_normalizer_in_archive(model)
        for running in by_key(own.obs_rms).values():
            running.update(np.random.default_rng(0).normal(1, 0.5, (9, *running.mean.shape)))
    return model


def assert_plays_as_predict(model, path, env):
    policy, own = OnnxPolicy(path), model.get_env()
    convert, normalizer = ObservationConverter(own), model.get_vec_normalize_env()
    actions, state, starts, played = convert.spaces.actions, None, 0, []
    env.async_reset()
    for _ in range(TICKS - 1):
        batch = env.recv()["Agent"]
        ((*_, decisions),) = EnvInterface(env).pending()
        seen = convert(decisions.observations, actions.flat_masks(decisions.masks))
        seen = normalizer.normalize_obs(seen) if normalizer else seen
        assert batch.slots.tolist() == [0, 1, 2]
        predicted, state = model.predict(seen, state, batch.episode_starts, deterministic=True)
        expected, sent = actions.from_batch(predicted, AGENTS), policy.act(env)
        actual = (
            EnvInterface(env).agent_info("Agent").spaces.actions.from_batch(sent["Agent"], AGENTS)
        )
        assert_allclose(actual.continuous, expected.continuous, atol=1e-4)
        assert_array_equal(actual.discrete, expected.discrete)
        env.send(sent)
        starts += batch.episode_starts.sum()
        played += np.hstack([actual.continuous, actual.discrete]).tolist()
    assert starts == 8
    assert len(np.unique(played, axis=0)) > 2


CASES = {
    "stock": (MIXED, BOX, PPO, "MultiInputPolicy", {"normalize": {}}),
    "continuous": (VECTOR, BOX, PPO, None, {"normalize": {}}),
    "one branch": (CAMERA, ONE, PPO, None, {}),
    "branches": (SMALL, BRANCHED, sb3.A2C, None, {"normalize": {}}),
    "joined": (VECTOR, BRANCHED, PPO, None, {"joins": True}),
    "hybrid": (MIXED, HYBRID, PPO, None, {"normalize": {}, "share_features_extractor": False}),
    "memory": (MIXED, HYBRID, RecurrentPPO, None, {"normalize": {}}),
    "two layers": (VECTOR, BRANCHED, RecurrentPPO, None, {"n_lstm_layers": 2}),
    "mlp lstm": (SMALL, BOX, RecurrentPPO, "MlpLstmPolicy", {"n_lstm_layers": 3}),
    "cnn lstm": (CAMERA, BOX, RecurrentPPO, "CnnLstmPolicy", {"lstm_kwargs": {"bias": False}}),
    "dict lstm": (MIXED, BOX, RecurrentPPO, "MultiInputLstmPolicy", {"normalize": {}}),
}


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_whole_episodes_are_played_as_predict_plays_them(case, scripted, tmp_path):
    kinds, actions, algorithm, policy, options = case
    episodes(scripted, kinds, actions)
    with unity_gym.UnityAsyncEnv("scene") as env:
        model = trainers_model(env, algorithm, policy, **options)
    export(model, tmp_path / "own.onnx")
    model.save(tmp_path / "model.zip")
    export(algorithm.load(tmp_path / "model.zip"), tmp_path / "loaded.onnx", env)

    assert (tmp_path / "loaded.onnx").read_bytes() == (tmp_path / "own.onnx").read_bytes()
    assert_plays_as_predict(model, tmp_path / "own.onnx", unity_gym.UnityAsyncEnv("scene"))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*DQNPolicy ignores masks")
@pytest.mark.parametrize(
    ("algorithm", "policy", "actions", "options"),
    [
        (RecurrentPPO, "UnityPolicy", HYBRID, {"n_steps": 8, "batch_size": 8}),
        (sb3.DQN, "MlpPolicy", BRANCHED, {"buffer_size": 50, "learning_starts": 8}),
    ],
)
def test_a_trained_model_exports_alike_when_loaded(
    algorithm, policy, actions, options, scripted, tmp_path
):
    episodes(scripted, SMALL, actions)
    with unity_gym.UnityAsyncEnv("scene") as env:
        trainer = Trainer(env)
        model = trainer.add(algorithm, policy, normalize=True, seed=0, **options)
        trainer.learn(16)
    export(model, tmp_path / "own.onnx")
    model.save(tmp_path / "model.zip")
    export(algorithm.load(tmp_path / "model.zip"), tmp_path / "loaded.onnx", env)

    assert (tmp_path / "loaded.onnx").read_bytes() == (tmp_path / "own.onnx").read_bytes()
    if policy == "UnityPolicy":  # DQN's predict ignores the masks that the file obeys
        assert_plays_as_predict(model, tmp_path / "own.onnx", unity_gym.UnityAsyncEnv("scene"))


def test_samples_follow_unity_policy_and_its_masks(scripted, tmp_path):
    scene(scripted, actions=HYBRID)
    model = trainers_model(unity_gym.UnityAsyncEnv("scene"), PPO)
    export(model, tmp_path / "model.onnx")
    seen = np.repeat(sensor("vector", 1)[0], 20_000, axis=0)
    masks = np.tile(np.float32([1, 0, 1, 1, 1]), (20_000, 1))

    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    names = ["continuous_actions", "discrete_actions"]
    ours = np.hstack(session.run(names, {"obs_0": seen, "action_masks": masks}))

    predicted, _ = model.predict({"observation": seen, "action_mask": masks})
    theirs = np.c_[predicted[:, :2], predicted[:, 2:5].argmax(1), predicted[:, 5:].argmax(1)]
    assert set(ours[:, 2]) == {0, 2}
    for moment in (np.mean, np.std):
        assert_allclose(moment(ours, axis=0), moment(theirs, axis=0), atol=0.04)


def test_a_large_float_grid_and_an_empty_sensor_need_no_transpose(scripted, tmp_path):
    grid = floats(np.zeros((2, 36, 40)), "grid")
    scripted([[asks(0, [floats([], "empty"), grid, floats([0])])]], continuous=1)
    model = trainers_model(unity_gym.UnityAsyncEnv("scene"), PPO, normalize={})
    export(model, tmp_path / "model.onnx")
    operators = [node.op_type for node in onnx.load(tmp_path / "model.onnx").graph.node]
    assert (operators.count("Conv"), operators.count("Transpose")) == (2, 0)


def test_memory_has_the_form_of_unitys(scripted, unity_models, signatures, tmp_path):
    def memory_nodes(graph):
        kinds = ("Transpose", "LSTM", "Squeeze")
        nodes = [n for n in graph.node if n.op_type in kinds or "recurrent_out" in n.output]
        return sorted((n.op_type, len(n.input), len(n.output), str(n.attribute)) for n in nodes)

    scripted([[asks(0, [floats(np.zeros(8))])]], continuous=2, branches=(2, 3))
    export(trainers_model(unity_gym.UnityAsyncEnv("scene"), RecurrentPPO), tmp_path / "model.onnx")
    ours, like = onnx.load(tmp_path / "model.onnx").graph, "hybrid_recurrent.onnx"
    described = unity_gym.onnx._runtime.model.describe(tmp_path / "model.onnx")

    assert described["inputs"] == signatures[like]["inputs"]
    recurrent_out = {"name": "recurrent_out", "dtype": "float32", "shape": ["batch", 1, 128]}
    assert recurrent_out in described["outputs"]
    assert [described["memory_size"]] == signatures[like]["constants"]["memory_size"]
    assert memory_nodes(ours) == memory_nodes(onnx.load(unity_models / like).graph)


@pytest.mark.parametrize("name", ["memory", "two layers", "dict lstm"])
def test_the_operators_are_those_of_unitys_models(name, scripted, unity_models, tmp_path):
    def operators(path):
        return {node.op_type for node in onnx.load(path).graph.node}

    kinds, actions, algorithm, policy, options = CASES[name]
    scene(scripted, kinds, actions)
    model = trainers_model(unity_gym.UnityAsyncEnv("scene"), algorithm, policy, **options)
    export(model, tmp_path / "model.onnx", package="2.0.1")
    theirs = set().union(*map(operators, unity_models.glob("*.onnx")))
    assert operators(tmp_path / "model.onnx") - theirs == set()


class Forgetful(contrib.ppo_recurrent.MlpLstmPolicy):
    def _predict(self, observation, lstm_states, **options):
        return super()._predict(observation, tuple(map(torch.zeros_like, lstm_states)), **options)


def test_the_check_covers_later_steps(scripted, tmp_path):
    scene(scripted)
    with pytest.raises(ValueError, match=r"Forgetful.*differs from predict"):
        export(untrained(RecurrentPPO, unity_gym.UnityEnv("scene"), Forgetful), tmp_path / "a.onnx")


def test_a_loaded_normalizer_is_applied_with_any_env(scripted, tmp_path):
    scene(scripted, MIXED, HYBRID)
    model = trainers_model(unity_gym.UnityAsyncEnv("scene"), PPO, normalize={})
    export(model, tmp_path / "own.onnx")
    model.save(tmp_path / "model.zip")
    loaded, env = PPO.load(tmp_path / "model.zip"), UnityVecEnv("scene", expected_agents=1)

    for given in env, VecMaskObservation(env), model.get_env():
        export(loaded, tmp_path / "loaded.onnx", given)
        assert (tmp_path / "loaded.onnx").read_bytes() == (tmp_path / "own.onnx").read_bytes()
    other = vec_env.VecNormalize(env, norm_obs_keys=["vector"])
    with pytest.raises(ValueError, match="another VecNormalize"):
        export(loaded, tmp_path / "loaded.onnx", VecMaskObservation(other))


@pytest.mark.parametrize("policy", [UnityPolicy, "MultiInputPolicy"])
def test_masks_can_be_added_outside_a_normalizer_and_not_inside(policy, scripted, tmp_path):
    scene(scripted, actions=BRANCHED)
    env = UnityVecEnv("scene", expected_agents=1)
    outside = VecMaskObservation(normalizer := vec_env.VecNormalize(env))
    normalizer.obs_rms.mean += 2
    export(untrained(PPO, outside, policy), tmp_path / "model.onnx")  # which checks the graph
    assert (tmp_path / "model.onnx").exists()
    inside = vec_env.VecNormalize(VecMaskObservation(env))
    with pytest.raises(ValueError, match="changes the action masks"):
        export(untrained(PPO, inside, policy), tmp_path / "model.onnx")


def test_a_stock_policy_cannot_read_joint_masks(scripted, tmp_path):
    scene(scripted, actions=BRANCHED)
    env = VecMaskObservation(UnityVecEnv("scene", expected_agents=1, flatten_branches=True))
    with pytest.raises(ValueError, match="masks that Unity does not give"):
        export(untrained(PPO, env), tmp_path / "model.onnx")


@pytest.mark.filterwarnings("ignore:.*so they get the no-op")
def test_the_behavior_is_the_one_that_fits(scripted, tmp_path):
    def sees(*sizes):
        return [floats(np.zeros(size), f"sensor{index}") for index, size in enumerate(sizes)]

    sensors = {"Agent": sees(4), "Twin": sees(4), "Split": sees(1, 3), "Wide": sees(5)}
    reports = [asks(n, own, key=key) for n, (key, own) in enumerate(sensors.items())]
    swapped = {"Swapped": {"continuous": 2, "branches": (2, 3)}}
    reports.append(asks(9, sees(4), key="Swapped"))
    scripted([reports], by_key=swapped, continuous=2, branches=(3, 2))
    model = trainers_model(unity_gym.UnityAsyncEnv("scene"), PPO)
    path = tmp_path / "model.onnx"

    with pytest.raises(ValueError, match=r"Several behaviors fit.*Split.*behavior="):
        export(model, path, unity_gym.UnityAsyncEnv("scene"))
    with pytest.raises(ValueError, match="None of the env's behaviors"):
        export(model, path, unity_gym.UnityAsyncEnv("scene", behavior=["Wide", "Swapped"]))
    export(model, path, unity_gym.UnityAsyncEnv("scene", behavior=["Agent", "Twin", "Wide"]))
    assert unity_gym.onnx._runtime.model.Model.read(path).sensor_shapes == {"obs_0": (4,)}
