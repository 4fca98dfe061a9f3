"""`unity-gym compare` ranks models whose worth is known."""

import itertools
import math
from pathlib import Path

import numpy as np
import pytest
import torch

from tests.cli.commands import invoke, reported
from tests.scripted import asks, ends
from tests.train.games import cue_game
from tests.train.runs import train
from unity_gym._learning.networks import Actor, NetworkSpec
from unity_gym._specs import ActionSpec, BehaviorSpec, SensorSpec
from unity_gym.onnx._export.actor_model import actor_bytes

TEAMS = ["Duel?team=0", "Duel?team=1"]


def model(path, chance):
    """Write a model that takes the choice 1 with this chance."""
    sensors = (SensorSpec("vector", "vector", 0, (1,), np.dtype(np.float32)),)
    behavior = BehaviorSpec("Agent?team=0", sensors, ActionSpec(0, (2,)))
    actor = Actor(NetworkSpec.for_sensors(sensors, behavior.actions, hidden_units=2))
    actor.head.linear.weight.data.zero_()
    actor.head.linear.bias.data = torch.tensor([0, math.log(chance / (1 - chance))])
    Path(path).write_bytes(actor_bytes(actor, behavior, "4.0.0"))
    return str(path)


def duels():
    """Eight boards that are out of step. Each side moves once or twice, and more ones win."""
    random, boards = np.random.default_rng(0), [[] for _ in range(8)]
    lengths, reports = random.choice([2, 4], 8), []
    while True:
        moving = [n for n in range(8) if random.random() < 0.6] or [0]
        sides = [len(boards[n]) % 2 for n in moving]
        reports += [asks(2 * n + s, key=TEAMS[s]) for n, s in zip(moving, sides, strict=True)]
        reply = yield reports
        actions, reports = [iter(reply.actions.get(key, ())) for key in TEAMS], []
        for n, side in zip(moving, sides, strict=True):
            boards[n] += next(actions[side], [0])
            if len(boards[n]) == lengths[n]:
                result = np.sign(sum(boards[n][::2]) - sum(boards[n][1::2]))
                reports += [ends(2 * n + s, 0, result * (1 - 2 * s), key=TEAMS[s]) for s in (0, 1)]
                boards[n], lengths[n] = [], random.choice([2, 4])


def test_a_runs_checkpoints_are_ranked_by_their_worth(scripted):
    cue_game(scripted, lambda *_: 0, lambda cue, action, tick: action[0])
    train("scene", "--steps", 1024)
    files = sorted(Path("results/scene/Agent").glob("*[0-9].onnx"))
    worths = dict(zip(map(str, files), [0.4, 0.9, 0.1, 0.65], strict=True))
    for file, chance in worths.items():
        model(file, chance)
    code, data = reported("compare", "scene", "scene", "--episodes", 320, "--seed", 0)
    assert (code, [x["model"] for x in data["ranking"]]) == (
        0,
        sorted(worths, key=worths.get)[::-1],
    )
    assert [x["within_chance_of_best"] for x in data["ranking"]] == [True, False, False, False]
    assert [x["mean_return"] for x in data["ranking"]] == pytest.approx(
        [0.9, 0.65, 0.4, 0.1], abs=0.08
    )

    text = invoke(
        "compare", "scene", model("a.onnx", 0.5), model("[b].onnx", 0.5), "--seed", 0
    ).stdout
    assert "Within chance of the first: 2." in text
    assert "[b].onnx" in text


def test_two_teams_play_a_round_robin_in_both_seats(scripted):
    scripted(duels, continuous=0, branches=(2,))
    models = [model(f"{chance}.onnx", chance) for chance in (0.5, 0.1, 0.9)]
    ranking = reported("compare", "scene", *models, "--seed", 0)[1]["ranking"]
    assert [each["model"] for each in ranking] == ["0.9.onnx", "0.5.onnx", "0.1.onnx"]
    assert all(a["elo"] > b["elo"] + 80 for a, b in itertools.pairwise(ranking))
    assert sum(each["wins"] - each["losses"] for each in ranking) == 0


@pytest.mark.parametrize("episodes", [20, 600])
def test_on_boards_that_are_out_of_step_one_sides_wins_are_the_others_losses(scripted, episodes):
    scripted(duels, continuous=0, branches=(2,))
    flags = [f"--policy={key}={model(f'{n}.onnx', 0.4 + n / 5)}" for n, key in enumerate(TEAMS)]
    first, second = reported("run", "scene", *flags, "--sample", "--episodes", episodes)[1][
        "behaviors"
    ]
    assert [first[x] for x in ("wins", "draws", "losses")] == [
        second[x] for x in ("losses", "draws", "wins")
    ]
    assert first["episodes"] >= episodes / 2
