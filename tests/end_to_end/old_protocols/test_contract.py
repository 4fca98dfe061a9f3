"""One scene gives the same values on every generation. `tests/players/old` lists them."""

import warnings
from contextlib import nullcontext

import numpy as np
import pytest
from gymnasium import spaces
from numpy.testing import assert_allclose, assert_array_equal

from tests.end_to_end.old_protocols.episodes import generations, opened, survivors
from tests.players.old import CURRENT, executable, journal
from unity_gym import (
    Simulation,
    UnityAECEnv,
    UnityAsyncEnv,
    UnityEnv,
    UnityParallelEnv,
    UnityVectorEnv,
)
from unity_gym.errors import UnityWarning

pytestmark = pytest.mark.filterwarnings("ignore::unity_gym.errors.UnityWarning")

PUSHES = np.array([[0.5, -0.25], [-0.75, 1.0]], np.float32)  # an action for each walker
LENGTHS = 3, 4


def walker_sees(generation, index, t, gain=1):
    """Return a walker's vector, after t of its pushes, with the luck as 0."""

    def frame(t):
        return [index, t, *(PUSHES[index] if t else (0, 0)), gain, 0] if t >= 0 else [0] * 6

    return frame(t - 1) + frame(t) if generation.stacking else frame(t)


def luckless(vectors):
    vectors = np.array(vectors)
    vectors[..., 5::6] = 0
    return vectors.tolist()


def final_t(generation, length):
    """Before 0.16.0 the final vector is never sent, and the last one that was stands in."""
    return length if generation.number >= 16 else length - 1


def ending(generation, index):
    """Return a walker's (terminated, truncated). API-1 and API-2 cannot tell of a step limit."""
    truncated = index == 1 and generation.number >= 3
    return not truncated, truncated


def assert_chooser_sees(generation, observation, t, choice, pictured_t=None):
    parts = list(observation.values())
    colour, gray, vector = parts if generation.number >= 12 else parts[1:] + parts[:1]
    assert vector.tolist() == [t, choice]
    blue = 30 * (t if pictured_t is None else pictured_t)
    pixels = np.array([[(10 * r, 8 * c, blue) for c in range(24)] for r in range(16)])
    means = pixels if generation is CURRENT else np.rint(pixels.mean(axis=2, keepdims=True))
    for got, expected in (colour, pixels), (gray, means):
        assert (got.dtype, got.shape) == (np.uint8, expected.shape)
        assert_allclose(got.astype(int), expected, atol=14 if generation.number == 4 else 0)  # JPEG


@generations()
def test_ticks_hold_an_ending_and_then_a_fresh_decision(generation):
    with opened(Simulation, generation, "contract") as simulation:
        assert simulation.protocol_version == generation.version
        listed = {"gain": 1.0} if generation.number <= 12 else None
        assert simulation.default_parameters == listed
        key = "Walker?team=0" if generation.number >= 13 else "Walker"
        first = simulation.reset().records[key]
        assert luckless(first.observations[0]) == [walker_sees(generation, i, 0) for i in (0, 1)]
        for _ in range(3):
            tick = simulation.step({key: {"continuous": PUSHES}})

    records = tick.records[key]
    assert records.done.tolist() == [True, False, False]
    assert not records.truncated.any()
    assert records.rewards.tolist() == [3.5, 0, 2.25]
    assert luckless(records.observations[0]) == [
        walker_sees(generation, 0, final_t(generation, 3)),
        walker_sees(generation, 0, 0),
        walker_sees(generation, 1, 3),
    ]
    assert records.ids[[0, 2]].tolist() == first.ids.tolist()
    assert (records.ids[1] != records.ids[0]) == (generation.number in (14, 15))
    reports = {
        name: (report.observations[0].tolist(), report.rewards.tolist())
        for name, report in tick.reports.items()
    }
    assert reports == ({"Watcher": ([[3]], [0.25])} if 2 <= generation.number <= 10 else {})
    assert len(tick.records) == 2


