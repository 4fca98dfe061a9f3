"""What only some generations have, on each generation that has it."""

import uuid

import numpy as np
import pytest
from gymnasium import spaces

from tests.end_to_end.old_protocols.episodes import generations, opened
from tests.players.old import GENERATIONS, in_thread
from tests.players.old.channels import ECHO_TYPE, ECHO_UUID
from unity_gym import Simulation, UnityEnv, UnityParallelEnv, UnityVectorEnv
from unity_gym.errors import SceneError
from unity_gym.side_channels import RawBytesChannel

PUSH = [0.5, -0.25]


@generations(last=13)
def test_agents_that_do_not_reset_end_once_with_their_true_observation(generation):
    with opened(UnityParallelEnv, generation, "once", reset_on_done=False) as env:
        for _ in range(2):
            env.reset()
            seen = []
            for _ in range(4):
                observations, rewards, ended, *_ = env.step(dict.fromkeys(env.agents, PUSH))
                seen.append({a: (observations[a][1], rewards[a], ended[a]) for a in rewards})
            assert seen == [
                {"Walker_0": (1, 1.5, False), "Walker_1": (1, 1.5, False)},
                {"Walker_0": (2, 2.5, True), "Walker_1": (2, 2.5, False)},
                {"Walker_1": (3, 3.5, False)},
                {"Walker_1": (4, 4.5, True)},
            ]


@generations(last=9)
def test_the_scenes_end_is_an_ending_and_play_goes_on(generation):
    with opened(Simulation, generation, "timed") as simulation:
        ticks = [simulation.step({"Walker": {"continuous": [PUSH]}}) for _ in range(6)]
    assert [tick.scene_done for tick in ticks] == [False, False, True] * 2
    for tick in ticks[2::3]:
        records = tick.records["Walker"]
        assert records.done.tolist() == [True, False]
        assert records.truncated.tolist() == [generation.number >= 3, False]
        assert records.rewards.tolist() == [3.5, 0]
        assert records.observations[0][:, 1].tolist() == [2, 0]


@generations(last=4)
def test_a_discrete_state_is_discrete(generation):
    with opened(UnityEnv, generation, "states") as env:
        assert env.observation_space == spaces.Discrete(5)
        assert [env.reset()[0], *(env.step(1)[0] for _ in range(3))] == [0, 1, 2, 3]


@generations(first=5)
def test_each_branch_has_its_choice_and_its_mask(generation):
    with opened(UnityEnv, generation, "branches") as env:
        assert env.action_space == spaces.MultiDiscrete([2, 3])
        env.reset()
        assert env.step([1, 2])[0].tolist() == [1, 2]
        assert env.action_masks().tolist() == [True, False, True, True, False]


@generations(last=11)
def test_text_memories_and_values_go_there_and_back(generation):
    has_text, has_value = generation.number >= 3, generation.number not in (3, 4)
    answer = {"continuous": [PUSH, PUSH[::-1]], "memories": [[1, 2], [3, 4.5]]}
    answer |= {"text": ['say "a"', "b\n"]} if has_text else {}
    answer |= {"values": [0.5, -2]} if has_value else {}
    with opened(Simulation, generation, "contract") as simulation:
        extras = simulation.step({"Walker": answer}).records["Walker"].extras
    assert extras["memories"].tolist() == answer["memories"]
    if generation.number >= 2:
        assert extras["previous_actions"].tolist() == answer["continuous"]
    if has_text:
        assert extras["previous_text"].tolist() == answer["text"]
        values = answer.get("values", [0, 0])
        assert extras["text"].tolist() == [f"step 1, value {value}" for value in values]


@generations(last=10)
@pytest.mark.parametrize(("time_scale", "training"), [(20, True), (1, False)])
def test_every_reset_picks_the_preset(generation, time_scale, training):
    notes = []
    with opened(Simulation, generation, "walkers", notes, time_scale=time_scale) as simulation:
        simulation.step()
        simulation.reset()
    assert [note["training"] for note in notes if note["event"] == "reset"] == [training] * 2


@generations(13, 16)
def test_side_channels_use_the_generations_framing(generation):
    echo = RawBytesChannel(uuid.UUID(int=ECHO_TYPE) if generation.number < 15 else ECHO_UUID)
    notes = []
    with opened(Simulation, generation, "walkers", notes, side_channels=[echo], time_scale=7) as s:
        echo.send_raw_data(b"abc")
        echo.send_raw_data(b"")
        s.step()
    assert echo.get_and_clear_received_messages() == [b"cba", b""]
    assert notes[0] == {"event": "engine", "settings": [84, 84, 5, 7.0, -1]}
    assert [note["event"] for note in notes] == ["engine", "reset", "quit"]


def test_statistics_arrive_from_0_16():
    with opened(UnityEnv, GENERATIONS["0.16.0"], "balance", seed=0) as env:
        env.reset()
        while not (step := env.step([1, 1]))[2]:
            pass
        distance = np.hypot(*step[0][2:4])
        assert env.pop_stats() == {"Balance/FinalDistance": [pytest.approx(distance)]}


@generations(3, 16)
def test_gridworld_looks_as_it_does_on_the_built_in_player(generation, first_grid):
    with (
        in_thread(generation.version, "gridworld", seed=5) as (port, _),
        UnityEnv(
            None, port=port, timeout=20, **({"seed": 5} if generation.number > 3 else {})
        ) as env,
    ):
        picture, _ = env.reset()
    error = np.abs(picture.astype(int) - first_grid).mean()
    assert error < 8 if generation.image_format == "JPEG" else error == 0


@pytest.fixture(scope="module")
def first_grid():
    with UnityEnv("builtin:gridworld", seed=5) as env:
        return env.reset()[0]


@generations(last=3)
def test_a_crowds_actions_arrive_whole_or_are_refused(generation):
    """These are more than the 12000 bytes that Unity takes in one read."""
    actions = np.random.default_rng(0).uniform(-1, 1, (800, 2)).astype(np.float32)
    with (
        in_thread(generation.version, "walkers", areas=800) as (port, notes),
        UnityVectorEnv(None, port=port, timeout=20, expected_agents=800) as env,
    ):
        env.reset()
        if generation.frames_actions:
            assert env.step(actions)[0][:, 2:4].tolist() == actions.tolist()
        else:
            with pytest.raises(SceneError, match="12,000"):
                env.step(actions)
    assert notes[-1]["event"] == "quit"  # between turns, where a closed socket is as good as QUIT
