"""Every env class on Unity's own API-3 communicator."""

import numpy as np
import pytest
from gymnasium.spaces import Discrete

from tests.end_to_end.api3.rules import SCENES, Counter, Outcome, assert_sees
from unity_gym import UnityAECEnv, UnityAsyncEnv, UnityEnv, UnityParallelEnv, UnityVectorEnv
from unity_gym.errors import SceneError

pytestmark = pytest.mark.filterwarnings("ignore:.*no-op")

BRAINS = [
    ("counter", "CounterBrain"),
    ("crowd", "WalkerBrain"),
    ("crowd", "FlyerBrain"),
    ("camera", "CameraBrain"),
    ("wide", "WideBrain"),
]
OPTIONS = {"seed": 7, "graphics": False}
GUESTS_LEAVE = {"reset_on_done": {"GuestBrain": False}}


def row_of(batch, row):
    return {key: own[row] for key, own in batch.items()} if isinstance(batch, dict) else batch[row]


def outcome_of(reward, terminated, truncated):
    assert not (terminated and truncated)
    return Outcome(reward, terminated or truncated, truncated)


def agents_of(scene, brain):
    return [agent for agent in SCENES[scene]() if agent.brain == brain]


def named(agents):
    return {f"{agent.brain}_{slot}": agent for slot, agent in enumerate(agents)}


def test_the_single_env(legacy_player):
    agent, random, endings = Counter(), np.random.default_rng(0), set()
    with UnityEnv(legacy_player("counter"), seed=7) as env:
        assert_sees(env.reset()[0], agent.see())
        for _ in range(120):
            action, last = agent.choose(random), agent.see()
            observation, *outcome, _ = env.step(action)

            expected = agent.act(action)
            assert outcome_of(*outcome) == expected
            if expected.done:
                endings.add(expected.truncated)
                assert_sees(observation, last)
                observation, _ = env.reset()
            assert_sees(observation, agent.see())
    assert endings == {False, True}


def test_what_the_repeated_action_earns_before_a_reset_never_surfaces(legacy_player):
    with UnityEnv(legacy_player("counter"), seed=7) as env:
        env.reset()
        env.step(np.float32([3, 0]))

        assert env.reset()[0].tolist() == [0, 0, 0, 0, 5, 140]
        observation, *outcome, _ = env.step(np.float32([1, 0.5]))
        assert (observation.tolist(), outcome) == ([1, 1, 1, 0.5, 5, 140], [1, False, False])
        assert env.reset(options={"parameters": {"goal": 8}})[0].tolist() == [0, 0, 0, 0, 8, 750]
        assert env.reset(seed=7)[0].tolist() == [0, 0, 0, 0, 8, 648]


@pytest.mark.parametrize("census", [False, True])
@pytest.mark.parametrize(("scene", "brain"), BRAINS)
def test_the_vector_env(legacy_player, scene, brain, census):
    agents, random = agents_of(scene, brain), np.random.default_rng(0)
    expected_agents = None if census else len(agents)
    build = legacy_player(scene)
    with UnityVectorEnv(build, behavior=brain, expected_agents=expected_agents, **OPTIONS) as env:
        observations, _ = env.reset()
        for row, agent in enumerate(agents):
            if census:
                agent.restart()  # which draws the counter's next token
            assert_sees(row_of(observations, row), agent.see())

        for _ in range(25):
            actions = np.array([agent.choose(random) for agent in agents])
            observations, *outcomes, info = env.step(actions)

            for row, agent in enumerate(agents):
                last, expected = agent.see(), agent.act(actions[row])
                assert outcome_of(*(own[row] for own in outcomes)) == expected
                assert_sees(row_of(observations, row), agent.see())
                if expected.done:
                    assert_sees(info["final_obs"][row], last)


