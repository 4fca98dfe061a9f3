"""Pickles that the release made, as RLlib's checkpoints hold them, open and work."""

import pytest

from tests.release.v0_1.stored import expected, first_step, load
from unity_gym.rllib import UnityMultiAgentEnv, policy_per_behavior, policy_per_team


def test_the_env_plays_as_it_did():
    name = "UnityMultiAgentEnv"
    with load(name) as env:
        assert type(env) is UnityMultiAgentEnv
        assert first_step(env) == pytest.approx(expected()["first_steps"][name], abs=1e-6)


def test_the_mappings_are_found():
    assert load("rllib_mappings") == (policy_per_behavior, policy_per_team)
