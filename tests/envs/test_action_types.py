"""Actions as trainers hold them, in every class."""

import itertools

import numpy as np
import pytest

import unity_gym
from tests.scripted import KEY, asks

KINDS = ["Env", "VectorEnv", "GroupEnv", "ParallelEnv", "AECEnv", "AsyncEnv", "VecEnv"]


@pytest.fixture(params=[*KINDS, "Simulation", "policies"])
def send(request, scripted):
    """A function that gives one agent the action `hold(values)`, and returns what was sent."""
    name = request.param

    def sent(hold, values):
        is_choice = isinstance(values, int)
        spec = {"continuous": 0, "branches": (3,)} if is_choice else {"continuous": 2}
        rival = [asks(1, key="Rival")] * (name == "policies")
        script = scripted(itertools.repeat([asks(0), *rival]), **spec)
        if name == "Simulation":
            part = {"discrete": hold([[values]])} if is_choice else {"continuous": hold([values])}
            unity_gym.Simulation("scene").step({KEY: part})
        elif name == "policies":
            policies = {"Agent": lambda batch: hold([values])}
            env = unity_gym.UnityEnv("scene", behavior="Rival", policies=policies)
            env.reset()
            env.step(env.action_space.sample())
        elif name == "AsyncEnv":
            env = unity_gym.UnityAsyncEnv("scene")
            env.async_reset()
            env.recv()
            env.send({"Agent": hold([values])})
        else:
            module = pytest.importorskip("unity_gym.sb3") if name == "VecEnv" else unity_gym
            env = getattr(module, f"Unity{name}")("scene", expected_agents=1)
            env.reset()
            batch = {"VectorEnv": [values], "VecEnv": [values], "GroupEnv": [[values]]}
            action = hold(batch.get(name, values))
            env.step({"Agent_0": action} if name == "ParallelEnv" else action)
        return script.sent()[-1]

    return sent


def test_tensors_are_sent_whatever_their_settings(send):
    torch = pytest.importorskip("torch")

    def with_gradient(values):
        return torch.tensor(values, dtype=torch.float32, requires_grad=True)

    def one_by_one(values):
        return list(map(one_by_one, values)) if type(values) is list else with_gradient(values)

    for hold in with_gradient, one_by_one, lambda v: torch.tensor(v, dtype=torch.bfloat16):
        assert send(hold, [0.5, -0.25]) == [[0.5, -0.25]]
        assert send(hold, 2) == [[2]]
    with pytest.raises(ValueError, match="as numbers"):
        send(lambda values: torch.tensor(values, device="meta"), [0.5, 0.5])


def test_numpys_error_settings_change_nothing(send):
    with np.errstate(all="raise"):
        assert send(np.array, [1e-60, 0.5]) == [[0, 0.5]]
        with pytest.raises(ValueError, match="finite float32"):
            send(np.array, [1e60, 0.5])


def test_an_array_of_python_numbers_is_sent(send):
    assert send(lambda values: np.array(values, object), [1, 0.5]) == [[1, 0.5]]


@pytest.mark.parametrize(
    "hold",
    [
        lambda values: np.ma.masked_array(values, True),
        lambda values: [values, [values]],
        lambda values: ["x" * 1000] * 1000,
        lambda values: np.array(values, complex),
    ],
    ids=["masked", "ragged", "text", "complex"],
)
def test_anything_else_gets_a_short_error(send, hold):
    with pytest.raises(ValueError, match=r"Expected .*actions") as refusal:
        send(hold, [0.5, 0.5])
    assert len(str(refusal.value)) < 400