@generations()
def test_vector_rows_keep_their_agents_over_many_episodes(generation):
    with opened(UnityVectorEnv, generation, "contract", behavior="Walker") as env:
        assert env.single_action_space == spaces.Box(-1, 1, (2,), np.float32)
        observations, _ = env.reset()
        assert luckless(observations) == [walker_sees(generation, i, 0) for i in (0, 1)]
        for step in range(13):  # both walkers end in the twelfth
            observations, rewards, terminated, truncated, info = env.step(PUSHES)
            for index, length in enumerate(LENGTHS):
                t = step % length + 1
                assert rewards[index] == t + PUSHES[index, 0]
                assert luckless(observations[index]) == walker_sees(generation, index, t % length)
                flags = ending(generation, index) if t == length else (False, False)
                assert (terminated[index], truncated[index]) == flags
                if t == length:
                    final = walker_sees(generation, index, final_t(generation, length))
                    assert luckless(info["final_obs"][index]) == final


@generations()
def test_async_batches_hold_every_decision_and_end_of_both_behaviors(generation):
    with opened(UnityAsyncEnv, generation, "contract") as env:
        env.async_reset()
        for step in range(13):  # both walkers end in the twelfth
            batches = env.recv()
            assert batches.keys() == {"Walker", "Chooser"}
            walkers, ended = batches["Walker"], batches["Walker"].ended
            ts = [step % length for length in LENGTHS]
            sights = [walker_sees(generation, i, t) for i, t in enumerate(ts)]
            assert luckless(walkers.observations) == sights
            assert walkers.slots.tolist() == [0, 1]
            assert walkers.episode_starts.tolist() == [t == 0 for t in ts]
            assert walkers.rewards.tolist() == [t and t + PUSHES[i, 0] for i, t in enumerate(ts)]
            assert ended.slots.tolist() == [i for i, t in enumerate(ts) if step and not t]
            for row, index in enumerate(ended.slots):
                final = walker_sees(generation, index, final_t(generation, LENGTHS[index]))
                assert luckless(ended.observations[row]) == final
                assert ended.rewards[row] == LENGTHS[index] + PUSHES[index, 0]
                assert (ended.terminated[row], ended.truncated[row]) == ending(generation, index)

            chooser, t = batches["Chooser"], step % 5
            observation = {key: rows[0] for key, rows in chooser.observations.items()}
            assert_chooser_sees(generation, observation, t, 2 if t else 0)
            allowed = [c != t % 3 or generation.number < 5 for c in range(3)]
            assert chooser.masks.tolist() == [allowed]
            assert chooser.rewards.tolist() == [2.5 if t else 0]
            assert chooser.ended.rewards.tolist() == ([2.5] if step and not t else [])
            env.send({"Walker": PUSHES, "Chooser": [2]})


@generations()
def test_an_async_reset_with_a_tick_in_flight_leaves_nothing_over(generation):
    with opened(UnityAsyncEnv, generation, "contract", behavior="Walker") as env:
        for steps in 1, 2, 3, 4, 1:
            env.async_reset()
            for step in range(steps):
                walkers = env.recv()["Walker"]
                if step < 2:
                    newest = [walker_sees(generation, i, step)[-6:] for i in (0, 1)]
                    assert luckless(walkers.observations[:, -6:]) == newest
                    assert walkers.rewards.tolist() == ([1.5, 0.25] if step else [0, 0])
                    assert walkers.episode_starts.tolist() == [not step] * 2
                    assert not len(walkers.ended)
                env.send({"Walker": PUSHES})


@generations()
def test_one_agent_sees_pixels_and_masks_and_its_choices_arrive(generation):
    with opened(UnityEnv, generation, "contract", behavior="Chooser") as env:
        assert env.action_space == spaces.Discrete(3)
        for _ in range(2):
            observation, info = env.reset()
            choice = 0
            for t, next_choice in enumerate([2, 0, 1, 2, 2]):
                assert observation in env.observation_space
                assert_chooser_sees(generation, observation, t, choice)
                allowed = [c != t % 3 or generation.number < 5 for c in range(3)]
                assert_array_equal(info["action_mask"], allowed)
                choice = next_choice
                observation, reward, terminated, truncated, info = env.step(choice)
                assert (reward, terminated, truncated) == (choice + 0.5, t == 4, False)
            # API-14 and 0.15.0 send a fresh picture beside the old vector.
            pictured_t = 5 if generation.number >= 14 else 4
            assert_chooser_sees(generation, observation, final_t(generation, 5), 2, pictured_t)


