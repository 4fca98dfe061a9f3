"""Every row of `UnityGroupEnv` is what the scene says of its arena."""

from copy import deepcopy

import numpy as np
import pytest

from tests.end_to_end.mono.groups import RowChecker, true_runs
from tests.end_to_end.mono.recording import across_versions
from unity_gym import UnityGroupEnv

# The rows of one player, the columns, and the steps after each reset.
SCENES = {
    "teams_groups": (2, 2, 40),
    "like_soccer": (2, 2, 25),
    "like_dungeon_escape": (2, 3, 40),
    "like_pushblock_collab": (1, 3, 10),
    "random_deaths": (3, 4, 250),
}
PLAYERS = 2


def play(env, steps):
    """Return the steps from a reset on, each with the actions that answered it."""
    observation, info = env.reset()
    nothing = np.zeros(env.num_envs)
    shown, actions = [(observation, nothing, nothing, nothing, info)], []
    while len(shown) < steps or not is_in_mid_episode(shown[-1][-1]):
        actions.append(env.action_space.sample())
        shown.append(env.step(actions[-1]))
        assert shown[-1][0] in env.observation_space
    return list(zip(shown, [*actions, None], strict=True))


def is_in_mid_episode(info):
    """Whether the next reset must reset every player's scene."""
    return (info["deciding"] & ~info["agent_starts"]).reshape(PLAYERS, -1).any(axis=1).all()


def shown_and_true(build, scene):
    rows, columns, steps = SCENES[scene]
    with UnityGroupEnv(build, PLAYERS, seed=3, graphics=False) as env:
        assert (env.num_envs, env.max_members) == (PLAYERS * rows, columns)
        env.action_space.seed(0)
        runs = [play(env, steps), play(env, steps)]
    # The first run of each account is discovery's.
    return runs, [true_runs(build.launches(p)[0].truth())[1:] for p in range(PLAYERS)]


def assert_equals_the_truth(runs, accounts):
    """Return how often a member came back in another column."""
    rows, moves = len(runs[0][0][0][1]), 0
    for row in range(rows):
        account = accounts[row * PLAYERS // rows]
        checker = RowChecker(row, runs[0][0][0], account[0][0])
        for run, true_run in zip(runs, account, strict=True):
            for (shown, actions), true_step in zip(run, true_run, strict=True):
                checker.check(shown, actions, true_step)
        moves += checker.moves
    return moves


@pytest.mark.parametrize(("scene", "version"), across_versions(SCENES))
def test_every_row_of_two_players_matches_the_scenes_account(recorded, scene, version):
    runs, accounts = shown_and_true(recorded(scene, version, ["--record-groups", "1"]), scene)

    moves = assert_equals_the_truth(runs, accounts)
    # If two members are out and one comes back, nothing says which.
    assert moves == 0 or scene == "random_deaths"
    steps = [shown for run in runs for shown, _ in run]
    assert all(np.any([step[part] for step in steps], axis=0).all() for part in (1, 2))
    if scene in ("like_dungeon_escape", "random_deaths"):
        assert not np.all([step[0]["alive"][:, 0] for step in steps], axis=0).any()


def test_one_changed_value_is_found(recorded):
    scene = "like_dungeon_escape"
    runs, accounts = shown_and_true(recorded(scene, last_args=["--record-groups", "1"]), scene)
    keys = ["group_reward", "agent_rewards", "agent_starts", "deciding", "action_mask"]
    parts = [lambda step, key=key: step[4][key] for key in keys]
    parts += [lambda step, key=key: step[0][key] for key in ("agents", "alive")]
    for part in parts + [lambda step, index=index: step[index] for index in (1, 2, 3)]:
        changed = deepcopy(runs)
        array = part(changed[0][2][0])
        array.flat[-1] = not array.flat[-1]
        with pytest.raises(AssertionError):
            assert_equals_the_truth(changed, accounts)
