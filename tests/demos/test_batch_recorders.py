"""The episodes of many agents stay whole and apart, in both recorders and in `unity-gym run`."""

import gymnasium
import numpy as np
import pytest

from tests.cli.commands import invoke, reported
from tests.demos.samples import assert_equal
from tests.scripted import asks, ends
from unity_gym import UnityAsyncEnv, UnityVectorEnv, demos

pytestmark = pytest.mark.filterwarnings("ignore::unity_gym.errors.UnityWarning")

TURNS = [
    [asks(1, 1), asks(2, 11)],
    [asks(1, 2, reward=1, group_reward=0.5)],
    [asks(2, 12, reward=2)],
    [ends(1, 3, reward=3), asks(1, 4), asks(2, 13)],
    [ends(2, 14, reward=4, truncated=True), asks(2, 15), asks(1, 5, reward=5)],
]
TURNS_EPISODES = [
    ([1, 2, 3], [1.5, 3], "terminated"),
    ([11, 12, 13, 14], [2, 0, 4], "truncated"),
    ([4, 5], [5], "unfinished"),
]


def told(demo, echoes=True):
    """Return each episode's observations, rewards and ending. An action echoes its observation."""
    for episode in demo.episodes if echoes else ():
        assert (episode.actions * 64 == episode.observations[:-1]).all()
    return [
        (e.observations.ravel().tolist(), e.rewards.tolist(), repr(e).split()[-1][:-1])
        for e in demo.episodes
    ]


def record(kind, ticks, path=None, **options):
    """Answer each decision with its observation, for as many steps as there are `ticks`."""
    with demos.Recorder(kind("game", expected_agents=2, **options), path) as env:
        if kind is UnityVectorEnv:
            observations, _ = env.reset()
            for _ in range(ticks - 1):
                observations, *_ = env.step(observations / 64)
        else:
            env.async_reset()
            for _ in range(ticks):
                env.send({name: batch.observations / 64 for name, batch in env.recv().items()})
    return env


KINDS = [(UnityAsyncEnv, {}), (UnityVectorEnv, {"idle": "repeat"})]


@pytest.mark.parametrize("players", [1, 2])
@pytest.mark.parametrize(("kind", "options"), KINDS)
def test_agents_that_take_turns(scripted, tmp_path, kind, options, players):
    scripted(TURNS)
    recorder = record(kind, 5, tmp_path / "a.demo", num_processes=players, **options)
    assert sorted(told(recorder.demo)) == sorted(TURNS_EPISODES * players)
    assert recorder.demo.episodes[0].group_rewards.tolist() == [0.5, 0]
    assert_equal(demos.read(tmp_path / "a.demo"), recorder.demo)


@pytest.mark.parametrize(("kind", "options"), KINDS)
def test_a_restart_invents_no_step(scripted, kind, options):
    scripted([[asks(1, 1), asks(2, 11)], [asks(1, 2, 1), asks(2, 12, 2)], ConnectionError()])
    episodes = [([1, 2], [1], "unfinished"), ([11, 12], [2], "unfinished")]
    assert told(record(kind, 4, max_restarts=1, **options).demo) == episodes * 2


def test_the_step_that_next_step_mode_ignores_is_left_out(scripted):
    both = [[asks(1, n), asks(2, 10 + n)] for n in range(1, 6)]
    scripted([both[0], [ends(1, 9, reward=1), *both[1]], *both[2:]])
    assert sorted(told(record(UnityVectorEnv, 4, autoreset_mode="NextStep").demo)) == [
        ([1, 9], [1], "terminated"),
        ([3, 4], [0], "unfinished"),
        ([11, 12, 13, 14], [0, 0, 0], "unfinished"),
    ]


def test_a_reset_cuts_episodes_and_a_refused_action_is_not_kept(scripted):
    scripted([[asks(1, n), asks(2, 10 + n)] for n in range(1, 6)])
    with demos.Recorder(UnityVectorEnv("game", expected_agents=2)) as env:
        for _ in range(2):
            observations, _ = env.reset()
            with pytest.raises(ValueError, match="shape"):
                env.step(np.zeros(7))
            env.step(observations / 64)
        with pytest.raises(TypeError, match="ClipReward outside"):
            demos.Recorder(gymnasium.wrappers.vector.ClipReward(env.env, 0, 1))
    assert [seen for seen, *_ in told(env.demo)] == [[1, 2], [11, 12], [3, 4], [13, 14]]


@pytest.mark.parametrize(("kind", "options"), KINDS)
def test_each_behavior_gets_a_file_beside_the_path(scripted, tmp_path, kind, options):
    keys = ["../Up?team=0", "../up?team=1"]
    scripted([[asks(1, n, key=keys[0]), asks(2, 10 + n, key=keys[1])] for n in (1, 2)])
    recorder = record(kind, 2, tmp_path / "a.demo", **options)
    files = {file.name: demos.read(file) for file in tmp_path.iterdir()}
    assert {name: (demo.behavior_name, told(demo)[0][0]) for name, demo in files.items()} == {
        "a-_._Up.demo": (keys[0], [1, 2]),
        "a-_._up_.demo": (keys[1], [11, 12]),
    }
    with pytest.raises(ValueError, match="one behavior"):
        _ = recorder.demo


@pytest.mark.parametrize(("flags", "count"), [(("--episodes", 2), 2), (("--max-ticks", 5), 3)])
def test_run_records_the_scored_episodes_or_all_if_it_stops_early(scripted, tmp_path, flags, count):
    script = scripted(TURNS)
    code, data = reported("run", "scene", *flags, "--record", path := tmp_path / "a b.demo")
    assert (code, data["recorded"]) == (0, [str(path)])
    assert told(demo := demos.read(path), echoes=False) == TURNS_EPISODES[:count]
    sent = script.sent()
    assert demo.episodes[1].actions.tolist() == [sent[0][1], sent[2][0], sent[3][1]]


def test_run_refuses_a_missing_folder_before_play(scripted, tmp_path):
    script = scripted(TURNS)
    result = invoke("run", "scene", "--record", tmp_path / "no" / "a.demo")
    assert result.exit_code
    assert "no folder" in result.stderr
    assert not any(script.sent())
