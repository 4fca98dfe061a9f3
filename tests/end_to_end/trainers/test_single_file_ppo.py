"""examples/single_file_ppo.py bootstraps exactly, and learns."""

import re

import pytest

pytest.importorskip("torch", reason="needs the trainers extra")

from examples import single_file_ppo as ppo
from tests.end_to_end.trainers.scenes import counting
from unity_gym import UnityVectorEnv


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


def test_it_learns_to_balance(capsys):
    ppo.main()
    first, *_, last = map(float, re.findall(r"recent return (\S+)", capsys.readouterr().out))
    assert first < 2
    assert last > 8  # of 10
