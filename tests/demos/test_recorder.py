"""The wrapper records what the env gave and took."""

import gymnasium
import numpy as np
import pytest

from tests.demos.samples import assert_equal
from tests.scripted import asks, ends, floats
from unity_gym import UnityEnv, demos
from unity_gym.demos._writing import _compressed

PIXELS = np.arange(256 * 3).reshape(16, 16, 3).astype(np.uint8)


def sees(value):
    return [
        floats([value]),
        {"name": "camera", "shape": [3, 16, 16], **_compressed(PIXELS + value)},
    ]


TICKS = [
    [asks(1, sees(0), forbidden=(1, 0, 0, 0, 1))],
    [asks(1, sees(1), reward=1, group_reward=0.5)],
    [ends(1, sees(2), reward=2, truncated=True), asks(1, sees(3))],
    [asks(1, sees(4), reward=3)],
]


@pytest.mark.parametrize("flatten", [False, True])
def test_episodes_are_in_unitys_terms_whatever_is_flattened(scripted, tmp_path, flatten):
    scripted(TICKS, continuous=1, branches=(3, 2))
    env = UnityEnv("game", graphics=False, flatten_observations=flatten, flatten_branches=flatten)
    floats_sent = np.zeros(1, np.float32)  # one array for every step, as some policies have

    def step(first, second):
        floats_sent[:] += 0.25
        choice = 2 * first + second if flatten else [first, second]
        recorder.step({"continuous": floats_sent, "discrete": choice})

    with demos.Recorder(env, tmp_path / "a.demo", "trainer") as recorder:
        recorder.reset()
        step(2, 0)
        with pytest.raises(ValueError, match="whole numbers"):
            recorder.step({"continuous": floats_sent, "discrete": 9 if flatten else [9, 9]})
        step(0, 1)
        recorder.reset()
        step(1, 1)
    ended, unfinished = recorder.demo.episodes
    assert ended.observations["vector"].tolist() == [[0], [1], [2]]
    assert (ended.observations["camera"] == [PIXELS, PIXELS + 1, PIXELS + 2]).all()
    assert ended.actions["continuous"].tolist() == [[0.25], [0.5]]
    assert ended.actions["discrete"].tolist() == [[2, 0], [0, 1]]
    assert ended.action_masks.tolist() == [[False, True, True, True, False], [True] * 5]
    assert (ended.rewards.tolist(), ended.group_rewards.tolist()) == ([1.5, 2], [0.5, 0])
    assert (ended.terminated, ended.truncated) == (False, True)
    assert unfinished.observations["vector"].tolist() == [[3], [4]]
    assert (unfinished.terminated, unfinished.truncated) == (False, False)
    assert_equal(demos.read(tmp_path / "a.demo", "trainer"), recorder.demo)


def test_a_builtin_scene_reads_back_in_the_envs_spaces(tmp_path):
    env = gymnasium.make(
        "unity_gym:Unity-v0", build="builtin:gridworld", seed=0, max_episode_steps=3
    )
    with demos.Recorder(env, tmp_path / "a.demo") as recorder:
        recorder.action_space.seed(0)
        for _ in range(3):
            (_, info), over = recorder.reset(), False
            while not over:
                action = recorder.action_space.sample(info["action_mask"])
                _, _, terminated, truncated, info = recorder.step(action)
                over = terminated or truncated
    demo = demos.read(tmp_path / "a.demo")
    assert (demo.observation_space, demo.action_space) == (env.observation_space, env.action_space)
    assert [episode.terminated != episode.truncated for episode in demo.episodes] == [True] * 3
    assert_equal(demo, recorder.demo)


def test_recording_nothing_leaves_an_old_file_alone(scripted, tmp_path):
    scripted([[asks(1)]])
    (path := tmp_path / "a.demo").write_bytes(b"old")
    with demos.Recorder(UnityEnv("game"), path) as recorder:
        recorder.reset()
    assert path.read_bytes() == b"old"


def test_what_cannot_be_recorded_is_refused_by_name(scripted):
    scripted([[asks(1)]])
    with pytest.raises(TypeError, match="not a CartPoleEnv"):
        demos.Recorder(gymnasium.make("CartPole-v1"))
    with UnityEnv("game") as env, pytest.raises(ValueError, match="FrameStackObservation"):
        demos.Recorder(gymnasium.wrappers.FrameStackObservation(env, 2))


@pytest.mark.filterwarnings("ignore:Player 0 is being restarted")
def test_a_crash_leaves_an_episode_unfinished_and_invents_no_step(scripted):
    scripted([[asks(0, 1)], [asks(0, 2)], ConnectionError()])
    with demos.Recorder(UnityEnv("scene", max_restarts=1)) as env:
        env.reset()
        assert [env.step(env.action_space.sample())[3] for _ in range(2)] == [False, True]
        (episode,) = env.demo.episodes
    assert episode.observations.ravel().tolist() == [1, 2]
    assert (episode.terminated, episode.truncated) == (False, False)
