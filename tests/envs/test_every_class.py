"""For every class: misuse is a clear error, advice works, and arrays are the caller's own."""

import itertools
import logging
from contextlib import suppress
from functools import partial

import numpy as np
import pytest

import unity_gym
from tests.scripted import KEY, Tick, asks, ends
from unity_gym import (
    Simulation,
    UnityAECEnv,
    UnityAsyncEnv,
    UnityEnv,
    UnityGroupEnv,
    UnityParallelEnv,
    UnityVectorEnv,
)
from unity_gym._envs.interface import EnvInterface
from unity_gym.errors import PlayerTimeoutError, SceneError
from unity_gym.side_channels import OutgoingMessage, StatsSideChannel

SHARED = {"set_parameters": [{"a": 1}], "pop_stats": [], "__repr__": []}
NAMED = {"describe": ["Agent_0"], "observation_space": ["Agent_0"], "render": []}
CALLS = {  # each class's methods with their arguments; the first two need an open player
    UnityEnv: {"reset": [], "step": [[0]], "action_masks": [], "render": []},
    UnityVectorEnv: {"reset": [], "step": [[[0]]], "step_async": [[[0]]], "step_wait": []}
    | {"action_masks": [], "describe": [0], "render": []},
    UnityGroupEnv: {"reset": [], "step": [[[[0]]]], "step_async": [[[[0]]]], "step_wait": []}
    | {"action_masks": [], "describe": [0], "render": []},
    UnityParallelEnv: {"reset": [], "step": [{"Agent_0": [0]}], **NAMED},
    UnityAECEnv: {"reset": [], "step": [[0]], "last": [], "observe": ["Agent_0"], **NAMED},
    UnityAsyncEnv: {"async_reset": [], "recv": [], "send": [{"Agent": [[0]]}]},
    Simulation: {"reset": [], "step": []},
}
each_class = pytest.mark.parametrize("kind", CALLS, ids=lambda kind: kind.__name__)


@pytest.mark.slow
@each_class
def test_any_order_of_calls_works_or_is_a_value_error(scripted, kind):
    script = scripted(itertools.repeat([asks(0)]))
    calls = CALLS[kind] | SHARED | {"close": []}
    for names in itertools.product(calls, repeat=2):
        with kind("scene") as env:
            for name in (*names, *calls):
                with suppress(ValueError):
                    getattr(env, name)(*calls[name])
            launches = len(script.players)
            for name in list(calls)[:2]:
                with pytest.raises(ValueError, match="is closed"):
                    getattr(env, name)(*calls[name])
            assert len(script.players) == launches
    assert all(player.closed for player in script.players)


@pytest.mark.parametrize("kind", [kind for kind in CALLS if kind is not Simulation])
def test_any_call_from_inside_a_step_works_or_is_a_value_error_and_sends_nothing(scripted, kind):
    def policy(batch):
        for name, arguments in (CALLS[kind] | SHARED).items() if env else ():
            with suppress(ValueError):
                getattr(env, name)(*arguments)
        return [[7]]

    both, env = [asks(0), asks(1, key="Rival")], None
    script = scripted(itertools.cycle([both, both[1:]]))
    env = kind("scene", behavior="Agent", policies={"Rival": policy}, expected_agents=1)
    for name in list(CALLS[kind])[: 3 if kind is UnityAsyncEnv else 2]:
        getattr(env, name)(*CALLS[kind][name])
    if kind is UnityAsyncEnv:
        env.recv()
    assert [reply.actions for reply in script.replies] == [
        {KEY: [[0]], "Rival": [[7]]},
        {"Rival": [[7]]},
    ]


@pytest.mark.parametrize(
    ("kind", "option"),
    [
        (UnityParallelEnv, {"num_processes": 2}),
        (UnityEnv, {"num_processes": 2}),
        (UnityVectorEnv, {"min_players": 1}),
        (UnityVectorEnv, {"max_cycles": 5}),
        (UnityAsyncEnv, {"idle": "repeat"}),
        (UnityAECEnv, {"autoreset_mode": "NextStep"}),
        (Simulation, {"max_restarts": 1}),
    ],
)
def test_another_classs_option_names_classes_that_take_it(scripted, kind, option):
    scripted(itertools.repeat([asks(0)]))
    with pytest.raises(TypeError, match="take it") as caught:
        kind("scene", **option)
    assert advised_classes(caught.value)
    for advised in advised_classes(caught.value):
        advised("scene", **option).close()


def test_an_option_that_is_like_no_other_gets_the_list(scripted):
    with pytest.raises(TypeError, match=r"The options are .*num_areas.*timeout"):
        UnityEnv("scene", worker_id=1)


def advised_classes(error):
    words = str(error).replace("unity_gym.", " ").replace("(", " ").replace(",", " ").split()
    return [kind for kind in CALLS if kind.__name__ in {word.strip(".") for word in words[1:]}]


def play(kind, steps=3, **options):
    with kind("scene", **options) as env:
        if kind is UnityAsyncEnv:
            env.async_reset()
        else:
            env.reset()
        for _ in range(steps):
            if kind is UnityAsyncEnv:
                env.recv()
            getattr(env, "send" if kind is UnityAsyncEnv else "step")(
                EnvInterface(env).choose_actions(no_op)
            )


