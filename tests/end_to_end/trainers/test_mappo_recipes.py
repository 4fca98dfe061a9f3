"""The MAPPO examples for TorchRL and skrl close half the gap from random to best play."""

import runpy
from pathlib import Path

import numpy as np
import pytest

from unity_gym import UnityParallelEnv

torch = pytest.importorskip("torch", reason="needs the trainers extra")

EXAMPLES = Path(__file__).parents[3] / "examples"
BEST_BALANCE = 10.0  # 100 decisions without a fall


@pytest.fixture(autouse=True)
def one_thread():
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


def run(example):
    """Return the names that the example has made."""
    return runpy.run_path(str(EXAMPLES / example))


def mean_return(build, policy, episodes, **options):
    """Return an agent's mean, with a seed that training has not seen."""
    total = 0.0
    with UnityParallelEnv(build, seed=100, **options) as env, torch.no_grad():
        for _ in range(episodes):
            seen, _ = env.reset()
            while env.agents:
                seen, rewards, *_ = env.step(
                    {name: policy(name, seen[name]) for name in env.agents}
                )
                total += sum(rewards.values())
        return total / episodes / len(env.possible_agents)


def torchrl_returns():
    """Return those of random, learned and best play."""
    actor, rng = run("torchrl_mappo.py")["actor"], np.random.default_rng(0)
    policies = [
        lambda name, seen: rng.uniform(-1, 1, 2),
        lambda name, seen: actor(torch.tensor(seen))[2].numpy(),
    ]
    returns = [mean_return("builtin:balance", policy, 4, num_areas=8) for policy in policies]
    return *returns, BEST_BALANCE


def skrl_returns():
    """Return those of random and learned play, and of running straight to the coin."""
    names, rng = run("skrl_mappo.py"), np.random.default_rng(0)
    models = names["runner"].agent.policies
    policies = [
        lambda name, coin: rng.integers(3, size=2),
        lambda name, coin: (
            models[name].act({"observations": torch.tensor(coin)[None]})[0][0].numpy()
        ),
        lambda name, coin: (coin < 0) + 2 * (coin > 0),
    ]
    return [mean_return("builtin:teams", policy, 10, **names["options"]) for policy in policies]


def test_torchrl_learns_a_scene_with_deaths():
    pytest.importorskip("torchrl", reason="needs the trainers extra")
    random, learned, best = torchrl_returns()
    assert random < best / 2, "random play must drop the ball"
    assert learned >= (random + best) / 2


def test_skrl_learns_to_take_coins():
    pytest.importorskip("skrl", reason="needs the trainers extra")
    random, learned, best = skrl_returns()
    assert random < best / 2
    assert learned >= (random + best) / 2
