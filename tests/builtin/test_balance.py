import numpy as np
import pytest

from tests.builtin.trainer import Trainer, constant, seen
from unity_gym._builtin import Action
from unity_gym._builtin.messages import Reply
from unity_gym._builtin.scenes.balance import build

TILT, POSITION, VELOCITY = slice(0, 2), slice(2, 4), slice(4, 6)


def steady(record):
    state = seen(record)
    return Action(tuple(-2 * state[POSITION] - 2 * state[VELOCITY]))


def tip(record):
    return Action((1.0, -1.0))


def test_a_balanced_ball_earns_ten_and_is_truncated_after_a_hundred_decisions():
    episodes = Trainer(build, steady, 201, num_areas=3).episodes
    assert [episode[0].agent_id for episode in episodes] == [0, 1, 2, 0, 1, 2]
    for episode in episodes:
        assert [record.reward for record in episode] == pytest.approx([0] + [0.1] * 100)
        assert episode[-1].interrupted


def test_a_fall_costs_one_terminates_and_shows_the_ball_past_the_low_edge():
    episodes = Trainer(build, tip, 100).episodes
    assert len(episodes) > 5
    for *_, before, fall in episodes:
        x, y = seen(fall)[POSITION]
        assert x > 1 or y < -1
        assert abs(seen(before)[POSITION]).max() <= 1
        assert -1 <= fall.reward < -0.9
        assert not fall.interrupted


def test_nothing_moves_or_is_earned_before_an_episodes_first_decision():
    episodes = Trainer(build, tip, 100, ball_speed=3).episodes
    assert len(episodes) > 10
    for first, *_ in episodes:
        assert first.reward == 0
        assert abs(seen(first)[POSITION]).max() <= 0.5


def test_a_reset_between_decisions_carries_no_reward_over():
    def run(exchanges, replies=()):
        return Trainer(build, tip, exchanges, num_areas=2, replies=replies).reports

    def endings(report):
        return [record.done for batch in report.records.values() for record in batch]

    lone_ending = [endings(report) for report in run(50)].index([True])
    (records,) = run(lone_ending + 2, {lone_ending: Reply(reset=True)})[-1].records.values()
    assert [(record.reward, record.done) for record in records] == [(0, False), (0, False)]


def test_actions_beyond_the_range_tilt_no_further():
    gentle = Trainer(build, tip, 3).records[-1]
    rough = Trainer(build, lambda record: Action((9.0, -9.0)), 3).records[-1]
    assert seen(rough).tolist() == seen(gentle).tolist()
    assert seen(rough)[TILT] == pytest.approx([1, -1], abs=0.05)


def test_a_new_gravity_waits_for_the_next_episode():
    weightless = Reply(parameters={"gravity": constant(0)})
    first, second, *_ = Trainer(build, tip, 300, replies={0: weightless}).episodes
    assert seen(first[-1])[VELOCITY][0] > seen(first[0])[VELOCITY][0] + 1
    assert seen(second[-1])[VELOCITY].tolist() == seen(second[0])[VELOCITY].tolist()


@pytest.mark.parametrize("policy", [steady, tip])
def test_every_ending_sends_the_balls_distance(policy):
    trainer = Trainer(build, policy, 101)
    keys, values = zip(*(stat for report in trainer.reports for stat in report.stats), strict=True)
    assert set(keys) == {"Balance/FinalDistance"}
    assert values == pytest.approx([np.hypot(*seen(e[-1])[POSITION]) for e in trainer.episodes])


def test_the_seed_decides_the_run():
    def run(seed):
        return [seen(record).tolist() for record in Trainer(build, tip, 40, seed=seed).records]

    assert run(7) == run(7)
    assert run(7) != run(-7)
