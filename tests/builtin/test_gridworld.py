import random
from itertools import pairwise

import numpy as np
import pytest

from tests.builtin.trainer import Trainer, constant, seen
from unity_gym._builtin import Action
from unity_gym._builtin.messages import Reply
from unity_gym._builtin.scenes.gridworld import build

UP, DOWN, LEFT, RIGHT = range(4)
RED, GREEN, BLUE = range(3)


def find(colour, record, size=4):
    """Read a thing's row and column from the picture alone; None if it is covered."""
    centres = (2 + (np.arange(size) + 0.5) * 36 / size).astype(int)
    cells = np.argwhere(seen(record)[np.ix_(centres, centres)][..., colour] > 180)
    assert len(cells) <= 1
    return tuple(cells[0]) if len(cells) else None


def wander(exchanges, **options):
    chance, choices = random.Random(0), {}

    def policy(record):
        choices[id(record)] = chance.randrange(4)
        return Action(discrete=(choices[id(record)],))

    return Trainer(build, policy, exchanges, **options), choices


def bump_or_go_up(record):
    return Action(discrete=(record.forbidden.index(True) if any(record.forbidden) else UP,))


@pytest.mark.parametrize("size", [2, 4, 7, 12])
def test_the_picture_is_forty_pixels_square_and_shows_three_things_apart(size):
    episodes = wander(130, size=size)[0].episodes
    assert episodes
    for first, *_ in episodes:
        assert (seen(first).shape, seen(first).dtype) == ((40, 40, 3), np.uint8)
        assert len({find(colour, first, size) for colour in (RED, GREEN, BLUE)} - {None}) == 3


def test_a_move_goes_one_cell_unless_a_wall_masks_it():
    trainer, choices = wander(200)
    for episode in trainer.episodes:
        for before, after in pairwise(episode):
            row, column = find(BLUE, before)
            targets = [(row - 1, column), (row + 1, column), (row, column - 1), (row, column + 1)]
            walls = (row == 0, row == 3, column == 0, column == 3)
            assert (before.forbidden or (False,) * 4) == walls
            choice = choices[id(before)]
            assert find(BLUE, after) == ((row, column) if walls[choice] else targets[choice])


def test_the_goal_and_the_pit_terminate_and_only_time_truncates():
    endings = set()
    for first, *middle, last in wander(400, num_areas=2)[0].episodes:
        assert [record.reward for record in (first, *middle)] == [0] + [-0.05] * len(middle)
        place = {find(GREEN, first): "goal", find(RED, first): "pit"}.get(find(BLUE, last), "floor")
        endings.add((place, round(last.reward, 2), last.interrupted))
    assert endings == {("goal", 0.95, False), ("pit", -1.05, False), ("floor", -0.05, True)}


@pytest.mark.parametrize(("size", "moves"), [(3, 15), (5.6, 30), (0, 10), (99, 60)])
def test_the_size_is_rounded_and_bounded_and_sets_the_time_allowed(size, moves):
    episodes = Trainer(build, bump_or_go_up, 130, size=size).episodes
    assert {len(episode) - 1 for episode in episodes if episode[-1].interrupted} == {moves}


def test_a_new_size_waits_for_the_next_episode():
    smaller = Reply(parameters={"size": constant(2)})
    first, second, *_ = Trainer(build, bump_or_go_up, 40, seed=1, replies={0: smaller}).episodes
    assert (len(first) - 1, len(second) - 1) == (20, 10)


def test_a_reset_neither_moves_the_walker_nor_costs_anything():
    resets = dict.fromkeys(range(50), Reply(reset=True))
    records = Trainer(build, bump_or_go_up, 50, replies=resets).records
    assert {(record.reward, record.done) for record in records} == {(0, False)}
    assert {find(BLUE, record)[0] for record in records} == {0, 1, 2, 3}


def test_the_seed_decides_the_run():
    def run(seed):
        return [seen(record).tobytes() for record in wander(30, seed=seed)[0].records]

    assert run(7) == run(7)
    assert run(7) != run(8)
