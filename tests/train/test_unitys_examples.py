"""Each of Unity's example configs starts to train, on a scene of its kind."""

import itertools

import numpy as np
import pytest

import unity_gym
from tests.conftest import folder_from
from tests.scripted import asks, ends, floats
from tests.train.runs import state, train
from unity_gym._train.config.config_file import read_config

SEES = [floats(np.ones((3, 36, 36)), "camera"), floats([1, 2])]


def scene_for(names, has_groups, has_teams):
    keys = [f"{name}?team={team}" for name in names for team in range(1 + has_teams)]

    def ticks():
        agents = [
            (n, {"key": key, "group": (n // 2 + 1) * has_groups})
            for n, key in enumerate(sorted(keys * 2))
        ]
        for tick in itertools.count():
            finished = [ends(n, SEES, 1, **own) for n, own in agents] if tick % 3 == 2 else []
            yield [*finished, *(asks(n, SEES, **own) for n, own in agents)]

    return ticks


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::unity_gym.errors.UnityWarning")
@pytest.mark.parametrize("number", range(39))
def test_an_example_makes_an_update(scripted, number):
    folder = folder_from("UNITY_GYM_SHARED_FILES", "Unity's example configs") / "configs"
    examples = sorted(folder.glob("unity/*.yaml"))
    assert len(examples) == 39
    behaviors = read_config(examples[number])[0].behaviors
    kinds = {own.trainer_type for own in behaviors.values()}
    has_teams = any(own.self_play for own in behaviors.values())
    scripted(scene_for(behaviors, "poca" in kinds, has_teams), continuous=1, branches=(3,))
    # Only the sizes that decide when the first update comes are changed.
    keys = {"hyperparameters.batch_size": 8, "hyperparameters.buffer_size": 8, "time_horizon": 4}
    keys |= (
        {"hyperparameters.buffer_init_steps": 0, "hyperparameters.steps_per_update": 8}
        if "sac" in kinds
        else {}
    )
    keys |= {"self_play.team_change": 4} if has_teams else {}
    for key in {key for own in behaviors.values() for key in own.imitation}:
        keys[f"{key}.demo_path"] = "shown.demo"
        with unity_gym.demos.Recorder(unity_gym.UnityVectorEnv("scene"), "shown.demo") as env:
            env.reset()
            env.step(env.action_space.sample())
    report = train(
        "scene", examples[number], "--steps", 10, *(f"--set={k}={v}" for k, v in keys.items())
    )
    for name in behaviors:
        assert report["behaviors"][name]["steps"] == 10
        assert any(steps for _, _, steps in state(behavior=name)["optimizer"].values())
