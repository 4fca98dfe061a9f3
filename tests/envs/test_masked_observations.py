"""`mask_format="observation"`, and the vector env for Tianshou that is made of it."""

import numpy as np
import pytest

from unity_gym import UnityAECEnv, UnityAsyncEnv, UnityEnv, UnityGroupEnv, UnityVectorEnv
from unity_gym.demos import Recorder
from unity_gym.tianshou import UnityTianshouEnv

MASKED = {"mask_format": "observation", "seed": 0}


def test_one_agent_has_its_latest_mask():
    masks = set()
    with UnityEnv("builtin:gridworld", **MASKED) as env:
        env.action_space.seed(0)
        seen, _ = env.reset()
        for _ in range(60):
            assert seen in env.observation_space
            assert seen["mask"].tolist() == env.action_masks().tolist()
            masks.add(seen["mask"].tobytes())
            seen, _, *ended, _ = env.step(env.action_space.sample(seen["mask"]))
            if any(ended):
                seen, _ = env.reset()
    assert len(masks) > 1


def test_each_turn_has_pettingzoos_keys():
    with UnityAECEnv("builtin:tictactoe", expected_agents=2, **MASKED) as env:
        env.reset()
        for free in range(9, 4, -1):
            seen, agent = env.last()[0], env.agent_selection
            assert seen in env.observation_space(agent)
            assert env.observation_space(agent) is env.observation_spaces[agent]
            assert list(seen) == ["observation", "action_mask"]
            assert seen["action_mask"].sum() == free
            env.step(seen["action_mask"].argmax())


def test_continuous_actions_have_no_mask():
    with UnityEnv("builtin:balance", **MASKED) as env:
        assert env.reset()[0].shape == (6,)


@pytest.mark.parametrize("kind", [UnityAsyncEnv, UnityGroupEnv])
def test_other_envs_refuse(kind):
    with pytest.raises(ValueError, match=f"{kind.__name__} does not put masks"):
        kind("builtin:bridge", **MASKED)


def test_a_recorder_refuses(tmp_path):
    with (
        UnityEnv("builtin:gridworld", **MASKED) as env,
        pytest.raises(ValueError, match="Leave mask_format out"),
    ):
        Recorder(env, tmp_path / "a.demo")


@pytest.mark.slow
def test_tianshous_env_gives_the_steps_of_the_vector_env():
    options = {"num_areas": 3, "flatten_observations": True, **MASKED}
    with (
        UnityVectorEnv("builtin:gridworld", **options) as rows,
        UnityTianshouEnv("builtin:gridworld", **options) as env,
    ):
        rows.reset()
        env.reset()
        endings = 0
        for seed, space in enumerate(env.action_space):
            space.seed(seed)
        for _ in range(120):
            actions = np.array([space.sample() for space in env.action_space])
            assert rows.action_masks()[range(3), actions].all()
            seen, *results, info = rows.step(actions)
            reached, *own_results, _ = env.step(actions, np.arange(3))
            np.testing.assert_equal(own_results, results)
            for row, ended in enumerate(results[1] | results[2]):
                following = {key: part[row] for key, part in seen.items()}
                assert reached[row] in env.observation_space[row]
                np.testing.assert_equal(
                    reached[row], info["final_obs"][row] if ended else following
                )
                if ended:
                    endings += 1
                    np.testing.assert_equal(env.reset([row])[0][0], following)
                else:
                    with pytest.raises(ValueError, match="only rows whose episodes have ended"):
                        env.reset([row])
    assert endings > 3
