"""Simulation: ticks with nothing hidden."""

import numpy as np
import pytest

from tests.scripted import KEY, asks, ends
from unity_gym import Actions, Simulation

MIXED = [
    ends(3, 1, 0.5),
    asks(3, 2, 9),
    asks(4, 3, forbidden=(1, 1, 0)),
    ends(4, 4, truncated=True),
]


@pytest.fixture
def started(scripted):
    script = scripted([MIXED, [asks(3, key="Late")], MIXED], branches=(3,))
    with Simulation("scene") as simulation:
        yield simulation, script


def test_every_record_is_shown_in_order(started):
    simulation, script = started
    records = simulation.reset().records[KEY]
    assert records.ids.tolist() == [3, 3, 4, 4]
    assert records.rewards.tolist() == [0.5, 9, 0, 0]
    assert records.done.tolist() == [True, False, False, True]
    assert records.truncated.tolist() == [False, False, False, True]
    assert (simulation.protocol_version, simulation.package_version) == ("1.5.0", "4.0.0")
    assert script.sent() == []


@pytest.mark.parametrize(
    ("actions", "arrives"),
    [
        (None, [[0, 0], [0, 2]]),
        ({KEY: {"continuous": [[1], [2]], "discrete": [[1], [0]]}}, [[1, 1], [2, 0]]),
        ({KEY: Actions(np.float32([[1], [2]]), np.int32([[1], [0]]))}, [[1, 1], [2, 0]]),
    ],
)
def test_each_decision_gets_its_action_or_the_no_op(started, actions, arrives):
    simulation, script = started
    assert list(simulation.step(actions).records) == ["Late"]
    assert list(simulation.behaviors) == [KEY, "Late"]
    assert script.sent() == [arrives]


@pytest.mark.parametrize(
    ("actions", "complaint"),
    [
        ({"Agent": {}}, "No behavior is called 'Agent'"),
        ({KEY: {"continuous": [[1]] * 4, "discrete": [[1]] * 4}}, r"shape \(2, 1\)"),
        ({KEY: {"continuous": [[1], [2]]}}, "discrete actions of shape"),
    ],
)
def test_bad_actions_send_nothing(started, actions, complaint):
    simulation, script = started
    with pytest.raises(ValueError, match=complaint):
        simulation.step(actions)
    assert script.sent() == []


def test_actions_for_a_behavior_that_does_not_ask_are_refused(started):
    simulation, _ = started
    simulation.step()
    with pytest.raises(ValueError, match="No agent of"):
        simulation.step({KEY: {"continuous": [[1]], "discrete": [[1]]}})


def test_later_resets_reset_the_scene_and_a_seed_relaunches(started):
    simulation, script = started
    simulation.reset()
    simulation.reset()
    assert script.sent() == ["reset"]
    simulation.reset(seed=8)
    assert (len(script.players), script.players[1].seed) == (2, 8)
