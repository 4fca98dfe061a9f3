"""`show` and `watch`, on every kind of env."""

import io

import numpy as np
import pytest
from PIL import Image

from tests.connection.protocol.handshake import noise, png
from tests.notebook.envs import KINDS, sb3_env, two_steps
from tests.scripted import asks, floats
from unity_gym import (
    Simulation,
    UnityAECEnv,
    UnityEnv,
    UnityParallelEnv,
    UnityVectorEnv,
    notebook,
)


def pixels(picture):
    return np.array(Image.open(io.BytesIO(picture.png)))


@pytest.mark.parametrize("kind", KINDS)
def test_watch_plays_one_episode_under_the_policy(scripted, kind):
    script, batches = scripted(two_steps, continuous=0, branches=(3,)), []

    def first_allowed(batch):
        batches.append(batch)
        return batch.masks.argmax(axis=1)

    animation = notebook.watch(KINDS[kind]("scene"), first_allowed)
    assert (animation.rewards, animation.ending) == ((1, 2), "terminated")
    assert script.sent()[-2:] == [[[1]], [[0]]]
    assert [batch.episode_starts.item() for batch in batches] == [True, False]
    assert Image.open(io.BytesIO(animation.gif)).n_frames == 3


@pytest.mark.slow
def test_every_kind_of_sensor_is_drawn_the_same_when_flattened(scripted):
    random = np.random.default_rng(0)
    sees = [
        png(noise(8, 8, 3), shape=(3, 8, 8), name="eye"),
        floats(random.random((5, 4, 4)), "GridSensor"),
        floats(random.random((3, 2)), "buffer"),
        floats(random.random(6), "StackingSensor_size3_v"),
        floats([1, -2], "vector"),
    ]
    scripted([[asks(0, sees)]])
    envs = [UnityEnv("scene", graphics=True, flatten_observations=flat) for flat in (False, True)]
    observations = [env.reset()[0] for env in envs]
    whole, flattened = map(pixels, map(notebook.show, envs, observations))
    assert np.array_equal(whole, flattened)
    for key, values in observations[0].items():
        changed = notebook.show(envs[0], {**observations[0], key: np.flip(values)})
        assert not np.array_equal(whole, pixels(changed)), key


@pytest.mark.parametrize("kind", [UnityVectorEnv, UnityParallelEnv])
def test_an_observation_that_holds_its_mask_is_drawn_like_one_that_does_not(scripted, kind):
    scripted([[asks(0, [floats([1, 2], "a"), floats([3], "b")])]], continuous=0, branches=(3,))
    envs = [kind("scene", expected_agents=1, mask_format=form) for form in ("flat", "observation")]
    plain, with_mask = (notebook.show(env, env.reset()[0]) for env in envs)
    assert plain == with_mask


def test_show_draws_the_chosen_rows_own_pixels_and_mask():
    with UnityVectorEnv("builtin:gridworld", num_areas=2, seed=0) as env:
        observations, info = env.reset()
        masks = info["action_mask"]
        second = notebook.show(env, observations, masks, agent=1)
        assert second == notebook.show(env, observations[1], masks[1])
        assert second != notebook.show(env, observations[1], 1 - masks[1])
        camera = observations[1].repeat(4, axis=0).repeat(4, axis=1)
        assert np.array_equal(pixels(second)[50:210, 14:174], camera)


@pytest.mark.slow
@pytest.mark.parametrize("kind", [UnityParallelEnv, UnityAECEnv])
def test_each_team_follows_its_policy_and_the_second_to_move_can_be_watched(kind):
    policies = {
        "TicTacToe?team=0": lambda batch: batch.masks.argmax(axis=1),
        "TicTacToe": lambda batch: 8 - batch.masks[:, ::-1].argmax(axis=1),
    }
    with kind("builtin:tictactoe") as env:
        assert notebook.watch(env, policies, agent="TicTacToe_team1_1").rewards == (0, -1)
        with pytest.raises(ValueError, match=r"'nobody' never requested.*TicTacToe_team1_1"):
            notebook.watch(env, agent="nobody")


def test_a_maskable_model_is_given_the_masks(scripted):
    contrib = pytest.importorskip("sb3_contrib")
    script = scripted(two_steps, continuous=0, branches=(3,))
    env = sb3_env("scene")
    model = contrib.MaskablePPO("MlpPolicy", env)
    model.policy.action_net.bias.data[:2] = 50  # it would take the masked choices
    notebook.watch(env, model)
    assert script.sent()[-2:] == [[[1]], [[0]]]


def test_saving_and_mistakes(scripted, tmp_path):
    scripted(two_steps, continuous=0, branches=(3,))
    env = UnityEnv("scene")
    animation = notebook.watch(env, max_steps=1)
    assert repr(animation) == "Return 1 at step 1, stopped at max_steps"
    animation.save(tmp_path / "new folder" / "a.gif")
    assert (tmp_path / "new folder" / "a.gif").read_bytes() == animation.gif
    for words, mistake in {
        "must end with .gif": lambda: animation.save(tmp_path / "a.mp4"),
        "observation does not fit": lambda: notebook.show(env, env.reset()),
        "mask does not fit": lambda: notebook.show(env, env.reset()[0], [1, 0]),
        "row from 0 to 0": lambda: notebook.watch(env, agent=1),
        "an action for each": lambda: notebook.watch(env, lambda batch: 1),
        "is neither": lambda: notebook.watch(env, "model.zip"),
        "not Simulation": lambda: notebook.play(Simulation("scene")),
    }.items():
        with pytest.raises((ValueError, TypeError), match=words):
            mistake()


def test_a_narrow_window_does_not_shrink_the_text_too_far(scripted):
    scripted(two_steps, continuous=0, branches=(3,))
    env = UnityEnv("scene")
    picture, animation = notebook.show(env, env.reset()[0]), notebook.watch(env)
    assert picture._repr_png_() == (picture.png, {"unconfined": True})
    width = Image.open(io.BytesIO(animation.gif)).width
    assert f"min-width: {width * 7 // 10}px" in animation._repr_html_()
