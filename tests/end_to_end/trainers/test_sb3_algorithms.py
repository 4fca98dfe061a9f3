"""Stable-Baselines3's algorithms and tools, other than PPO."""

import numpy as np
import pytest

pytest.importorskip("stable_baselines3", reason="needs the sb3 extra")

from sb3_contrib import RecurrentPPO
from stable_baselines3 import A2C, DQN, SAC
from stable_baselines3.common.callbacks import EvalCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize

from tests.end_to_end.trainers.scenes import counting
from unity_gym import UnityEnv
from unity_gym.sb3 import UnityVecEnv

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "ignore:An action that the game has")

OFF_POLICY = {"buffer_size": 400, "learning_starts": 100, "batch_size": 16, "seed": 0}
STILL = np.zeros((2, 1))


def test_sac_replays_final_observations_and_tells_time_limits_from_terminations(scripted):
    scripted(counting(2, 2))
    with UnityVecEnv("scene", expected_agents=2) as env:
        model = SAC("MlpPolicy", env, policy_kwargs={"net_arch": [16]}, **OFF_POLICY).learn(200)
    replay = model.replay_buffer
    assert replay.observations[:4, :, 0].T.tolist() == [[0, 1, 10, 11]] * 2
    assert replay.next_observations[:4, :, 0].T.tolist() == [[1, 2, 11, 12]] * 2
    assert replay.dones[:4].T.tolist() == [[0, 1, 0, 1]] * 2
    assert replay.timeouts[:4].T.tolist() == [[0, 0, 0, 0], [0, 1, 0, 1]]
    assert model.logger.name_to_value["train/n_updates"] == 50


def test_dqn_with_a_cnn_replays_the_picture_in_which_the_goal_is_reached():
    with UnityVecEnv("builtin:gridworld", num_areas=4, parameters={"size": 3}) as env:
        model = DQN("CnnPolicy", env, **OFF_POLICY).learn(400)
    replay = model.replay_buffer
    assert replay.observations.shape[2:] == (3, 40, 40)

    def green(pictures):
        return (pictures.argmax(2) == 1).sum((2, 3))

    covered = green(replay.next_observations) < green(replay.observations)
    assert covered.any()
    np.testing.assert_array_equal(covered, replay.rewards > 0)


def test_the_multi_input_policy_trains_on_every_sensor_of_both_teams():
    with UnityVecEnv("builtin:teams") as env:
        model = A2C("MultiInputPolicy", env, n_steps=20, seed=0)
        extractors = model.policy.features_extractor.extractors
        before = extractors["camera"].cnn[0].weight.clone()
        model.learn(160)
    assert set(extractors) == {"camera", "coin", "runners", "score"}
    assert not extractors["camera"].cnn[0].weight.equal(before)
    assert [episode["l"] for episode in model.ep_info_buffer] == [40] * 4


def test_make_vec_env_gives_each_player_its_own_seed(scripted):
    script = scripted(counting(2))
    env = make_vec_env(UnityEnv, 2, seed=7, env_kwargs={"build": "scene"})
    model = A2C("MlpPolicy", env).learn(200)
    assert [player.seed for player in script.players if not player.closed] == [7, 8]
    env.close()
    assert {(episode["r"], episode["l"]) for episode in model.ep_info_buffer} == {(2, 2)}


def test_vec_normalize_scales_final_observations_too_and_can_be_saved(scripted, tmp_path):
    scripted(counting(2, 3))
    with UnityVecEnv("scene", expected_agents=2) as rows:
        env = VecNormalize(rows)
        env.reset()
        env.step(STILL)
        info = env.step(STILL)[3][0]
        env.save(tmp_path / "statistics.pkl")
        loaded = VecNormalize.load(tmp_path / "statistics.pkl", rows)
    assert loaded.obs_rms.mean == pytest.approx(np.mean([0, 0, 1, 1, 10, 2]), rel=1e-3)
    assert loaded.unnormalize_obs(info["terminal_observation"]) == pytest.approx(2)
    assert info["episode"]["r"] == 2


def test_vec_frame_stack_starts_afresh_in_the_row_that_ended(scripted):
    scripted(counting(2, 3))
    with UnityVecEnv("scene", expected_agents=2) as rows:
        env = VecFrameStack(rows, 2)
        env.reset()
        env.step(STILL)
        stacks, _, _, infos = env.step(STILL)
    assert stacks.tolist() == [[0, 10], [1, 2]]
    assert infos[0]["terminal_observation"].tolist() == [1, 2]


def test_evaluation_reports_whole_episodes_of_every_row(scripted, tmp_path):
    scripted(counting(2, 3))
    with UnityVecEnv("scene") as env, UnityVecEnv("scene") as trial:
        callback = EvalCallback(
            trial, n_eval_episodes=4, eval_freq=50, best_model_save_path=tmp_path, log_path=tmp_path
        )
        A2C("MlpPolicy", env, seed=0).learn(200, callback)
        assert evaluate_policy(A2C.load(tmp_path / "best_model"), trial, 4) == (2.5, 0.5)
    assert np.sort(callback.evaluations_results).tolist() == [[2, 2, 3, 3]] * 2


def test_recurrent_ppo_clears_each_rows_memory_where_its_episode_starts(scripted):
    scripted(counting(2, 3))
    with UnityVecEnv("scene", expected_agents=2) as env:
        small = {"lstm_hidden_size": 8}
        model = RecurrentPPO("MlpLstmPolicy", env, n_steps=64, n_epochs=1, policy_kwargs=small)
        model.learn(256)
    starts = model.rollout_buffer.episode_starts.ravel()
    assert starts.sum() == 32 + 21
    np.testing.assert_array_equal(starts, model.rollout_buffer.observations.ravel() % 10 == 0)
