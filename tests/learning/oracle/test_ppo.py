"""With the same weights and batch, our networks and PPO's loss give what Unity's trainer gave."""

from typing import get_args

import numpy as np
import pytest

torch = pytest.importorskip("torch")

from tests.learning.oracle import cases
from tests.learning.oracle.recordings import Recorded, assert_close, inputs_of, recording, tensors
from unity_gym._learning.algorithms.advantages import generalized_advantages
from unity_gym._learning.algorithms.ppo_loss import clipped_value_loss, ppo_loss
from unity_gym._learning.networks import grids, window_layer
from unity_gym._learning.networks.spec import ImageEncoder


@pytest.fixture(params=cases.CASES, ids=lambda case: case.name)
def recorded(request):
    return Recorded(request.param)


def loss_of(networks, recorded):
    sensors, batch = inputs_of(recorded.case)
    memories = batch["memories"], batch["critic_memories"]
    length = recorded.case.sequence_length
    policy, values = networks.evaluate(sensors, batch["masks"], *memories, length)
    return ppo_loss(
        log_probs=policy.log_probs(batch["continuous"], batch["discrete"]),
        old_log_probs=torch.from_numpy(recorded.arrays["old_log_probs"]),
        advantages=batch["advantages"],
        values=values,
        returns=batch["returns"],
        entropy=policy.entropy(),
        epsilon=cases.EPSILON,
        beta=cases.BETA,
        real=batch["real"],
    )


def test_the_outputs_are_unitys(recorded):
    networks, length = recorded.networks(), recorded.case.sequence_length
    sensors, batch = inputs_of(recorded.case)
    policy, memories = networks.actor(sensors, batch["masks"], batch["memories"], length)
    values, critic_memories = networks.values(sensors, batch["critic_memories"], length)
    continuous, discrete = policy.mode()
    outputs = {
        "log_probs": policy.log_probs(batch["continuous"], batch["discrete"]),
        "entropy": policy.entropy(),
        "env_actions": networks.actor.env_actions(continuous),
        "choices": discrete,
        "memories": memories,
        "values": values,
        "critic_memories": critic_memories,
    }
    for name, output in outputs.items():
        assert_close(output, recorded.arrays[f"output/{name}"], name)


def test_the_losses_are_unitys(recorded):
    loss, expected = loss_of(recorded.networks(), recorded), recorded.under("loss/")
    assert_close(loss.total, expected["total"], "total")
    assert_close(loss.value, expected["value"], "value")
    assert_close(loss.policy.abs(), expected["policy"], "policy")  # Unity reports no sign


def test_the_gradients_are_unitys(recorded):
    networks = recorded.networks()
    loss_of(networks, recorded).total.backward()
    assert recorded.under("gradient/").keys() == recorded.shapes.keys()
    recorded.assert_gradients(networks)


@pytest.mark.parametrize("kind", get_args(ImageEncoder))
def test_the_gradients_are_unitys_by_the_ways_of_a_large_batch(monkeypatch, kind):
    monkeypatch.setattr(grids, "_LEAST_CELLS", 0)
    monkeypatch.setattr(grids, "_MOST_DISTINCT", 1)
    monkeypatch.setattr(window_layer, "_LEAST_MULTIPLICATIONS", 0)
    monkeypatch.setattr(window_layer, "_HAS_AVX_512", torch.backends.mkldnn.is_available())
    (case,) = [case for case in cases.CASES if case.name == kind]
    test_the_gradients_are_unitys(Recorded(case))


def test_the_clipped_value_loss_is_unitys():
    given = {name: torch.from_numpy(array) for name, array in recording("value_clip").items()}
    expected = given.pop("loss").numpy()
    assert_close(clipped_value_loss(**given, epsilon=cases.EPSILON), expected, "loss")


def test_the_advantages_are_unitys():
    given = recording("gae")
    rewards, values = given["rewards"][:, None], given["values"][:, None]
    next_values = np.append(values[1:], given["next_value"]).astype(np.float32)[:, None]
    is_last, gammas = np.arange(len(values)) == len(values) - 1, given["gamma"][None]
    ours = generalized_advantages(rewards, values, next_values, is_last, gammas, given["lambd"])
    assert_close(ours[:, 0], given["advantages"], "advantages")


def test_the_normalizer_learns_as_unitys_does(recorded):
    networks, expected = recorded.new_networks(), recorded.networks().actor.normalizer.state_dict()
    for sensors in cases.normalizer_batches(recorded.case):
        networks.update_normalizer(tensors(sensors))
    for name, value in networks.actor.normalizer.state_dict().items():
        assert_close(value, expected[name].numpy(), name)


def test_the_first_weights_are_as_large_as_unitys_and_plain_convolutions_have_hes(recorded):
    of_he = {
        name: np.sqrt(2 / np.prod(shape[1:])) if name.endswith("weight") else 0
        for name, shape in recorded.shapes.items()
        if ".conv_layers." in name
    }
    recorded.assert_first_sizes(recorded.new_networks, of_he)
