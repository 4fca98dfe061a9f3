"""A recorded demo gives back exactly what the env gave and got."""

from collections import defaultdict

import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence

from tests.cli.commands import reported
from unity_gym import UnityAsyncEnv, UnityVectorEnv, demos
from unity_gym._envs.base_env import random_chooser, row_of
from unity_gym._envs.interface import EnvInterface

VECTOR = "VectorSensor_size5"  # the agent's number, its episode, its actions so far, and their sum


def frozen(value):
    if isinstance(value, dict):
        return tuple((key, frozen(part)) for key, part in value.items())
    array = np.asarray(value)
    return array.dtype.str, array.shape, array.tobytes()


def episodes_of(steps):
    """Return the transitions as a sorted list of episodes, each a list of comparable steps."""
    names = "observations", "action_masks", "actions", "next_observations", "rewards", "terminated"
    episodes = []
    for row in range(len(steps)):
        if steps.episode_starts[row]:
            episodes.append([])
        episodes[-1].append([frozen(row_of(getattr(steps, name), row)) for name in names])
    return sorted(episodes)


@pytest.mark.parametrize(("flatten", "version"), [(False, "4.0.0"), (True, "2.0.1")])
def test_cameras_and_hybrid_actions_in_a_vector_env(real_player, tmp_path, flatten, version):
    options = {"flatten_observations": flatten, "flatten_branches": flatten, "graphics": False}
    env = UnityVectorEnv(real_player("visual_hybrid", version), 2, **options)
    choose, playing, episodes = random_chooser(0), defaultdict(list), []
    with demos.Recorder(env, tmp_path / "a.demo") as recorder:
        seen, _ = recorder.reset()
        for _ in range(13):
            masks, actions = env.action_masks(), EnvInterface(env).choose_actions(choose)
            following, rewards, terminated, truncated, info = recorder.step(actions)
            for row, is_over in enumerate(terminated | truncated):
                after = info["final_obs"][row] if is_over else row_of(following, row)
                before = [row_of(batch, row) for batch in (seen, masks, actions)]
                playing[row].append([*map(frozen, [*before, after, rewards[row], terminated[row]])])
                if is_over:
                    episodes.append(playing.pop(row))
            seen = following
    assert len(episodes) >= 12
    steps = demos.transitions(tmp_path / "a.demo", env)
    assert episodes_of(steps) == sorted([*episodes, *playing.values()])


@pytest.mark.parametrize(
    "scene", ["visual_hybrid", "turn_based", "random_deaths", "behavior_switch"]
)
def test_agents_that_come_and_go_in_an_async_env(real_player, tmp_path, scene):
    env = UnityAsyncEnv(real_player(scene), 2, min_players=1, graphics=False)
    choose, asked, playing, episodes = random_chooser(0), {}, {}, defaultdict(list)

    def complete(batch, terminated):
        for row, slot in enumerate(batch.slots.tolist()):
            if slot in asked:
                outcome = row_of(batch.observations, row), batch.rewards[row], terminated[row]
                playing[slot].append([*asked.pop(slot), *map(frozen, outcome)])

    with demos.Recorder(env, tmp_path / "a.demo") as recorder:
        for _ in range(2):
            recorder.async_reset()
            asked.clear()
            for _ in range(40):
                batches = recorder.recv()
                for batch in batches.values():
                    complete(batch.ended, batch.ended.terminated)
                actions = EnvInterface(env).choose_actions(choose)
                for name, batch in batches.items():
                    complete(batch, np.zeros(len(batch), bool))
                    for row, slot in enumerate(batch.slots.tolist()):
                        if batch.episode_starts[row]:
                            episodes[name].append([])
                            playing[slot] = episodes[name][-1]
                        parts = batch.observations, batch.masks, actions[name]
                        asked[slot] = [frozen(row_of(part, row)) for part in parts]
                recorder.send(actions)
    assert len(episodes) == len([*tmp_path.iterdir()]) > 0
    for name, own in episodes.items():
        file = tmp_path / (f"a-{name}.demo" if len(episodes) > 1 else "a.demo")
        assert episodes_of(demos.transitions(file, env, name)) == sorted(filter(None, own))


def test_run_records_the_actions_that_the_game_received(real_player, tmp_path):
    flags = "--no-graphics", "--episodes", 6, "--seed", 0, "--record", tmp_path / "a.demo"
    assert reported("run", real_player("visual_hybrid"), *flags)[0] == 0
    episodes = demos.read(tmp_path / "a.demo").episodes
    assert sorted(episode.terminated for episode in episodes) == [False] * 3 + [True] * 3
    for episode in episodes:
        numbers, _, steps, sums, _ = episode.observations[VECTOR].T
        assert len(set(numbers)) == 1
        assert data_equivalence(steps, np.arange(len(episode) + 1, dtype=np.float32))
        sent = sum(part.sum(axis=1) for part in episode.actions.values())
        np.testing.assert_allclose(sums[1:], np.cumsum(sent), atol=1e-5)
