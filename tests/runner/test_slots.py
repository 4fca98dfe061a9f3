"""Which slot an agent gets."""

import pytest

from tests.scripted import asks, ends
from unity_gym import Simulation
from unity_gym._runner.episodes import Episodes
from unity_gym.errors import ProtocolError


@pytest.fixture
def last_slots(scripted):
    """Runs the ticks, and gives the slots of those that ask in the last, by what they observe."""

    def run(*ticks):
        scripted(ticks)
        episodes = Episodes()
        with Simulation("scene") as simulation:
            events = episodes.advance(simulation.tick)
            for _ in ticks[1:]:
                events = episodes.advance(simulation.step())
        return {
            sees: slot
            for batch in events.decisions
            for sees, slot in zip(batch.observations[0].ravel().tolist(), batch.slots, strict=True)
        }

    return run


def test_a_new_id_takes_the_slot_that_has_been_vacant_longest(last_slots):
    ticks = (
        [asks(0), asks(1), asks(2)],
        [ends(2)],
        [ends(0)],
        [asks(7, 70), asks(8, 80), asks(9, 90)],
    )
    assert last_slots(*ticks) == {70: 2, 80: 0, 90: 3}


def test_a_new_id_prefers_a_slot_of_its_own_group(last_slots):
    first = [asks(0, group=1), asks(1, group=2)]
    assert last_slots(first, [ends(0, group=1), ends(1)], [asks(7, 70, group=2)]) == {70: 1}


def test_a_new_id_takes_no_slot_of_another_team(last_slots):
    assert last_slots([asks(0)], [ends(0)], [asks(7, 70, key="Agent?team=1")]) == {70: 1}


def test_a_newcomer_does_not_displace_an_agent_that_restarts_in_the_same_tick(last_slots):
    assert last_slots([asks(0)], [ends(0), asks(7, 70), asks(0, 10)]) == {70: 1, 10: 0}


def test_an_id_keeps_its_slot_in_another_behavior_whichever_comes_first(last_slots):
    first = [asks(5, key="Big"), asks(0, key="Small")]
    second = [asks(0, 10, key="Big"), asks(5, 50, key="Big"), ends(0, key="Small")]
    assert last_slots(first, second) == {10: 1, 50: 0}


def test_an_id_that_only_ever_ends_takes_no_slot(last_slots):
    assert last_slots([asks(0)], [ends(4)], [asks(5, 50)]) == {50: 1}


def test_two_decisions_of_one_id_in_a_tick_are_refused(last_slots):
    with pytest.raises(ProtocolError, match="Agent 3 requested two decisions"):
        last_slots([asks(3), asks(3)])
