"""OnnxPolicy runs the models that Unity's trainer wrote, in every env."""

import dataclasses
import json
import pickle
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import unity_gym
from tests.scripted import KEY, asks, ends, floats

onnx = pytest.importorskip("onnx")
pytest.importorskip("onnxruntime")
OnnxPolicy = unity_gym.onnx.OnnxPolicy
describe = unity_gym.onnx._runtime.model.describe

MODELS = [
    "walker_continuous.onnx",
    "hallway_recurrent.onnx",
    "hybrid_recurrent.onnx",
    "buffer_discrete.onnx",
    "user_visual_hybrid.onnx",
]
RIVAL = "Rival?team=1"


def needs(signature):
    """Return zeros for each of a model's sensors, and its action spec as `scripted` takes it."""
    shapes = [port["shape"][1:] for port in signature["inputs"] if port["name"].startswith("obs")]
    constants = signature["constants"]
    return [floats(np.zeros(shape), f"sensor{i}") for i, shape in enumerate(shapes)], {
        "continuous": int(*constants.get("continuous_action_output_shape", [0])),
        "branches": [int(n) for n in constants.get("discrete_action_output_shape", [[]])[0]],
    }


def write_counter(path, **constants):
    """Write a model whose action is the sum of all that its agent has seen in this episode."""
    declared = {"version_number": 3, "memory_size": 1, "continuous_action_output_shape": 1}
    declared = {name: n for name, n in (declared | constants).items() if n is not None}
    text = f"""
        <ir_version: 6, opset_import: ["" : 9]>
        counter (float[batch, 1] obs_0, float[batch, 1, 1] recurrent_in)
        => (float[batch, 1] continuous_actions, float[batch, 1, 1] recurrent_out,
            {", ".join(f"float[1] {name}" for name in declared)}) {{
            before = Squeeze <axes = [1]> (recurrent_in)
            continuous_actions = Add (before, obs_0)
            recurrent_out = Unsqueeze <axes = [1]> (continuous_actions)
            {" ".join(f"{k} = Constant <value = float[1] {{{n}}}> ()" for k, n in declared.items())}
        }}"""
    onnx.save(onnx.parser.parse_model(text), path)
    return path


@pytest.fixture
def counter(tmp_path):
    return OnnxPolicy(write_counter(tmp_path / "counter.onnx"))


def play(kind, policy, steps, **options):
    """Let the policy drive an env's own agents, and return the env."""
    if kind == "sb3":
        pytest.importorskip("stable_baselines3")
    makers = {
        "vector": lambda: unity_gym.UnityVectorEnv("scene", expected_agents=2, **options),
        "sb3": lambda: unity_gym.sb3.UnityVecEnv("scene", expected_agents=2, **options),
        "parallel": lambda: unity_gym.UnityParallelEnv("scene", respawn="join", **options),
        "aec": lambda: unity_gym.UnityAECEnv("scene", respawn="join", **options),
    }
    env = makers[kind]()
    env.reset()
    for _ in range(steps):
        env.step(policy.act(env))
    return env


@pytest.mark.parametrize("name", MODELS)
def test_unitys_models_run_and_obey_masks(name, scripted, unity_models, signatures):
    sees, spec = needs(signatures[name])
    only_the_second = [choice != 1 for size in spec["branches"] for choice in range(size)]
    script = scripted([[asks(n, sees, forbidden=only_the_second) for n in (0, 1)]] * 4, **spec)

    play("vector", OnnxPolicy(unity_models / name, deterministic=False), 3)

    sent = np.array(script.sent())
    assert sent.shape == (3, 2, spec["continuous"] + len(spec["branches"]))
    assert (sent[..., spec["continuous"] :] == 1).all()
    assert len(np.unique(sent[..., : spec["continuous"]])) >= min(3, 3 * spec["continuous"])


@pytest.mark.parametrize("name", ["walker_continuous.onnx", "user_visual_hybrid.onnx"])
@pytest.mark.parametrize("by_hand", [False, True])
def test_it_reproduces_deterministic_on_zeros(name, by_hand, scripted, unity_models, signatures):
    sees, spec = needs(signatures[name])
    script, policy = scripted([[asks(0, sees)]] * 2, **spec), OnnxPolicy(unity_models / name)
    env = unity_gym.UnityVectorEnv("scene", expected_agents=1)
    observations, _ = env.reset()
    batch = unity_gym.PolicyBatch(observations, env.action_masks(), np.array([0]), np.array([True]))

    env.step(policy(batch) if by_hand else policy.act(env))

    expected = np.hstack(list(signatures[name]["deterministic_on_zeros"].values()))
    assert_allclose(script.sent()[0], expected, atol=1e-5)


