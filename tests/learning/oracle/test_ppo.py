"""With the same weights and batch, our networks and PPO's loss give what Unity's trainer gave."""

import numpy as np
import pytest

torch = pytest.importorskip("torch")

from tests.learning.oracle import cases  # noqa: E402
from tests.learning.oracle.recordings import Recorded, recording  # noqa: E402
from unity_gym._learning.algorithms.ppo_loss import clipped_value_loss, ppo_loss  # noqa: E402

TOLERANCE = 1e-4


@pytest.fixture(params=cases.CASES, ids=lambda case: case.name)
def recorded(request):
    return Recorded(request.param)


def tensors(arrays):
    return [torch.from_numpy(array) for array in arrays]


def inputs_of(case):
    batch = cases.batch(case)
    return tensors(cases.observations(case)), dict(zip(batch, tensors(batch.values()), strict=True))


def assert_close(actual, expected, what, tolerance=TOLERANCE):
    actual = actual.detach().numpy() if isinstance(actual, torch.Tensor) else actual
    assert actual.shape == expected.shape, what
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance, err_msg=what)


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
    ours = {name: parameter.grad for name, parameter in networks.named_parameters()}
    for name, gradient in recorded.by_unitys_names(networks, ours).items():
        expected = recorded.arrays[f"gradient/{name}"]
        places = cases.gradient_places(name, len(gradient), len(expected))
        # A small gradient is held to its own size, down to the rounding of the sums that made it.
        tolerance = TOLERANCE * np.clip(np.abs(gradient).max(), 1e-2, 1)
        assert_close(gradient[places], expected, name, tolerance)


def test_the_clipped_value_loss_is_unitys():
    given = {name: torch.from_numpy(array) for name, array in recording("value_clip").items()}
    expected = given.pop("loss").numpy()
    assert_close(clipped_value_loss(**given, epsilon=cases.EPSILON), expected, "loss")


def test_the_normalizer_learns_as_unitys_does(recorded):
    networks, expected = recorded.new_networks(), recorded.networks().actor.normalizer.state_dict()
    for sensors in cases.normalizer_batches(recorded.case):
        networks.update_normalizer(tensors(sensors))
    for name, value in networks.actor.normalizer.state_dict().items():
        assert_close(value, expected[name].numpy(), name)


def test_the_first_weights_are_as_large_as_unitys(recorded):
    torch.manual_seed(0)
    draws = []
    for _ in range(cases.INITIALIZATIONS):
        networks = recorded.new_networks()
        draws.append(recorded.by_unitys_names(networks, dict(networks.named_parameters())))
    for name, expected in zip(recorded.shapes, recorded.arrays["first_sizes"], strict=True):
        values = np.concatenate([draw[name] for draw in draws])
        size = np.sqrt(np.mean(values**2))
        assert size == pytest.approx(expected, rel=4 / np.sqrt(len(values))), name