def no_op(pending):
    rows, spec = len(pending.batch.slots), pending.batch.behavior.actions
    return unity_gym.Actions(np.zeros((rows, spec.continuous), "f"), np.zeros((rows, 0), "i"))


@pytest.mark.filterwarnings("ignore:.*get the no-op")
@pytest.mark.parametrize(
    ("kind", "ticks", "options", "cures"),
    [
        (UnityEnv, [[asks(0), asks(1, key="B")]], {}, [{"behavior": "B"}]),
        (
            UnityVectorEnv,
            [[asks(0)], [asks(1, key="B")]],
            {},
            [{"idle": "repeat"}, {"behavior": "B"}],
        ),
        (UnityVectorEnv, [[asks(0), asks(1, key="Wide")]], {}, [{"behavior": "Wide"}]),
        (UnityVectorEnv, [[asks(0)]], {"expected_agents": 2}, [{"expected_agents": 1}]),
        (UnityEnv, [[asks(0)]], {"behavior": "B"}, [{"behavior": KEY}]),
    ],
)
def test_the_advice_of_a_scene_error_works(scripted, kind, ticks, options, cures):
    scripted(lambda: (tick for tick in itertools.cycle(ticks)), by_key={"Wide": {"continuous": 2}})
    with pytest.raises(SceneError) as caught:
        play(kind, **options)
    for advised in advised_classes(caught.value):
        play(advised)
    for cure in cures:
        assert all(name in str(caught.value) for name in cure)
        play(kind, **cure)


def test_the_advice_for_a_game_that_does_not_restart_its_agent_works(scripted):
    def ticks():
        while True:
            yield [asks(0, 1)]
            if not (yield [ends(0)]).is_reset:
                return

    def second_episode(**options):
        with UnityEnv("scene", timeout=0.05, **options) as env:
            env.reset()
            env.step([0])
            return env.reset()[0]

    scripted(ticks)
    with pytest.raises(PlayerTimeoutError, match='scene_reset="always"'):
        second_episode()
    assert second_episode(scene_reset="always") == [1]


@pytest.mark.parametrize("kind", [kind for kind in CALLS if kind is not Simulation])
def test_what_the_caller_does_to_its_arrays_changes_nothing(scripted, kind):
    def note(pending):
        seen.append((pending.batch.observations[0].item(), pending.batch.masks.tolist()))
        return unity_gym.Actions(np.zeros((1, 1), "f"), np.ones((1, 1), "i"))

    def spoil(result):
        if isinstance(result, np.ndarray) and result.dtype != object:
            result.fill(1)
        elif isinstance(result, dict | tuple | unity_gym.AgentBatch):
            parts = getattr(result, "__dict__", result)
            for name in parts if isinstance(parts, dict) else range(len(parts)):
                spoil(None if str(name).startswith("_") else parts[name])

    seen = []
    scripted(([asks(0, count, forbidden=(1, 0))] for count in (5, 6, 7)), branches=(2,))
    env = kind("scene", expected_agents=1)
    is_async = kind is UnityAsyncEnv
    result = (env.async_reset if is_async else env.reset)()
    for _ in range(2):
        spoil(env.recv() if is_async else env.last() if kind is UnityAECEnv else result)
        result = (env.send if is_async else env.step)(EnvInterface(env).choose_actions(note))
    assert seen == [(5, [[False, True]]), (6, [[False, True]])]


def test_a_simulation_does_not_read_the_tick_that_it_handed_out(scripted):
    script = scripted([[ends(0), asks(1, forbidden=(1, 0))]] * 2, continuous=0, branches=(2,))
    simulation = Simulation("scene")
    records = simulation.reset().records[KEY]
    records.done[:], records.masks[:] = False, True
    simulation.step()
    assert script.sent() == [[[1]]]


@pytest.mark.parametrize("seed", [None, 1])
@pytest.mark.parametrize("scene_reset", ["when_needed", "relaunch"])
def test_no_statistic_is_from_before_the_first_reset(scripted, scene_reset, seed):
    def ticks():
        for _ in itertools.count():
            message = OutgoingMessage()
            message.write_string("tick")
            message.write_float32(count := next(counts))
            message.write_int32(0)
            yield Tick([asks(0, count)], [(channel.channel_id, bytes(message.buffer))])

    counts, channel = itertools.count(), StatsSideChannel()
    scripted(ticks)
    with UnityVectorEnv("scene", scene_reset=scene_reset, side_channels=channel) as env:
        first = env.reset(seed=seed)[0].item()
        env.step([[0]])
        assert first >= 2
        assert env.pop_stats() == {"tick": [first, first + 1]}
        if seed is None:  # a channel of one's own hears all that the constructor has shown
            assert [value for value, _ in channel.stats["tick"]] == [first, first + 1]


@pytest.mark.filterwarnings("ignore:.*being restarted")
def test_launches_resets_discovery_and_restarts_are_logged(scripted, caplog):
    lives = [[[asks(0)], ConnectionError()], [[asks(0)]]]
    scripted(lambda: (tick for tick in lives.pop(0)))
    with caplog.at_level(logging.INFO, "unity_gym"):
        play(partial(UnityEnv, max_restarts=1), steps=1)
    topics = [record.getMessage().split()[2].strip(",") for record in caplog.records]
    assert topics == ["launching", "found", "reset", "restart", "launching", "found"]