@pytest.mark.parametrize("kind", ["vector", "sb3", "parallel", "aec"])
@pytest.mark.parametrize("flatten", [False, True])
def test_options_and_forms_make_no_difference(kind, flatten, scripted, unity_models, signatures):
    sees, spec = needs(signatures["hybrid_recurrent.onnx"])
    masks = {0: [1, 0, 1, 1, 0], 1: [0, 1, 1, 0, 1]}
    reports = [
        asks(first + n, sees, key=key, forbidden=masks[n])
        for first, key in ((0, KEY), (2, RIVAL))
        for n in masks
    ]
    script, policy = (
        scripted([reports] * 4, **spec),
        OnnxPolicy(unity_models / "hybrid_recurrent.onnx"),
    )
    options = {"flatten_observations": flatten, "flatten_branches": flatten}

    play(kind, policy, 2, behavior=KEY, policies={RIVAL: policy}, **options)

    for key in (KEY, RIVAL):
        assert_array_equal(np.array(script.sent(key)[0])[:, 2:], [[1, 2], [0, 1]])


def shuffling(key, first=0):
    """Two agents that swap places in the message, and of which one starts a second episode."""
    a, b = first, first + 1
    return [
        [asks(a, 1.0, key=key), asks(b, 10.0, key=key)],
        [asks(b, 10.0, key=key), asks(a, 1.0, key=key)],
        [ends(a, key=key), asks(a, 1.0, key=key), asks(b, 10.0, key=key)],
        [asks(a, 1.0, key=key), asks(b, 10.0, key=key)],
        [asks(a, 1.0, key=key), asks(b, 10.0, key=key)],
    ]


@pytest.mark.parametrize(
    ("kind", "steps"), [("vector", 4), ("sb3", 4), ("parallel", 4), ("aec", 9)]
)
def test_each_agent_has_a_memory_for_its_episode(kind, steps, scripted, counter):
    script = scripted([a + b for a, b in zip(shuffling(KEY), shuffling(RIVAL, 2), strict=True)])

    play(kind, counter, steps, behavior=KEY, policies={RIVAL: counter})

    sums = [[[1], [10]], [[20], [2]], [[1], [30]], [[2], [40]]]
    assert script.sent(KEY) == script.sent(RIVAL) == sums


def test_envs_and_players_that_share_a_policy_do_not_share_memories(scripted, counter):
    script = scripted([[asks(0, 1.0), asks(1, 1.0, key=RIVAL)]] * 4)
    options = {"behavior": KEY, "policies": {RIVAL: counter}, "expected_agents": 1}
    envs = unity_gym.UnityEnv("scene", **options), unity_gym.UnityVectorEnv("scene", 2, **options)
    for env in envs:
        env.reset()

    for env in envs * 3:
        env.step(counter.act(env))

    assert [[reply.actions for reply in player.replies] for player in script.players] == [
        [{KEY: [[total]], RIVAL: [[total]]} for total in (1, 2, 3)]
    ] * 3


def test_a_reset_that_spends_the_opening_decision_clears_the_memory(scripted, counter):
    both = [asks(0, 1.0), asks(1, 1.0)]
    scripted([both, both, both[:1], both])
    env = play("vector", counter, 1)

    env.reset()

    assert counter.act(env).tolist() == [[1], [1]]


@pytest.mark.parametrize("is_plain", [False, True])
def test_a_batch_that_was_changed_or_made_by_hand_is_read_as_it_stands(is_plain, scripted, counter):
    def doubling(batch):
        changed = dataclasses.replace(batch, observations=2 * batch.observations)
        return counter(SimpleNamespace(**vars(changed)) if is_plain else changed)

    script = scripted([[asks(0), asks(1, 3, key="Rival")]] * 2)
    env = unity_gym.UnityEnv("scene", behavior=KEY, policies={"Rival": doubling})
    env.reset()
    env.step([0])
    assert script.sent("Rival") == [[[6]]]


@pytest.mark.parametrize("flatten", [False, True])
def test_edits_in_place_are_obeyed(flatten, scripted, counter, unity_models, signatures):
    options = {"flatten_observations": flatten, "flatten_branches": flatten}
    scripted([[asks(0, 3)]])
    with unity_gym.UnityAsyncEnv("scene", **options) as env:
        env.async_reset()
        batch = env.recv()["Agent"]
    batch.observations *= 2
    assert counter(batch).tolist() == [[6]]

    sees, spec = needs(signatures["hybrid_recurrent.onnx"])
    scripted([[asks(0, sees)]], **spec)
    policy = OnnxPolicy(unity_models / "hybrid_recurrent.onnx")
    with unity_gym.UnityAsyncEnv("scene", **options) as env:
        env.async_reset()
        batch = env.recv()["Agent"]
    for choice in 0, 1:
        allowed = np.hstack([np.arange(size) == choice for size in spec["branches"]])
        batch.masks[:] = batch.spaces.actions.flat_masks(allowed[None])
        assert (batch.spaces.actions.from_batch(policy(batch), 1).discrete == choice).all()


