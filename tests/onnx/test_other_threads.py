"""An export leaves alone a network that another thread trains at the same time."""

from concurrent.futures import ThreadPoolExecutor

import pytest

pytest.importorskip("torch", reason="needs torch")
pytest.importorskip("onnxruntime", reason="needs the onnx extra")

import torch

from unity_gym import UnityEnv
from unity_gym.onnx import export


def test_another_thread_computes_in_the_middle_of_an_export(tmp_path):
    other, results = torch.nn.Sequential(torch.nn.Linear(3, 1)), []

    class Policy(torch.nn.Module):
        def __init__(self, env):
            super().__init__()
            self.linear = torch.nn.Linear(*env.observation_space.shape, *env.action_space.shape)

        def forward(self, observations):
            with ThreadPoolExecutor() as thread:
                results.append(thread.submit(other, torch.ones(3)).result())
            return self.linear(observations)

    with UnityEnv("builtin:balance") as env:
        export(Policy(env), tmp_path / "policy.onnx", env=env)
    assert {result.item() for result in results} == {other(torch.ones(3)).item()}
