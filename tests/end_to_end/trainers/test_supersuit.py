"""SuperSuit's wrappers and its vector conversion, around the parallel env."""

from contextlib import closing

import numpy as np
import pytest

pytest.importorskip("supersuit", reason="needs the trainers extra")

import supersuit

from tests.end_to_end.trainers.scenes import counting
from unity_gym import UnityParallelEnv


def copies(env, count):
    return closing(supersuit.concat_vec_envs_v1(supersuit.pettingzoo_env_to_vec_env_v1(env), count))


def test_the_usual_chain_for_pictures():
    with UnityParallelEnv("builtin:teams", sensors=["camera"], render_mode="rgb_array") as scene:
        env = supersuit.color_reduction_v0(scene, "B")
        env = supersuit.resize_v1(env, 14, 14, linear_interp=False)
        env = supersuit.normalize_obs_v0(supersuit.dtype_v0(env, np.float32))
        env = supersuit.frame_stack_v1(env, 2)
        env.reset(seed=0)
        first = scene.render()
        observations = env.step(dict.fromkeys(env.agents, (1, 1)))[0]
        blues = np.dstack([first[..., 2], scene.render()[..., 2]])
    assert observations["Teams_team0_0"] == pytest.approx(blues[1::3, 1::3] / 255)


def test_skipping_clipping_and_marking_agents(scripted):
    script = scripted(counting(4, 4))
    with UnityParallelEnv("scene", expected_agents=2) as scene:
        env = supersuit.clip_actions_v0(scene)
        env = supersuit.clip_reward_v0(supersuit.frame_skip_v0(env, 3), upper_bound=2.5)
        env = supersuit.agent_indicator_v0(supersuit.pad_observations_v0(env))
        env.reset()
        observations, rewards, *_ = env.step(
            {"Agent_0": np.float32([5]), "Agent_1": np.float32([-0.5])}
        )
    assert script.sent() == [[[1], [-0.5]]] * 3
    assert rewards == {"Agent_0": 2.5, "Agent_1": 2.5}
    assert [observations[name][0] for name in env.possible_agents] == [3, 3]
    assert np.argmax([observations[name][1:] for name in env.possible_agents], 1).tolist() == [0, 1]


def test_a_reset_seed_repeats_the_lengths_of_random_skips(scripted):
    scripted(counting(100))

    def skips(env, seed):
        env.reset(seed=seed)
        return [env.step({"Agent_0": [0]})[1]["Agent_0"] for _ in range(12)]

    with UnityParallelEnv("scene") as scene:
        env = supersuit.frame_skip_v0(scene, (1, 4))
        assert skips(env, 1) == skips(env, 1) != skips(env, 2)


def test_black_death_pads_an_agent_that_ends_early(scripted):
    scripted(counting(2, 3))
    with UnityParallelEnv("scene", expected_agents=2) as scene:
        env = supersuit.pettingzoo_env_to_vec_env_v1(supersuit.black_death_v3(scene))
        env.reset()
        steps = [env.step(np.zeros((2, 1))) for _ in range(4)]
    assert [step[0].ravel().tolist() for step in steps] == [[1, 1], [2, 2], [0, 3], [0, 0]]
    assert [step[1].tolist() for step in steps] == [[1, 1], [1, 1], [0, 1], [0, 0]]
    assert [step[2].all() for step in steps] == [False, False, False, True]  # a step late


@pytest.mark.parametrize(("seed", "distinct"), [(None, 3), (5, 1)])
def test_copies_share_a_seed_only_if_the_constructor_got_one(scripted, seed, distinct):
    script = scripted(counting(2, 2))
    with UnityParallelEnv("scene", expected_agents=2, seed=seed) as scene, copies(scene, 3) as env:
        env.reset()
        assert len({player.seed for player in script.players[1:]}) == distinct
        env.reset(seed=20)
        assert [player.seed for player in script.players[1:] if not player.closed] == [20, 21, 22]


def test_two_copies_of_two_teams_are_eight_rows_that_play_on_after_an_ending():
    with UnityParallelEnv("builtin:teams", flatten_observations=True, max_cycles=3) as scene:
        alone = np.array(list(scene.reset(seed=1)[0].values()))
        with copies(scene, 2) as env:
            observations, _ = env.reset(seed=0)
            truncations = [env.step(np.ones((8, 2), int))[3].tolist() for _ in range(4)]
    np.testing.assert_array_equal(observations[4:], alone)
    assert not np.array_equal(observations[:4], alone)
    assert truncations == [[0] * 8, [0] * 8, [1] * 8, [0] * 8]
