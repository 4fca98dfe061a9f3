"""Minari's DataCollector, writing to a folder of the test's own."""

import gymnasium
import numpy as np
import pytest

pytest.importorskip("minari", reason="needs the trainers extra")
pytest.importorskip("jax", reason="needs the trainers extra")

import minari

from tests.end_to_end.trainers.scenes import counting

pytestmark = pytest.mark.filterwarnings("ignore:`.*` is set to None")  # the dataset's author etc.

KEEP_THE_PLAYER = {"minari_autoseed": False}


@pytest.fixture(autouse=True)
def datasets(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))


def stored(collector):
    collector.create_dataset("unity/test-v0")
    collector.close()
    return minari.load_dataset("unity/test-v0")


@pytest.mark.parametrize(
    ("options", "players", "second"), [(KEEP_THE_PLAYER, 1, [10, 11, 12]), (None, 3, [0, 1, 2])]
)
def test_its_own_seeds_cost_a_launch_for_each_episode(scripted, options, players, second):
    script = scripted(counting(2))
    env = minari.DataCollector(gymnasium.make("unity_gym:Unity-v0", build="scene"))
    for _ in range(2):
        env.reset(options=options)
        env.step(np.float32([0.25]))
        env.step(np.float32([0.5]))
    assert len(script.players) == players
    episodes = list(stored(env))
    assert [each.observations.ravel().tolist() for each in episodes] == [[0, 1, 2], second]
    for each in episodes:
        assert (each.actions.ravel().tolist(), each.rewards.tolist()) == ([0.25, 0.5], [1, 1])
        assert each.terminations.tolist() == [False, True]


def test_a_stored_episode_with_pictures_and_masks_replays_in_the_recovered_env():
    scene = gymnasium.make("unity_gym:Unity-v0", build="builtin:gridworld", mask_format="flat")
    env = minari.DataCollector(scene, record_infos=True, jpeg_encoding=False)
    env.action_space.seed(0)
    _, info = env.reset(seed=2**63)
    ended = ()
    while not any(ended):
        _, _, *ended, info = env.step(env.action_space.sample(info["action_mask"]))
    dataset = stored(env)
    (episode,), (about,) = dataset, dataset.storage.get_episode_metadata([0])
    with dataset.recover_environment() as again:
        steps = [again.reset(seed=about["seed"]), *map(again.step, episode.actions)]
    np.testing.assert_array_equal(episode.observations, [step[0] for step in steps])
    masks = [step[-1]["action_mask"] for step in steps]
    np.testing.assert_array_equal(episode.infos["action_mask"], masks)
    assert episode.rewards.tolist() == [step[1] for step in steps[1:]]
