"""A demo comes back from Minari's disk as it was."""

import subprocess
import sys

import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import data_equivalence

from tests.demos.samples import BRANCHES, image, sample_demo, vector
from tests.scripted import asks
from unity_gym import UnityEnv, demos
from unity_gym._envs.base_env import row_of

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:minari")


@pytest.fixture
def minari(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    return pytest.importorskip("minari", reason="needs the minari extra")


def test_every_value_survives(minari):
    demos.to_minari(demo := sample_demo(), "unity/sample-v0", author="Someone")
    dataset = minari.load_dataset("unity/sample-v0")
    assert dataset.observation_space == demo.observation_space
    assert dataset.action_space == demo.action_space
    for stored, episode in zip(dataset, demo.episodes, strict=True):
        assert data_equivalence(stored.observations, episode.observations, exact=True)
        assert data_equivalence(stored.actions, episode.actions, exact=True)
        assert (stored.rewards == episode.rewards).all()
        assert (stored.infos["action_mask"][:-1] == episode.action_masks).all()
        assert (stored.infos["group_reward"][1:] == episode.group_rewards).all()
        before = [False] * (len(episode) - 1)
        assert stored.terminations.tolist() == [*before, episode.terminated]
        assert stored.truncations.tolist() == [*before, not episode.terminated]


def test_a_sensor_with_no_values_is_left_out(minari):
    demo = sample_demo(spaces.Dict(camera=image(32, 32, 3), nothing=vector(0)), BRANCHES)
    stored = demos.to_minari(demo, "sample-v0")[0]
    assert (stored.observations == demo.episodes[0].observations["camera"]).all()


def test_only_the_conversion_needs_an_extra():
    script = """
import sys
sys.modules.update(minari=None, torch=None)
import unity_gym
unity_gym.demos.to_minari(None, "sample-v0")
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "needs the minari extra" in done.stderr


@pytest.mark.parametrize("passes_env", [False, True])
def test_the_env_is_recovered_with_the_datasets_spaces(minari, passes_env):
    with demos.Recorder(UnityEnv("builtin:gridworld", seed=3, flatten_observations=True)) as env:
        _, info = env.reset()
        env.step(info["action_mask"].argmax())
    demos.to_minari(env.demo, "walk-v0", **{"env": env} if passes_env else {})
    dataset = minari.load_dataset("walk-v0")
    with dataset.recover_environment() as recovered:
        assert recovered.observation_space == dataset.observation_space
        assert (recovered.observation_space == env.observation_space) == passes_env
        first = row_of(dataset[0].observations, 0)
        assert data_equivalence(recovered.reset()[0], first, exact=True)


def test_an_option_that_cannot_be_stored_is_named(minari, scripted):
    scripted([[asks(1)], [asks(1)]])
    with demos.Recorder(UnityEnv("game", side_channels=lambda player: [])) as env:
        env.reset()
        env.step([0.0])
    with pytest.raises(ValueError, match="option side_channels"):
        demos.to_minari(env.demo, "walk-v0", env=env)
    assert demos.to_minari(env.demo, "walk-v0").total_steps == 1
