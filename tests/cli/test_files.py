"""The command line on recordings and models."""

import numpy as np
import pytest
from gymnasium import spaces

from tests.cli.commands import invoke, reported
from tests.scripted import asks, ends
from unity_gym import demos
from unity_gym.errors import DemoError


def test_inspect_counts_a_recordings_episodes(tmp_path):
    episodes = [
        demos.Episode(np.zeros((n + 1, 3), np.float32), np.ones(n, int), np.ones(n), True)
        for n in (2, 5)
    ]
    space = spaces.Box(-np.inf, np.inf, (3,))
    path = tmp_path / "my walk.demo"
    demos.write(path, demos.Demo("[b]Walker", space, spaces.Discrete(4), episodes))
    code, data = reported("inspect", path)
    assert (code, data["episodes"], data["steps"], data["mean_return"]) == (0, 2, 7, 3.5)
    assert (data["sensors"][0]["shape"], data["action_space"]) == ([3], "Discrete(4)")
    assert "[b]Walker" in invoke("inspect", path).stdout


def test_a_recordings_nan_return_is_null_in_json(tmp_path):
    episode = demos.Episode(np.zeros((2, 1), np.float32), np.ones(1, int), np.full(1, np.nan), True)
    path = tmp_path / "a.demo"
    demos.write(path, demos.Demo("Walker", spaces.Box(0, 1), spaces.Discrete(2), [episode]))
    assert reported("inspect", path)[1]["mean_return"] is None
    assert "Mean return: nan" in invoke("inspect", path).stdout


@pytest.mark.parametrize("name", ["a.demo", "a.onnx"])
def test_a_missing_file_is_named(name, tmp_path):
    result = invoke("inspect", tmp_path / name)
    assert result.exit_code == 2
    assert result.stderr.startswith(f"Error: There is no file {str(tmp_path / name)!r}.")


@pytest.mark.parametrize("typed", ["", "balance.onnx.zip"])
def test_a_wrong_policy_path_lists_the_models_nearby(typed, tmp_path):
    (model := tmp_path / "Balance.onnx").touch()
    result = invoke("run", "builtin:balance", "--policy", tmp_path / typed)
    assert result.exit_code == 2
    assert f"Models nearby: {str(model)!r}." in result.stderr


def test_a_foreign_recording_is_a_message(tmp_path):
    (path := tmp_path / "a.demo").write_text("version https://git-lfs")
    code, data = reported("inspect", path)
    assert (code, data["error"]["type"]) == (1, "DemoError")


@pytest.fixture
def exported(scripted, tmp_path):
    """A scene whose agent sees 1, 2 and 3, a model of it, and that model's file."""
    pytest.importorskip("onnxruntime")
    ppo = pytest.importorskip("stable_baselines3").PPO
    from unity_gym import onnx, sb3

    script = scripted([[asks(0, 1)], [asks(0, 2)], [ends(0, 3)]], continuous=2)
    model = ppo("MlpPolicy", sb3.UnityVecEnv("scene", expected_agents=1), seed=0)
    onnx.export(model, tmp_path / "model.onnx")
    return script, model, tmp_path / "model.onnx"


def test_inspect_shows_a_models_signature(exported):
    code, data = reported("inspect", exported[2])
    assert (code, data["format_version"], data["continuous_actions"]) == (0, 3, 2)
    assert "Input obs_0: float32" in invoke("inspect", exported[2]).stdout


def test_run_plays_a_model(exported):
    script, model, path = exported
    assert reported("run", "scene", "--policy", path, "--episodes", 1)[0] == 0
    expected, _ = model.predict(np.float32([[1], [2]]), deterministic=True)
    np.testing.assert_allclose(np.concatenate(script.sent()), expected, atol=1e-6)


def test_a_model_that_does_not_fit_is_the_callers_mistake(exported, scripted):
    scripted([[asks(0)]] * 2, continuous=5)
    assert reported("run", "scene", "--policy", exported[2])[0] == 2


def test_a_name_cannot_start_a_line(scripted, tmp_path):
    name, space = "A\nimport os", spaces.Dict({"b\nc": spaces.Box(0, 1), "d": spaces.Box(0, 1)})
    seen = {key: np.zeros((2, 1), np.float32) for key in space}
    episode = demos.Episode(seen, np.ones(1, int), np.ones(1), True)
    demos.write(tmp_path / "a.demo", demos.Demo(name, space, spaces.Discrete(2), [episode]))
    shown = invoke("inspect", tmp_path / "a.demo").stdout
    assert "of A\\nimport os:" in shown
    assert "Sensor b\\nc:" in shown
    scripted([[asks(0, key=name)], [ends(0, key=name)]])
    assert "A\\nimport os" in invoke("run", "scene", "--episodes", 1).stdout
    scripted([[asks(0, key=name)]] * 9)
    shown = invoke("inspect", "scene", "--ticks", 3).stdout
    assert "Observation space" in shown
    assert "\nimport os" not in shown


def test_a_barracuda_model_is_named_wherever_it_is_given(tmp_path):
    (path := tmp_path / "m.nn").write_bytes((16).to_bytes(8, "little") + bytes(99))
    assert "Barracuda model" in reported("inspect", path)[1]["error"]["message"]
    with pytest.raises(DemoError, match="Barracuda model"):
        demos.read(path)


@pytest.mark.parametrize(("suffix", "kind"), [("onnx", "a model"), ("demo", "a demonstration")])
def test_a_file_given_as_a_build_is_named(suffix, kind, tmp_path):
    (path := tmp_path / f"a.{suffix}").write_bytes(bytes(9))
    assert f"is {kind}, not a build" in reported("run", path)[1]["error"]["message"]
