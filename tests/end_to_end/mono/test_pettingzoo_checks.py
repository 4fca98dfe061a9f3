"""PettingZoo's own API checks, on the real runtime."""

import pytest
from pettingzoo import test as checks

from tests.end_to_end.mono.recording import across_versions
from unity_gym import UnityAECEnv, UnityParallelEnv

SCENES = [
    "staggered_agents",
    "discrete_masks",
    "hybrid_actions",
    "teams_groups",
    "turn_based",
    "spawn_despawn",
    "behavior_switch",
]


@pytest.mark.filterwarnings("ignore:.*does not seed the game")
@pytest.mark.parametrize("respawn", ["wait", "join"])
@pytest.mark.parametrize(("scene", "version"), across_versions(SCENES))
@pytest.mark.parametrize(
    ("kind", "check"),
    [(UnityParallelEnv, checks.parallel_api_test), (UnityAECEnv, checks.api_test)],
    ids=["parallel", "aec"],
)
def test_the_api(real_player, kind, check, scene, version, respawn):
    with kind(real_player(scene, version), respawn=respawn, relaunch_on_seed=False) as env:
        check(env, num_cycles=60)
