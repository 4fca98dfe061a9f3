"""The ticks of Unity's own API-3 communicator."""

import numpy as np
import pytest

from tests.end_to_end.api3.rules import SCENES, Outcome, Watcher, assert_sees
from unity_gym import Simulation


def assert_rows(records, rows):
    """`rows` has an id, an observation and an outcome for each record."""
    assert records.ids.tolist() == [agent for agent, _, _ in rows]
    for row, (_, observation, outcome) in enumerate(rows):
        assert_sees([sensor[row] for sensor in records.observations], observation)
        assert (records.rewards[row], records.done[row], records.truncated[row]) == outcome


def rows_after(agents, actions):
    endings, decisions = [], []
    for agent, action in zip(agents, actions, strict=True):
        last, outcome = agent.see(), agent.act(action)
        if outcome.done:
            endings.append((agent.id, last, outcome))
        decisions.append((agent.id, agent.see(), Outcome(0) if outcome.done else outcome))
    return endings + decisions


def plain(tick):
    return {
        key: list(zip(own.ids, own.observations[0].tolist(), own.rewards, own.done, strict=True))
        for key, own in tick.records.items()
    }


def move(simulation, *action, **extras):
    return simulation.step({"CounterBrain": {"continuous": [action], **extras}})


@pytest.mark.parametrize("scene", SCENES)
def test_every_record_follows_the_scenes_rules(legacy_player, scene):
    random, brains = np.random.default_rng(0), {}
    for agent in SCENES[scene]():
        brains.setdefault(agent.brain, []).append(agent)
    with Simulation(legacy_player(scene), seed=7, graphics=False) as simulation:
        assert simulation.protocol_version == "API-3"
        tick = simulation.reset()
        for brain, agents in brains.items():
            assert_rows(tick.records[brain], [(a.id, a.see(), Outcome(0)) for a in agents])

        for _ in range(45):
            chosen = {brain: [a.choose(random) for a in own] for brain, own in brains.items()}
            kinds = {b: "discrete" if own[0].choices else "continuous" for b, own in brains.items()}
            tick = simulation.step({b: {kinds[b]: np.vstack(own)} for b, own in chosen.items()})

            assert list(tick.records) == list(brains)
            for brain, agents in brains.items():
                assert_rows(tick.records[brain], rows_after(agents, chosen[brain]))


def test_reports_text_and_the_scenes_done(legacy_player):
    watcher = Watcher(301)
    with Simulation(legacy_player("crowd")) as simulation:
        assert list(simulation.behaviors) == ["WalkerBrain", "FlyerBrain"]
        for step in range(1, 22):
            tick = simulation.step()

            assert_rows(tick.reports["WatcherBrain"], rows_after([watcher], [watcher.choose(None)]))
            assert tick.scene_done == (step % 10 == 0)
            walkers = tick.records["WalkerBrain"]
            newest = walkers.observations[0][:, 6:8].astype(int)
            texts = [f"walker {agent} step {n}" for agent, n in newest]
            assert walkers.extras["text"].tolist() == texts


def test_memories_text_and_actions_come_back(legacy_player):
    with Simulation(legacy_player("counter")) as simulation:
        tick = move(simulation, 1, 0.5, memories=[[0.25, -3, 7]], text=['say "hi"'])

    extras = tick.records["CounterBrain"].extras
    assert extras["memories"].tolist() == [[0.25, -3, 7]]
    assert extras["previous_text"].tolist() == ['say "hi"']
    assert extras["previous_actions"].tolist() == [[1, 0.5]]


def test_a_reset_round_shows_the_action_that_unity_repeats(legacy_player):
    with Simulation(legacy_player("counter"), seed=7) as simulation:
        move(simulation, 3, 0)

        assert plain(simulation.reset())["CounterBrain"] == [
            (1, [1, 3, 3, 0, 5, 648], 13, True),
            (1, [0, 0, 0, 0, 5, 140], 0, False),
        ]


def test_parameters_are_listed_checked_and_kept(legacy_player):
    def goal(tick):
        return tick.records["CounterBrain"].observations[0][-1, 4]

    with Simulation(legacy_player("counter"), parameters={"goal": 2.5}) as simulation:
        assert simulation.default_parameters == {"goal": 5}
        assert goal(simulation.reset()) == 2.5
        with pytest.raises(ValueError, match=r"'gaol'.*'goal'"):
            simulation.set_parameters({"gaol": 1})
        simulation.set_parameters({"goal": 9})
        assert goal(simulation.step()) == 2.5
        assert [goal(simulation.reset()) for _ in range(2)] == [9, 9]


def test_brains_miss_rounds_and_a_guest_leaves(legacy_player):
    slow, guest = "SlowBrain", "GuestBrain"
    with Simulation(legacy_player("sparse"), reset_on_done={guest: False}) as simulation:
        ticks = [
            simulation.reset(),
            simulation.step({slow: {"continuous": [[0.5]]}, guest: {"discrete": [[0]]}}),
            simulation.step({guest: {"discrete": [[1]]}}),
            simulation.step(),
            simulation.step({slow: {"continuous": [[2]]}}),
            simulation.reset(),
        ]

    assert list(map(plain, ticks)) == [
        {slow: [(1, [0, 0], 0, False)], guest: [(-1, [0, 0], 0, False)]},
        {guest: [(-1, [1, 0], 1, False)]},
        {guest: [(-1, [2, 1], 1, True)]},
        {slow: [(1, [3, 0.5], 1.5, False)]},
        {slow: [(1, [6, 2], 6, False)]},
        {slow: [(1, [0, 0], 2, False)], guest: [(-2, [0, 0], 0, False)]},
    ]