@pytest.mark.parametrize(("scene", "brain"), BRAINS)
def test_the_sb3_env(legacy_player, scene, brain):
    pytest.importorskip("stable_baselines3")
    from unity_gym.sb3 import UnityVecEnv

    def assert_sb3_sees(observation, expected):
        # Pictures this small are floats for Stable-Baselines3.
        scaled = [own / np.float32(255) if own.dtype == np.uint8 else own for own in expected]
        assert_sees(observation, scaled)

    agents, random = agents_of(scene, brain), np.random.default_rng(0)
    options = {"behavior": brain, "expected_agents": len(agents), "flatten_observations": False}
    with UnityVecEnv(legacy_player(scene), **options, **OPTIONS) as env:
        env.reset()
        for _ in range(25):
            actions = np.array([agent.choose(random) for agent in agents])
            observations, rewards, dones, infos = env.step(actions)

            for row, (agent, info) in enumerate(zip(agents, infos, strict=True)):
                last, expected = agent.see(), agent.act(actions[row])
                assert (rewards[row], dones[row], info["TimeLimit.truncated"]) == expected
                assert_sb3_sees(row_of(observations, row), agent.see())
                if expected.done:
                    assert_sb3_sees(info["terminal_observation"], last)


@pytest.mark.parametrize("scene", SCENES)
def test_the_parallel_env(legacy_player, scene):
    live, random = named(SCENES[scene]()), np.random.default_rng(0)
    with UnityParallelEnv(legacy_player(scene), **OPTIONS) as env:
        observations, _ = env.reset()
        for name, agent in live.items():
            assert_sees(observations[name], agent.see())

        for _ in range(12):
            actions = {name: agent.choose(random) for name, agent in live.items()}
            observations, *outcomes, _ = env.step(actions)

            assert observations.keys() == actions.keys()
            for name, action in actions.items():
                last, expected = live[name].see(), live[name].act(action)
                assert outcome_of(*(own[name] for own in outcomes)) == expected
                assert_sees(observations[name], last if expected.done else live[name].see())
                if expected.done:
                    del live[name]
            assert sorted(env.agents) == sorted(live)
            if not live:
                break
    assert bool(live) == (scene == "wide")


@pytest.mark.parametrize("scene", SCENES)
def test_the_aec_env(legacy_player, scene):
    agents, random = named(SCENES[scene]()), np.random.default_rng(0)
    due = {name: (agent.see(), Outcome(0)) for name, agent in agents.items()}
    with UnityAECEnv(legacy_player(scene), **OPTIONS) as env:
        env.reset()
        for name in env.agent_iter(40):
            observation, *outcome, _ = env.last()

            (seen, expected), agent, action = due.pop(name), agents[name], None
            assert_sees(observation, seen)
            assert outcome_of(*outcome) == expected
            if not expected.done:
                action = agent.choose(random)
                following = agent.act(action)
                due[name] = (seen if following.done else agent.see(), following)
            env.step(action)
    assert bool(due) == (scene == "wide")


@pytest.mark.parametrize("scene", SCENES)
def test_the_async_env(legacy_player, scene):
    agents, random, due = SCENES[scene](), np.random.default_rng(0), {}
    with UnityAsyncEnv(legacy_player(scene), **OPTIONS) as env:
        env.async_reset()
        for _ in range(25):
            batches, actions = env.recv(), {}
            assert batches.keys() == {agent.brain for agent in agents}
            for brain, batch in batches.items():
                own = [agent for agent in agents if agent.brain == brain]
                ends = {slot: row for row, slot in enumerate(batch.ended.slots)}
                actions[brain] = np.array([agent.choose(random) for agent in own])
                for row, (agent, slot) in enumerate(zip(own, batch.slots, strict=True)):
                    last, expected = due.get(slot, (None, Outcome(0)))
                    assert batch.episode_starts[row] == (last is None or expected.done)
                    assert batch.rewards[row] == (0 if expected.done else expected.reward)
                    assert_sees(row_of(batch.observations, row), agent.see())
                    if expected.done:
                        end, ended = ends.pop(slot), batch.ended
                        outcomes = ended.rewards, ended.terminated, ended.truncated
                        assert outcome_of(*(column[end] for column in outcomes)) == expected
                        assert_sees(row_of(ended.observations, end), last)
                    due[slot] = agent.see(), agent.act(actions[brain][row])
                assert not ends
            env.send(actions)


def test_a_discrete_state_is_discrete_or_one_hot(legacy_player):
    with UnityVectorEnv(legacy_player("camera"), sensors=[0]) as env:
        assert env.single_observation_space == Discrete(5)
    with UnityVectorEnv(legacy_player("camera"), sensors=[0], flatten_observations=True) as env:
        assert env.reset()[0].tolist() == [[1, 0, 0, 0, 0], [0, 1, 0, 0, 0]]


