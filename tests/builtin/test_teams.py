import random
from itertools import pairwise

import numpy as np
import pytest

from tests.builtin.trainer import Trainer
from unity_gym._builtin import Action
from unity_gym._builtin.messages import Reply
from unity_gym._builtin.scenes.teams import COIN, MATE, RIVAL, SELF, build

MOVES = (0, -1, 1)


def sensor(record, name):
    return next(seen.values for seen in record.observations if seen.name == name)


def places(record):
    return np.rint(3 * sensor(record, "runners")).astype(int).reshape(4, 2)


def coin(record):
    return places(record)[0] + np.rint(3 * sensor(record, "coin")).astype(int)


def score(record):
    return np.rint(6 * sensor(record, "score"))


def stay(record):
    return Action(discrete=(0, 0))


def chase(record):
    return Action(discrete=tuple(map(MOVES.index, np.sign(sensor(record, "coin")))))


def play(exchanges, **options):
    """Chase the coin half the time, and otherwise move at random, into walls too."""
    chance, moves = random.Random(0), {}

    def policy(record):
        wander = Action(discrete=(chance.randrange(3), chance.randrange(3)))
        action = chance.choice([wander, chase(record)])
        moves[id(record)] = [MOVES[choice] for choice in action.discrete]
        return action

    return Trainer(build, policy, exchanges, **options), moves


@pytest.fixture(scope="module")
def played():
    return play(200)


def steps(trainer):
    return [pair for episode in trainer.episodes for pair in pairwise(episode)]


def test_each_area_has_two_groups_of_two_and_all_ask_at_every_step():
    for report in play(50, num_areas=3)[0].reports:
        asking = {
            (behavior.name, behavior.team): [r.group_id for r in records if not r.done]
            for behavior, records in report.records.items()
        }
        assert asking == {("Teams", 0): [1, 1, 3, 3, 5, 5], ("Teams", 1): [2, 2, 4, 4, 6, 6]}


def test_the_other_team_sees_the_same_match_turned_half_round(played):
    for report in played[0].reports:
        (first, mate), (rival, _) = (records[-2:] for records in report.records.values())
        assert (places(mate) == places(first)[[1, 0, 2, 3]]).all()
        assert (places(rival) == -places(first)[[2, 3, 0, 1]]).all()
        assert (coin(rival) == -coin(first)).all()
        assert (score(rival) == score(first)[::-1]).all()


def test_a_move_goes_one_cell_on_each_axis_unless_a_wall_masks_it(played):
    trainer, moves = played
    for before, after in steps(trainer):
        row, column = place = places(before)[0]
        walls = (False, row == -3, row == 3, False, column == -3, column == 3)
        assert before.forbidden == walls
        assert (places(after)[0] == (place + moves[id(before)]).clip(-3, 3)).all()


def test_a_runner_earns_for_coming_nearer_and_its_group_for_the_coin(played):
    arrivals = set()
    for before, after in steps(played[0]):
        was, now = (abs(places(record) - coin(before)).sum(axis=1) for record in (before, after))
        ours, theirs = 0 in now[:2], 0 in now[2:]
        arrivals.add((ours, theirs))
        assert after.reward == pytest.approx(0.1 * (was[0] - now[0]))
        assert after.group_reward == ours - theirs
        assert (score(after) - score(before)).tolist() == [ours > theirs, theirs > ours]
        assert after.done or (coin(after) != coin(before)).any() == (ours or theirs)
    assert len(arrivals) == 4


def test_six_coins_terminate_all_four_and_only_time_truncates(played):
    for report in played[0].reports:
        endings = [r for records in report.records.values() for r in records if r.done]
        assert len(endings) in (0, 4)

    def only_team_0(record):
        return chase(record) if record.group_id == 1 else stay(record)

    won = Trainer(build, only_team_0, 100).episodes
    assert {(*score(last), last.interrupted) for *_, last in won} == {(6, 0, False), (0, 6, False)}
    assert {tuple(score(first)) for first, *_ in won} == {(0, 0)}
    idle = Trainer(build, stay, 100).episodes
    assert {(len(episode) - 1, episode[-1].interrupted) for episode in idle} == {(40, True)}


def test_the_picture_shows_the_runners_and_the_coin_from_the_teams_side(played):
    for record in played[0].records:
        picture = sensor(record, "camera")
        assert (picture.shape, picture.dtype) == ((42, 42, 3), np.uint8)
        own, mate, *rivals = map(tuple, places(record))
        on_top = {**dict.fromkeys(rivals, RIVAL), mate: MATE, own: SELF, tuple(coin(record)): COIN}
        for (row, column), colour in on_top.items():
            assert tuple(picture[21 + 6 * row, 21 + 6 * column]) == colour


def test_a_reset_starts_a_new_match_and_earns_nothing():
    last = Trainer(build, chase, 12, replies={10: Reply(reset=True)}).records[-4:]
    assert {(r.reward, r.group_reward, r.done, *score(r)) for r in last} == {(0, 0, False, 0, 0)}
    assert [places(record)[0].tolist() for record in last] == [[-1, -3], [1, -3]] * 2


def test_the_seed_decides_the_run():
    def run(seed):
        return [coin(record).tolist() for record in play(20, seed=seed)[0].records]

    assert run(7) == run(7)
    assert run(7) != run(8)
