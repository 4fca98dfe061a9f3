"""An exported `Actor` acts as the actor does."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

torch = pytest.importorskip("torch")
onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")

from tests.learning.oracle import cases  # noqa: E402
from tests.onnx.actors import CASES, SPECS, actor_of, behavior_of, outputs_of  # noqa: E402
from unity_gym._learning.networks import Actor, NetworkSpec  # noqa: E402
from unity_gym.onnx._export.actor_model import actor_bytes  # noqa: E402

PACKAGE = "4.0.0"
WITH_BUFFERS = [
    name for name, spec in SPECS.items() if any(len(s.shape) == 2 for s in spec.sensors)
]


def exported(actor, package=PACKAGE):
    return actor_bytes(actor, behavior_of(actor.spec), package)


def inputs_of(name):
    """Sensors, masks that leave each branch a choice, and memories."""
    masks = cases.batch(CASES[name])["masks"]
    masks[0] = True
    memories = cases.seeded(name).standard_normal((cases.ROWS, SPECS[name].memory_size))
    return cases.observations(CASES[name]), masks, np.float32(memories)


@torch.no_grad()
def policy_of(actor, sensors, masks, memories):
    return actor(list(map(torch.from_numpy, sensors)), *map(torch.from_numpy, (masks, memories)))


@pytest.mark.parametrize(
    ("name", "package"),
    [*((name, PACKAGE) for name in SPECS), *((name, "2.0.1") for name in WITH_BUFFERS)],
)
def test_the_best_actions_and_the_memory_are_the_actors(name, package):
    actor, inputs = actor_of(name), inputs_of(name)
    policy, memories = policy_of(actor, *inputs)
    continuous, discrete = policy.mode()

    outputs = outputs_of(exported(actor, package), package, *inputs)

    assert (outputs["version_number"], outputs["memory_size"]) == (3, actor.spec.memory_size)
    if actor.spec.actions.continuous:
        expected = actor.env_actions(continuous)
        assert_allclose(outputs["deterministic_continuous_actions"], expected, atol=1e-5)
    if actor.spec.actions.branches:
        assert_array_equal(outputs["deterministic_discrete_actions"], discrete)
    if actor.spec.memory_size:
        assert_allclose(outputs["recurrent_out"][:, 0], memories, atol=1e-5)


def test_sampled_actions_have_the_actors_distribution():
    actor, rows = actor_of("hybrid"), 20_000
    actor.head.log_std.data = torch.tensor([-1.0, 1.0])  # the second is often clipped
    sensors, _, memories = inputs_of("hybrid")
    sensors, memories = [each[[0] * rows] for each in sensors], memories[[0] * rows]
    masks = np.tile([True, False, True, True, True, True, True], (rows, 1))
    policy, _ = policy_of(actor, sensors, masks, memories)
    expected = actor.env_actions(policy.sample(torch.Generator().manual_seed(0))[0]).numpy()

    onnxruntime.set_seed(0)
    outputs = outputs_of(exported(actor), PACKAGE, sensors, masks, memories)

    actual = outputs["continuous_actions"]
    assert np.abs(actual).max() == 1
    assert_allclose(actual.mean(0), expected.mean(0), atol=0.02)
    assert_allclose(actual.std(0), expected.std(0), rtol=0.03)
    shares = np.eye(4)[outputs["discrete_actions"]].mean(0)
    assert_allclose(shares, policy.branches.probs[0], atol=0.015)
    assert shares[0, 1] == 0


@pytest.mark.parametrize("package", ["2.0.1", PACKAGE])
@pytest.mark.parametrize("name", ["buffer_alone", "two_buffers", "everything"])
def test_shuffling_the_rows_of_a_buffer_changes_nothing(name, package):
    actor, (sensors, *others) = actor_of(name), inputs_of(name)
    data, random = exported(actor, package), np.random.default_rng(0)

    def actions(change):
        changed = [
            np.stack(list(map(change, each))) if each.ndim == 3 else each for each in sensors
        ]
        own = actor.env_actions(policy_of(actor, changed, *others)[0].mode()[0])
        outputs = outputs_of(data, package, changed, *others)
        return np.stack([own, outputs["deterministic_continuous_actions"]])

    unchanged = actions(lambda rows: rows)
    assert_allclose(actions(random.permutation), unchanged, atol=1e-5)
    assert np.abs(actions(np.fliplr) - unchanged).max((1, 2)).min() > 1e-3  # the values do count


def test_equal_weights_give_equal_bytes_and_the_export_changes_nothing():
    actor, other = actor_of("everything"), Actor(SPECS["everything"])
    other.load_state_dict(actor.state_dict())
    generator = torch.get_rng_state()

    assert exported(actor) == exported(other) == exported(actor)
    assert torch.equal(torch.get_rng_state(), generator)


def test_a_sensor_that_was_left_out_keeps_its_input():
    *skipped, kept = SPECS["hybrid"].sensors
    actor = Actor(NetworkSpec.for_sensors([kept], SPECS["hybrid"].actions))
    behavior = replace(behavior_of(actor.spec), skipped_sensors=tuple(skipped))
    sensors, *others = inputs_of("hybrid")
    expected = actor.env_actions(policy_of(actor, sensors[2:], *others)[0].mode()[0])

    data = actor_bytes(actor, behavior, PACKAGE)

    assert "obs_0" in [x.name for x in onnx.load_from_string(data).graph.input]
    actual = outputs_of(data, PACKAGE, sensors, *others)["deterministic_continuous_actions"]
    assert_allclose(actual, expected, atol=1e-5)


def test_an_actor_of_another_behavior_is_refused():
    with pytest.raises(ValueError, match=r"cannot be exported for 'Agent.*but the behavior's are"):
        actor_bytes(actor_of("hybrid"), behavior_of(SPECS["continuous"]), PACKAGE)


@pytest.mark.parametrize("change", [{"shape": (0,)}, {"shape": (1,), "states": 4}])
def test_sensors_that_no_model_takes_are_refused(change):
    spec = SPECS["continuous"]
    actor = Actor(NetworkSpec.for_sensors([replace(spec.sensors[0], **change)], spec.actions))
    with pytest.raises(ValueError, match="a discrete state or no sensor"):
        exported(actor)


@pytest.mark.parametrize("name", ["continuous", "one_branch"])
def test_a_model_that_differs_from_the_actor_is_refused(name):
    actor = actor_of(name)
    actor.body.register_forward_hook(lambda _, __, outputs: (-outputs[0], outputs[1]))
    with pytest.raises(ValueError, match="differs from the actor"):
        exported(actor)


@pytest.mark.slow
def test_the_export_does_not_import_stable_baselines3():
    code = """
import sys
from tests.onnx.actors import actor_of, behavior_of
from unity_gym.onnx._export.actor_model import actor_bytes

actor = actor_of("everything")
actor_bytes(actor, behavior_of(actor.spec), "2.0.1")
assert "stable_baselines3" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True, cwd=Path(__file__).parents[2])
