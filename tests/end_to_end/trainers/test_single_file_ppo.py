"""examples/single_file_ppo.py bootstraps exactly, and learns."""

import re

import pytest

pytest.importorskip("torch", reason="needs the trainers extra")
pytest.importorskip("onnxruntime", reason="needs the onnx extra")

import torch

from examples import single_file_ppo as ppo
from tests.end_to_end.trainers.scenes import counting
from tests.end_to_end.trainers.scores import mean_return_of
from unity_gym import UnityVectorEnv
from unity_gym.onnx import OnnxPolicy


@pytest.mark.parametrize(
    ("trace_decay", "terminating", "truncating"),
    [
        (0, [1 + 1 / 2, 1, 1 + 11 / 2], [1 + 1 / 2, 1 + 2 / 2, 1 + 11 / 2]),
        (1, [1 + 1 / 2, 1, 1 + 11 / 2], [1 + 1 / 2 + 2 / 4, 1 + 2 / 2, 1 + 11 / 2]),
    ],
)
def test_only_a_truncation_is_bootstrapped_and_from_its_final_observation(
    scripted, trace_decay, terminating, truncating
):
    scripted(counting(2, 2))  # both see 0, 1, end at 2, and go on with 10, 11
    with UnityVectorEnv("scene", expected_agents=2) as env:
        rollout, following = ppo.collect(env, ppo.ActorCritic(1, 1).policy, env.reset()[0], 3)
    assert following.tolist() == [[11], [11]]
    advantages, targets = ppo.estimate(rollout, lambda seen: seen[..., 0], 0.5, trace_decay)
    assert targets.T.tolist() == [terminating, truncating]
    assert (targets - advantages).T.tolist() == [[0, 1, 10]] * 2


def test_it_learns_to_balance(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = ppo.main()
    first, *_, last = map(float, re.findall(r"recent return (\S+)", capsys.readouterr().out))
    assert first < 2
    assert last > 8  # of 10
    policy = OnnxPolicy("policy.onnx")
    with UnityVectorEnv("builtin:balance", num_areas=4, seed=1) as env:
        seen, _ = env.reset()
        for _ in range(50):
            own = model.mean(torch.from_numpy(seen)).clamp(-1, 1).detach().numpy()
            actions = policy.act(env)
            assert actions == pytest.approx(own, abs=1e-4)
            seen, *_ = env.step(actions)
    assert mean_return_of("policy.onnx", "builtin:balance") > 8
