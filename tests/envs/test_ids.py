"""Env ids: `register`, the built-in scenes' own, and a build from the environment."""

import os
import subprocess
import sys

import gymnasium
import pettingzoo
import pytest

import unity_gym
from unity_gym._builtin.scenes import SCENES
from unity_gym.side_channels import UniformSampler

SPAWNING = """
import gymnasium, unity_gym

unity_gym.register("Top-v0", "builtin:balance")

if __name__ == "__main__":
    unity_gym.register("Late-v0", "builtin:gridworld", flatten_observations=True)
    env = gymnasium.vector.AsyncVectorEnv([lambda: gymnasium.make("Late-v0")], context="spawn")
    print(env.reset()[0].shape)
    env.close()
"""


@pytest.fixture
def name(monkeypatch, request):
    monkeypatch.setenv("UNITY_GYM_IDS", "")
    yield (name := f"{request.node.originalname}-v0")
    gymnasium.registry.pop(name, None)


@pytest.mark.slow
def test_an_id_serves_every_registry_and_make_has_the_last_word(name):
    unity_gym.register(name, "builtin:balance", num_areas=3)
    with gymnasium.make_vec(name) as rows, gymnasium.make(name, num_areas=1) as single:
        assert rows.num_envs == 3
        assert single.reset()[0].shape == (6,)
    for kind in ("aec", "parallel") if hasattr(pettingzoo, "make") else ():
        with pettingzoo.make(kind, name) as env:
            assert len(env.possible_agents) == 3


@pytest.mark.slow
def test_an_id_holds_in_a_spawned_worker(tmp_path):
    (script := tmp_path / "script.py").write_text(SPAWNING)
    done = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert done.stdout.strip() == "(1, 4800)", done.stderr
    assert "Overriding" not in done.stderr


def test_paths_outlast_a_change_of_directory(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    unity_gym.register(name, "game", log_dir="logs")
    paths = {"build": str(tmp_path / "game"), "log_dir": str(tmp_path / "logs")}
    assert gymnasium.spec(name).kwargs == paths


@pytest.mark.filterwarnings("ignore:.*Overriding")
@pytest.mark.parametrize(
    "options", [{"parameters": {"mass": UniformSampler(0, 1)}}, {"args": ["x" * 200_000]}]
)
def test_workers_do_not_get_an_id_with_other_options_than_the_latest(name, options):
    unity_gym.register(name, "builtin:balance")
    assert name in os.environ["UNITY_GYM_IDS"]
    unity_gym.register(name, "builtin:balance", **options)
    assert name not in os.environ["UNITY_GYM_IDS"]


def test_a_bad_option_is_refused_at_once(name):
    with pytest.raises(TypeError, match="Did you mean 'num_areas'"):
        unity_gym.register(name, "builtin:balance", num_area=2)
    with pytest.raises(ValueError, match="num_areas must be"):
        unity_gym.register(name, "builtin:balance", num_areas=0)
    assert name not in gymnasium.registry


def test_every_built_in_scene_has_an_id():
    builds = {spec.kwargs.get("build") for spec in gymnasium.registry.values()}
    assert builds >= {f"builtin:{scene}" for scene in SCENES}


def test_the_variable_gives_the_build_only_if_none_is_passed(monkeypatch):
    monkeypatch.setenv("UNITY_GYM_BUILD", "")
    with pytest.raises(TypeError, match="set the environment variable UNITY_GYM_BUILD"):
        gymnasium.make("Unity-v0")
    monkeypatch.setenv("UNITY_GYM_BUILD", "builtin:gridworld")
    with gymnasium.make("Unity-v0") as env:
        assert env.observation_space.shape == (40, 40, 3)
    with gymnasium.make("Unity-v0", build="builtin:balance") as env:
        assert env.observation_space.shape == (6,)
