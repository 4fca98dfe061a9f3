import numpy as np
import pytest

from tests.builtin.trainer import Trainer
from unity_gym._builtin import Action
from unity_gym._builtin.messages import Reply
from unity_gym._builtin.scenes.tictactoe import build

DRAW = [0, 1, 2, 4, 3, 5, 7, 6, 8]
GRID = np.arange(9).reshape(3, 3)
LINES = np.array([*GRID, *GRID.T, GRID.diagonal(), GRID[::-1].diagonal()]).tolist()


def board(record):
    return record.observations[0].values.tolist()


def picture(record):
    return record.observations[1].values


def play(cells, exchanges=None, **options):
    """Play these cells in order, in every game. By default that is one game."""

    def policy(record):
        return Action(discrete=(cells[np.count_nonzero(board(record))],))

    return Trainer(build, policy, exchanges or len(cells) + 1, **options)


def endings(trainer):
    """The last records of the one who started and of the other."""
    starter = trainer.records[0].agent_id
    return sorted((r for r in trainer.records if r.done), key=lambda r: r.agent_id != starter)


def test_the_players_take_turns_and_see_the_board_from_their_own_side():
    turns = play(DRAW).records[:9]
    starter = turns[0].agent_id
    for number, record in enumerate(turns):
        assert (record.agent_id, record.reward, record.done) == ((starter + number) % 2, 0, False)
        marks = {cell: (-1) ** (number - turn) for turn, cell in enumerate(DRAW[:number])}
        assert board(record) == [marks.get(cell, 0) for cell in range(9)]
        assert (record.forbidden or (False,) * 9) == tuple(cell in marks for cell in range(9))


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("line", LINES, ids=str)
def test_a_line_wins_and_terminates_both(line, seed):
    others = [cell for cell in range(9) if cell not in line]
    winner, loser = endings(play([line[0], others[0], line[1], others[1], line[2]], seed=seed))
    assert [(r.reward, r.interrupted) for r in (winner, loser)] == [(1, False), (-1, False)]
    assert [(board(winner)[cell], board(loser)[cell]) for cell in line] == [(1, -1)] * 3


@pytest.mark.parametrize(
    ("cells", "rewards"),
    [
        (DRAW, [0, 0]),
        ([0, 1, 2, 3, 4, 5, 7, 6, 8], [1, -1]),
        ([4, 4], [1, -1]),
        ([4, 0, 4], [-1, 1]),
    ],
    ids=["draw", "win in the last cell", "masked by the second", "masked by the first"],
)
def test_how_a_game_ends(cells, rewards):
    last = endings(play(cells))
    assert [(record.reward, record.interrupted) for record in last] == [(r, False) for r in rewards]
    assert np.count_nonzero(board(last[0])) == len(set(cells))


def test_both_see_one_picture_with_blue_crosses_and_red_rings():
    cross, ring = sorted(endings(play([0, 3, 1, 4, 2])), key=lambda record: record.agent_id)
    assert (picture(cross).shape, picture(cross).dtype) == ((48, 48, 3), np.uint8)
    assert (picture(cross) == picture(ring)).all()
    red, _, blue = (picture(cross).reshape(3, 16, 3, 16, 3).max(axis=(1, 3)) > 200).reshape(9, 3).T
    assert (blue.astype(int) - red).tolist() == board(cross)


def test_each_area_has_one_player_to_move():
    for report in play(DRAW, 30, num_areas=3).reports:
        asking = [r for records in report.records.values() for r in records if not r.done]
        assert sorted(record.agent_id // 2 for record in asking) == [0, 1, 2]


def test_a_reset_clears_the_board_and_makes_no_move():
    resets = dict.fromkeys(range(3, 20), Reply(reset=True))
    records = play(DRAW, 20, replies=resets).records[4:]
    assert [(r.reward, r.done, any(board(r)), any(r.forbidden)) for r in records] == [(0,) * 4] * 16


def test_the_seed_decides_who_starts():
    def starters(seed):
        return [r.agent_id for r in play([4, 4], 40, seed=seed).records if not any(board(r))]

    assert set(starters(7)) == {0, 1}
    assert starters(7) == starters(7)
    assert starters(7) != starters(8)
