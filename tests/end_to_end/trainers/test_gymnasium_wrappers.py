"""Gymnasium's wrappers around the single env and the vector env."""

from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium import wrappers
from gymnasium.wrappers import vector

from tests.end_to_end.trainers.scenes import counting
from unity_gym import UnityEnv, UnityVectorEnv

STILL = np.zeros((2, 1))


@pytest.fixture
def frames_of():
    moviepy = pytest.importorskip("moviepy", reason="needs the trainers extra")

    def read(folder):
        (path,) = folder.glob("*.mp4")
        with moviepy.VideoFileClip(path) as clip:
            return np.array(list(clip.iter_frames()), float), clip.fps

    return read


def halved(pictures):
    return pictures.reshape(-1, 20, 2, 20, 2, 3).mean((2, 4))


def nearest(frames, pictures):
    """Return the picture that each frame is most like, since the encoding is lossy."""
    return [min(pictures, key=lambda each: np.abs(each - frame).mean()) for frame in frames]


def test_statistics_and_frame_stacks_keep_episodes_apart(scripted):
    scripted(counting(2))
    stacked = wrappers.FrameStackObservation(UnityEnv("scene"), 3)
    with wrappers.RecordEpisodeStatistics(stacked) as env:
        stacks = [[env.reset()[0], env.step([0])[0], env.step([0])[0]] for _ in range(2)]
    assert np.squeeze(stacks).tolist() == [
        [[0, 0, 0], [0, 0, 1], [0, 1, 2]],
        [[10, 10, 10], [10, 10, 11], [10, 11, 12]],
    ]
    assert (list(env.return_queue), list(env.length_queue)) == ([2, 2], [2, 2])


def test_rows_of_one_agent_each_can_stack_frames(scripted):
    scripted(counting(2))
    stack = partial(wrappers.FrameStackObservation, stack_size=2)
    env = gymnasium.make_vec("unity_gym:Unity-v0", 2, "sync", wrappers=[stack], build="scene")
    env.reset()
    stacks = [env.step(STILL)[0].squeeze().tolist() for _ in range(3)]
    env.close()
    assert stacks == [[[0, 1]] * 2, [[1, 2]] * 2, [[10, 10]] * 2]


def test_normalising_counts_each_observation_and_return_once(scripted):
    scripted(counting(2))
    normalised = wrappers.NormalizeObservation(UnityEnv("scene"))
    with wrappers.NormalizeReward(normalised, gamma=0.5) as env:
        env.reset()
        env.step([0])
        last = env.step([0])[0]
    assert last == pytest.approx((2 - 1) / np.std([0, 1, 2]), rel=1e-3)
    assert env.return_rms.count == pytest.approx(2, rel=1e-3)


@pytest.mark.parametrize(
    ("mode", "returns"), [("SameStep", [2, 3, 2, 2, 3]), ("NextStep", [2, 3, 1, 2, 1])]
)
def test_vector_statistics_show_what_next_step_mode_costs(scripted, mode, returns):
    pytest.importorskip("gymnasium", minversion="1.4")  # 1.2.2 miscounts in SAME_STEP mode
    scripted(counting(2, 3))
    with UnityVectorEnv("scene", expected_agents=2, autoreset_mode=mode) as rows:
        env = vector.RecordEpisodeStatistics(rows)
        env.reset()
        for _ in range(6):
            env.step(STILL)
    assert sorted(env.return_queue) == sorted(returns)


def test_vector_normalising_takes_in_final_observations(scripted):
    scripted(counting(2, 2))
    with UnityVectorEnv("scene", expected_agents=2, autoreset_mode="NextStep") as rows:
        normalised = vector.NormalizeObservation(rows)
        env = vector.NormalizeReward(normalised)
        env.reset()
        rewards = [env.step(STILL)[1] for _ in range(4)]
    assert normalised.obs_rms.mean == pytest.approx(np.mean([0, 1, 2, 10, 11]), rel=1e-3)
    assert np.sign(rewards).T.tolist() == [[1, 1, 0, 1]] * 2


def test_resizing_and_graying_a_camera():
    pytest.importorskip("cv2", reason="needs the trainers extra")
    with UnityEnv("builtin:gridworld", render_mode="rgb_array") as camera:
        small = wrappers.ResizeObservation(camera, (20, 20))
        assert small.reset()[0] == pytest.approx(halved(camera.render())[0], abs=0.5)
        assert wrappers.GrayscaleObservation(small).step(0)[0].shape == (20, 20)


def test_resizing_every_rows_camera():
    pytest.importorskip("cv2", reason="needs the trainers extra")
    options = {"num_areas": 3, "render_mode": "rgb_array", "autoreset_mode": "NextStep"}
    with UnityVectorEnv("builtin:gridworld", **options) as cameras:
        small, _ = vector.ResizeObservation(cameras, (20, 20)).reset()
        assert small == pytest.approx(halved(np.array(cameras.render())), abs=0.5)


def test_a_video_file_shows_the_episode(frames_of, tmp_path):
    camera = UnityEnv("builtin:gridworld", render_mode="rgb_array", seed=0)
    with wrappers.RecordVideo(camera, tmp_path / "videos") as env:
        env.action_space.seed(0)
        picture, info = env.reset()
        pictures, ended = [picture], ()
        while not any(ended):
            picture, _, *ended, info = env.step(env.action_space.sample(info["action_mask"]))
            pictures.append(picture)
    frames, fps = frames_of(tmp_path / "videos")
    assert fps == 10
    np.testing.assert_array_equal(nearest(frames, pictures), pictures)


def test_a_video_file_shows_the_rows_side_by_side(frames_of, tmp_path):
    options = {"num_areas": 2, "render_mode": "rgb_array", "autoreset_mode": "NextStep", "seed": 0}
    with UnityVectorEnv("builtin:gridworld", **options) as cameras:
        first = {"episode_trigger": lambda number: number == 0, "video_length": 5}
        env = vector.RecordVideo(cameras, tmp_path / "videos", (2, 1), **first)
        batches = [env.reset()[0], *(env.step([move, move])[0] for move in range(4))]
        env.close()
    pictures = [np.hstack(batch) for batch in batches]
    frames, _ = frames_of(tmp_path / "videos")
    np.testing.assert_array_equal(nearest(frames, pictures), pictures)