def test_sparse_in_turns(legacy_player):
    turns, actions = [], iter([np.float32([0.5]), 0, 1, None, np.float32([2]), np.float32([0])])
    with UnityAECEnv(legacy_player("sparse"), **GUESTS_LEAVE) as env:
        env.reset()
        for name in env.agent_iter(6):
            observation, reward, terminated, _, _ = env.last()
            turns.append((name, observation.tolist(), reward, terminated))
            env.step(next(actions))

    assert turns == [
        ("SlowBrain_0", [0, 0], 0, False),
        ("GuestBrain_1", [0, 0], 0, False),
        ("GuestBrain_1", [1, 0], 1, False),
        ("GuestBrain_1", [2, 1], 1, True),
        ("SlowBrain_0", [3, 0.5], 1.5, False),
        ("SlowBrain_0", [6, 2], 6, False),
    ]


def test_sparse_in_parallel(legacy_player):
    def step(guests_action):
        actions = {"SlowBrain_0": np.float32([0.5]), "GuestBrain_1": guests_action}
        seen, rewards, ends, _, infos = env.step(actions)
        return {n: (seen[n].tolist(), rewards[n], ends[n], infos[n]["deciding"]) for n in seen}

    with UnityParallelEnv(legacy_player("sparse"), **GUESTS_LEAVE) as env:
        for _ in range(2):
            assert sorted(env.reset()[0]) == ["GuestBrain_1", "SlowBrain_0"]
            assert step(0) == {
                "SlowBrain_0": ([0, 0], 0, False, False),
                "GuestBrain_1": ([1, 0], 1, False, True),
            }
            assert step(1) == {
                "SlowBrain_0": ([3, 0.5], 1.5, False, True),
                "GuestBrain_1": ([2, 1], 1, True, False),
            }
            assert env.agents == ["SlowBrain_0"]


def test_sparse_in_batches(legacy_player):
    def rows(batch):
        return list(zip(batch.observations.tolist(), batch.rewards.tolist(), strict=True))

    with UnityAsyncEnv(legacy_player("sparse"), **GUESTS_LEAVE) as env:
        for _ in range(2):
            env.async_reset()
            shown = []
            for slows, guests in (0.5, 0), (0, 1), (0, 0), (2, 0), (0, 0):
                batches = env.recv()
                slow, guest = batches["SlowBrain"], batches["GuestBrain"]
                shown.append((rows(slow), rows(guest), rows(guest.ended)))
                env.send({"SlowBrain": [[slows]], "GuestBrain": [guests]})
            assert shown == [
                ([([0, 0], 0)], [([0, 0], 0)], []),
                ([], [([1, 0], 1)], []),
                ([], [], [([2, 1], 1)]),
                ([([3, 0.5], 1.5)], [], []),
                ([([6, 2], 6)], [], []),
            ]


def test_sparse_one_brain_at_a_time(legacy_player):
    build = legacy_player("sparse")
    with UnityEnv(build, behavior="GuestBrain", scene_reset="always", **GUESTS_LEAVE) as env:
        for _ in range(2):
            assert env.reset()[0].tolist() == [0, 0]
            steps = [env.step(action) for action in (0, 1)]
            assert [(seen.tolist(), *rest) for seen, *rest, _ in steps] == [
                ([1, 0], 1, False, False),
                ([2, 1], 1, True, False),
            ]
    with UnityVectorEnv(build, behavior="SlowBrain", **GUESTS_LEAVE) as env:
        env.reset()
        steps = [env.step(np.float32([[action]])) for action in (0.5, 2)]
        assert [(seen.tolist(), rewards.tolist()) for seen, rewards, *_ in steps] == [
            ([[3, 0.5]], [1.5]),
            ([[6, 2]], [6]),
        ]


def test_brains_with_different_spaces_are_listed(legacy_player):
    with pytest.raises(SceneError, match=r"(?s)WalkerBrain.*FlyerBrain|FlyerBrain.*WalkerBrain"):
        UnityVectorEnv(legacy_player("crowd"))