@generations()
def test_parallel_agents_play_one_episode_each(generation):
    lengths = {"Walker_0": 3, "Walker_1": 4, "Chooser_2": 5}
    actions = {"Walker_0": PUSHES[0], "Walker_1": PUSHES[1], "Chooser_2": 1}
    with opened(UnityParallelEnv, generation, "contract") as env:
        for _ in range(2):
            env.reset()
            assert set(env.agents) == set(lengths)
            earned, endings = {name: [] for name in lengths}, {}
            for _ in range(5):
                _, rewards, terminated, truncated, _ = env.step({a: actions[a] for a in env.agents})
                for name, reward in rewards.items():
                    earned[name].append(reward)
                    endings[name] = terminated[name], truncated[name]
            assert not env.agents
            assert earned == {
                "Walker_0": [1.5, 2.5, 3.5],
                "Walker_1": [0.25, 1.25, 2.25, 3.25],
                "Chooser_2": [1.5] * 5,
            }
            assert endings == {
                "Walker_0": (True, False),
                "Walker_1": ending(generation, 1),
                "Chooser_2": (True, False),
            }


@generations()
def test_turns_add_up_to_each_agents_return(generation):
    with opened(UnityAECEnv, generation, "contract", behavior="Walker") as env:
        env.reset()
        returns = dict.fromkeys(env.agents, 0.0)
        for name in env.agent_iter(20):
            _, reward, terminated, truncated, _ = env.last()
            returns[name] += reward
            env.step(None if terminated or truncated else PUSHES[int(name[-1])])
        assert not env.agents
    assert returns == {"Walker_0": 7.5, "Walker_1": 7.0}


@generations()
def test_a_reset_at_any_point_leaves_nothing_over(generation):
    """Up to API-10 a RESET lets the old actions run once more, which can end an episode."""
    with opened(UnityVectorEnv, generation, "contract", behavior="Walker") as env:
        for steps in 1, 2, 3, 4, 1:
            observations, _ = env.reset()
            newest = [walker_sees(generation, i, 0)[-6:] for i in (0, 1)]
            assert luckless(observations[:, -6:]) == newest
            _, rewards, terminated, truncated, _ = env.step(PUSHES)
            assert rewards.tolist() == [1.5, 0.25]
            assert not (terminated | truncated).any()
            for _ in range(steps - 1):
                env.step(PUSHES)


@generations()
def test_parameters_reach_the_first_episode_and_stay_until_changed(generation):
    with opened(UnityEnv, generation, "walkers", parameters={"gain": 2.5}) as env:
        for options, gain in (None, 2.5), ({"parameters": {"gain": -4}}, -4), (None, -4):
            observation, _ = env.reset(options=options)
            assert observation[4] == gain
            assert env.step(PUSHES[0])[1] == gain + 0.5


@generations()
def test_a_curriculum_reaches_the_next_episode(generation):
    with opened(UnityEnv, generation, "walkers") as env:
        env.reset()
        with pytest.warns(UnityWarning) if generation.number <= 12 else nullcontext():
            env.set_parameters({"gain": 3})
        assert [env.step(PUSHES[0])[1] for _ in range(3)] == [1.5, 2.5, 3.5]
        env.reset()
        assert [env.step(PUSHES[0])[1] for _ in range(3)] == [3.5, 6.5, 9.5]


@generations()
def test_an_ending_between_decisions_has_all_that_was_earned(generation):
    """From API-3 to API-13 the agent acts on until its next decision."""
    last = 0.75 if 3 <= generation.number <= 13 else 0.25
    with opened(UnityEnv, generation, "slow") as env:
        for _ in range(2):
            assert env.reset()[0].tolist() == [0]
            steps = [env.step([0.0]) for _ in range(2)]
            assert [(step[0].tolist(), *step[1:3]) for step in steps] == [
                ([3], 0.75, False),
                ([final_t(generation, 4)], last, True),
            ]


@generations(last=16)
def test_a_launched_player_takes_the_seed_and_quits_when_told(generation, tmp_path):
    build = executable(tmp_path, generation.version, "walkers")
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always", UnityWarning)
        with UnityEnv(build, seed=41) as env:
            observation, _ = env.reset(seed=41)
    seeded = generation.number >= 3
    assert observation[5] == np.random.default_rng(41 if seeded else 0).integers(1000)
    assert ["seed" in str(warning.message) for warning in warned] == ([] if seeded else [True])
    assert journal(build)[-1] == {
        "event": "quit",
        "reason": "QUIT" if generation.number <= 3 else "status 400",
    }
    assert not survivors(build)
