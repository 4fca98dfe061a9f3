"""Any torch policy: the exported model acts as the module does, on the built-in scenes."""

import pickle
import subprocess
import sys

import numpy as np
import pytest

pytest.importorskip("torch", reason="needs torch")
pytest.importorskip("onnxruntime", reason="needs the onnx extra")

import torch
from torch import nn

from tests.scripted import asks, floats
from unity_gym import UnityAECEnv, UnityParallelEnv, UnityVectorEnv
from unity_gym.onnx import OnnxPolicy, export


class Remembering(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("mean", torch.randn(6))
        self.register_buffer("var", torch.rand(6))
        self.cell, self.head = nn.LSTMCell(6, 8), nn.Linear(8, 2)

    def forward(self, observations, state):
        scaled = ((observations - self.mean) / (self.var + 1e-8).sqrt()).clamp(-2, 2)
        state = self.cell(scaled, state)
        return 3 * torch.tanh(self.head(state[0])), state


class Looking(nn.Module):
    def __init__(self):
        super().__init__()
        self.eyes, self.head = nn.Conv2d(3, 2, 8, 8), nn.Linear(72 + 9, 9)

    def forward(self, seen):
        features = self.eyes(seen["camera"].permute(0, 3, 1, 2) / 255).relu().flatten(1)
        return self.head(torch.cat([features, seen["board"]], 1))


@pytest.fixture(scope="module")
def balance():
    with UnityVectorEnv("builtin:balance", num_areas=3, seed=0) as env:
        yield env


@torch.no_grad()
def test_normalisation_and_memory_last_for_an_episode(balance, tmp_path):
    torch.manual_seed(0)
    export(module := Remembering(), tmp_path / "a.onnx", balance)
    policy, state, endings = OnnxPolicy(tmp_path / "a.onnx"), None, 0
    seen, _ = balance.reset()
    for _ in range(40):
        own, state = module(torch.from_numpy(seen), state)
        actions = policy.act(balance)
        assert actions == pytest.approx(own.clamp(-1, 1).numpy(), abs=1e-4)
        seen, _, terminated, truncated, _ = balance.step(actions)
        state = [part * torch.from_numpy(~(terminated | truncated))[:, None] for part in state]
        endings += terminated.sum()
    assert endings


@torch.no_grad()
def test_pixels_keys_and_masks(tmp_path):
    torch.manual_seed(0)
    with UnityAECEnv("builtin:tictactoe", expected_agents=2, seed=0) as env:
        export(module := Looking(), tmp_path / "a.onnx", env)
        policy = OnnxPolicy(tmp_path / "a.onnx")
        env.reset()
        for _ in range(5):
            seen, *_, info = env.last()
            logits = module({key: torch.tensor(part[None]).float() for key, part in seen.items()})
            best = np.where(info["action_mask"], logits[0].numpy(), -np.inf).argmax()
            assert policy.act(env) == best
            env.step(best)


@pytest.mark.parametrize(("joined", "logits"), [(False, 6), (True, 9)])
def test_branches_of_a_closed_env(joined, logits, tmp_path):
    options = {"flatten_observations": True, "flatten_branches": joined, "sensors": ["coin"]}
    with UnityParallelEnv("builtin:teams", **options) as env:
        module = nn.Linear(*env.observation_space(env.possible_agents[0]).shape, logits)
    module.weight.data[:], module.bias.data[:] = 0, 0
    module.bias.data[[5] if joined else [1, 5]] = 1
    export(module, tmp_path / "a.onnx", env)
    with UnityVectorEnv("builtin:teams") as other:
        other.reset()
        assert OnnxPolicy(tmp_path / "a.onnx").act(other).tolist() == [[1, 2]] * other.num_envs


def test_std_is_the_noise_of_sampled_actions(balance, tmp_path):
    module = nn.Linear(6, 2)
    module.weight.data[:], module.bias.data[:] = 0, 0
    export(module, tmp_path / "a.onnx", balance, std=[0, 0.2])
    policy = OnnxPolicy(tmp_path / "a.onnx", deterministic=False)
    balance.reset()
    draws = np.concatenate([policy.act(balance) for _ in range(300)])
    assert draws.std(axis=0) == pytest.approx([0, 0.2], abs=0.04)


@pytest.mark.parametrize(
    ("module", "keywords", "message"),
    [
        (nn.Linear(6, 3), {}, "2 means and then 0 logits"),
        (nn.Linear(5, 2), {}, "must take a batch of Box"),
        (nn.Sequential(nn.Linear(6, 2), nn.Softplus()), {}, "Softplus.* cannot be exported"),
        (nn.Linear(6, 2), {"std": [1, 1, 1]}, "std must be"),
        (nn.Linear(6, 2), {"std": -1}, "std must be"),
        (nn.Linear(6, 2), {"env": None}, "pass a unity_gym env"),
    ],
)
def test_what_cannot_be_exported_writes_nothing(balance, module, keywords, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        export(module, tmp_path / "a.onnx", **{"env": balance, **keywords})
    assert not list(tmp_path.iterdir())


def test_a_graph_that_differs_from_the_module_is_refused(balance, tmp_path):
    module = nn.Linear(6, 2)
    module.register_forward_hook(lambda _, given, outputs: outputs + 0.5)
    with pytest.raises(ValueError, match="differs from the module"):
        export(module, tmp_path / "a.onnx", balance)


@pytest.mark.slow
def test_it_needs_no_stable_baselines3():
    script = "import sys; sys.modules['stable_baselines3'] = None\n"
    script += "import unity_gym.onnx._export.torch_module"
    subprocess.run([sys.executable, "-c", script], check=True)


class OverRows(nn.Module):
    def __init__(self):
        super().__init__()
        self.rows = nn.Sequential(nn.Linear(4, 6), nn.LayerNorm(6), nn.GELU(), nn.BatchNorm1d(5))
        self.last = nn.Sequential(nn.BatchNorm1d(18), nn.GELU("tanh"), nn.Linear(18, 1))
        for tensor in self.state_dict().values():
            tensor.copy_(torch.rand(tensor.shape) + (-0.5 if tensor.ndim == 2 else 0.5))

    def forward(self, rows):
        rows = self.rows(rows)
        parts = [rows[:, 1:-2].reshape(rows.size(0), -1), rows[:, -1, :1], rows[..., 2].view(-1, 5)]
        return self.last(torch.cat(parts, 1)) / 10


def test_layers_over_a_buffers_rows_with_slices_and_reshapes(scripted, tmp_path):
    torch.manual_seed(0)
    rows, module = torch.randn(5, 4), OverRows().eval()
    scripted([[asks(0, [floats(rows)])]] * 3)
    with UnityVectorEnv("scene") as env:
        export(module, tmp_path / "a.onnx", env)
        env.reset()
        actions = OnnxPolicy(tmp_path / "a.onnx").act(env)
    expected = module(rows[None]).item()
    assert 0.01 < abs(expected) < 1
    assert actions.item() == pytest.approx(expected, abs=1e-5)


def test_a_seed_repeats_the_samples_and_leaves_other_policies_random(balance, tmp_path):
    export(nn.Linear(6, 2), tmp_path / "a.onnx", balance, std=0.3)
    balance.reset()
    policies = [
        OnnxPolicy(tmp_path / "a.onnx", deterministic=False, seed=x) for x in (0, None, 0, None, 1)
    ]
    policies.append(pickle.loads(pickle.dumps(policies[0])))
    first, unseeded, again, other, second, copy = (each.act(balance).tolist() for each in policies)
    assert first == again == copy != second
    assert first != unseeded != other