def test_batches_can_be_answered_in_another_process_with_a_memory_for_each_env(scripted, counter):
    scripted([[asks(0, 1), asks(1, 5)], [asks(0, 1), ends(1), asks(1, 5)], [asks(0)]])
    envs, batches = [unity_gym.UnityAsyncEnv("scene") for _ in range(2)], []
    for env in envs:
        env.async_reset()
    for env in envs * 2:
        batches.append(pickle.dumps(env.recv()["Agent"]))
        env.send({"Agent": [[0], [0]]})
    script = (
        "import pickle, sys; policy, batches = pickle.load(sys.stdin.buffer); "
        "print([policy(pickle.loads(batch)).tolist() for batch in batches])"
    )
    data = pickle.dumps((counter, batches))
    done = subprocess.run([sys.executable, "-c", script], input=data, capture_output=True)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == [[[1], [5]]] * 2 + [[[2], [5]]] * 2


@pytest.mark.parametrize("by_env", [False, True])
def test_it_answers_the_async_env(scripted, counter, by_env):
    scripted([[asks(0, 1), asks(1, 5)], [asks(0, 1), ends(1), asks(1, 5)], [asks(0)]])
    decided = []
    with unity_gym.UnityAsyncEnv("scene") as env:
        env.async_reset()
        for _ in range(2):
            batch = env.recv()["Agent"]
            decided.append(counter.act(env)["Agent"] if by_env else counter(batch))
            env.send({"Agent": decided[-1]})

    assert np.array(decided).tolist() == [[[1], [5]], [[2], [5]]]


@pytest.mark.parametrize(
    ("sees", "spec", "cause"),
    [
        ([floats([0, 0])], {}, r"shapes \{'obs_0': \(1,\)\}.* have \{'obs_0': \(2,\)\}"),
        ([floats([0]), floats([0])], {}, "the sensors have .*obs_1"),
        (0.0, {"branches": [2]}, r"the behavior's are 1 continuous, branches \[2\]"),
    ],
)
def test_a_misfit_is_named_and_the_env_goes_on(sees, spec, cause, scripted, counter):
    scripted([[asks(0, sees)]] * 2, **spec)
    env = unity_gym.UnityEnv("scene")
    env.reset()
    with pytest.raises(ValueError, match=f"counter.onnx' does not fit.*{cause}"):
        counter.act(env)
    assert env.step(env.action_space.sample())[4]["deciding"]


def test_a_sensor_that_the_model_reads_cannot_be_left_out(scripted, unity_models, signatures):
    sees, spec = needs(signatures["hallway_recurrent.onnx"])
    scripted([[asks(0, sees), asks(1, sees)]], **spec)
    with pytest.raises(ValueError, match="reads 'sensor1', which sensors= leaves out"):
        play("vector", OnnxPolicy(unity_models / "hallway_recurrent.onnx"), 1, sensors=[0])


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path: path.write_bytes(b""), "not an ONNX model"),
        (lambda path: path.write_bytes(write_counter(path).read_bytes()[:100]), "incomplete"),
        (lambda path: path.write_text("version https://git-lfs.github.com/spec/v1"), "Git LFS"),
        (lambda path: write_counter(path, version_number=None), "no output version_number"),
        (lambda path: write_counter(path, version_number=2), "model format 2"),
        (lambda path: write_counter(path, discrete_action_output_shape=2), "lacks.*action_masks"),
    ],
)
def test_a_bad_file_is_named(spoil, cause, tmp_path):
    spoil(tmp_path / "bad.onnx")
    with pytest.raises(ValueError, match=f"bad.onnx.*{cause}"):
        OnnxPolicy(tmp_path / "bad.onnx")


def test_it_pickles_as_its_arguments_and_needs_no_torch(counter):
    script = "import pickle, sys; sys.modules['torch'] = None; print(pickle.load(sys.stdin.buffer))"
    data = pickle.dumps(counter)
    done = subprocess.run([sys.executable, "-c", script], input=data, capture_output=True)
    assert done.stdout.decode().strip() == repr(counter), done.stderr
    assert b"._" not in data


@pytest.mark.parametrize("name", MODELS)
def test_a_description_is_json_and_true(name, unity_models, signatures):
    signature, description = signatures[name], json.loads(json.dumps(describe(unity_models / name)))
    spec = needs(signature)[1]

    assert description["format_version"] == 3
    assert description["inputs"] == signature["inputs"]
    for key in ("name", "dtype"):
        assert [port[key] for port in description["outputs"]] == [
            port[key] for port in signature["outputs"]
        ]
    assert description["continuous_actions"] == spec["continuous"]
    assert description["discrete_branches"] == spec["branches"]
    assert [description["memory_size"]] == signature["constants"]["memory_size"]
