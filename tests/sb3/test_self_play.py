"""Who learns, who plays from a snapshot, and how games are rated."""

import itertools

import pytest
import torch
from stable_baselines3 import PPO, TD3

from tests.sb3.training import TINY, log_of, replayed
from tests.scripted import asks, ends
from unity_gym import UnityAsyncEnv
from unity_gym.errors import UnityWarning
from unity_gym.sb3 import SelfPlay, Trainer

RED, BLUE = "Player?team=0", "Player?team=1"
# It never trains, and its actions have no noise.
STILL = {**TINY, "learning_starts": 0, "gradient_steps": 0, "buffer_size": 1000}
RARELY = {"save_steps": 10**6, "swap_steps": 10**6}


def games(keys=(RED, BLUE), moves=2, result=1, members=1, truncated=False):
    """The teams move in turn. Each sees its number plus 1, and the first wins `result`."""

    def team(number, report, **more):
        ids, group = range(number * members, (number + 1) * members), (members > 1) * (number + 1)
        return [report(each, number + 1, key=keys[number], group=group, **more) for each in ids]

    name = "group_reward" if members > 1 else "reward"
    last = [
        report
        for number, reward in enumerate((result, -result))
        for report in team(number, ends, truncated=truncated, **{name: reward})
    ]

    def ticks():
        while True:
            for reports in [*[team(0, asks), team(1, asks)] * moves, last]:
                if (yield reports).is_reset:
                    break

    return ticks


def started(scripted, ticks, algorithm=TD3, arguments=STILL, **settings):
    script = scripted(ticks)
    trainer = Trainer(UnityAsyncEnv("scene"))
    self_play = SelfPlay(**{**RARELY, **settings})
    model = trainer.add(algorithm, "MlpPolicy", self_play=self_play, normalize=True, **arguments)
    return trainer, model, script


def set_action(model, action):
    last = model.policy.actor.mu[-2]
    with torch.no_grad():
        last.weight.zero_()
        last.bias.fill_(torch.tensor(action).atanh())


def test_opponents_stay_out_of_the_buffer_the_normalizer_and_the_returns(scripted):
    trainer, model, _ = started(scripted, games())
    trainer.learn(20)
    assert {transition.before for transition in replayed(model)[0]} == {1}
    assert model.get_vec_normalize_env().obs_rms.mean == pytest.approx(1, abs=1e-4)
    assert [episode["r"] for episode in model.ep_info_buffer] == [1] * 10


def test_the_teams_take_turns_and_no_agent_changes_its_role_within_an_episode(scripted):
    trainer, model, _ = started(scripted, games(moves=3), team_change=8)
    trainer.learn(24)
    stored = replayed(model)[0]
    for team in (1, 2):
        outcomes = [each.outcome for each in stored if each.before == team]
        assert len(outcomes) >= 6
        assert outcomes == (["asks", "asks", "terminated"] * 8)[: len(outcomes)]


@pytest.mark.parametrize("members", [1, 2])
@pytest.mark.parametrize(("ratio", "ages"), [(1, {0}), (0, {0, 1, 2})])
def test_an_opponent_is_a_snapshot_that_lasts_its_whole_episode(scripted, members, ratio, ages):
    settings = {"window": 3, "swap_steps": 1, "save_steps": 3 * members, "team_change": 10**6}
    ticks = games(moves=3, members=members)
    trainer, model, script = started(
        scripted, ticks, play_against_latest_model_ratio=ratio, **settings
    )

    def mark_the_model(names, _):
        set_action(model, model.num_timesteps // (3 * members) / 64)
        return True

    set_action(model, 0)
    trainer.learn(90 * members, mark_the_model)
    moves = [[round(64 * a) for (a,) in sent] for sent in script.sent(BLUE) if sent]
    played = [set(itertools.chain(*moves[at : at + 3])) for at in range(0, len(moves), 3)]
    assert all(len(versions) == 1 for versions in played)
    assert {game - versions.pop() for game, versions in enumerate(played[2:], 2)} == ages


def test_a_snapshot_keeps_the_normalizer_of_its_time(scripted):
    trainer, _, script = started(scripted, games())
    trainer.learn(30)
    assert len({action for sent in script.sent(BLUE) if sent for (action,) in sent}) == 1
    assert len({action for sent in script.sent(RED) if sent for (action,) in sent}) > 1


def elo_after(wins, result):
    ours = theirs = 1000
    for _ in range(wins):
        change = result - 1 / (1 + 10 ** ((theirs - ours) / 400))
        ours, theirs = ours + change, theirs - change
    return ours


@pytest.mark.parametrize(
    ("game", "steps", "elo"),
    [
        ({"result": 5}, 20, elo_after(10, 1)),
        ({"result": -1}, 20, elo_after(10, 0)),
        ({"result": 0}, 20, 1000),
        ({"members": 3}, 60, elo_after(10, 1)),
        ({"truncated": True}, 20, 1000),
    ],
)
def test_each_game_is_rated_once_by_the_sign_of_its_last_reward(scripted, game, steps, elo):
    trainer, model, _ = started(scripted, games(**game), initial_elo=1000)
    entries = log_of(model)
    trainer.learn(steps)
    assert trainer.elo["Player"] == entries[-1]["self_play/elo"] == pytest.approx(elo)


def test_a_game_across_a_change_of_team_is_not_rated(scripted):
    trainer, _, _ = started(scripted, games(moves=3), team_change=2)
    trainer.learn(3)
    assert trainer.elo == {"Player": 1200}


def test_teams_that_are_different_behaviors_take_turns_to_learn(scripted):
    scripted(games(keys=("Striker?team=0", "Goalie?team=1")))
    trainer, order = Trainer(UnityAsyncEnv("scene")), []
    for name in ("Striker", "Goalie"):
        self_play = SelfPlay(team_change=8, **RARELY)
        trainer.add(TD3, "MlpPolicy", behavior=name, self_play=self_play, **STILL)
    notes = {name: lambda *_, name=name: order.append(name[0]) or True for name in trainer.models}
    trainer.learn(12, notes)
    assert "".join(order) == "S" * 8 + "G" * 8 + "S" * 4 + "G" * 4
    assert trainer.elo["Striker"] > 1200 > trainer.elo["Goalie"]


def test_the_team_the_rating_and_the_snapshots_are_resumed(scripted, tmp_path):
    settings = {"team_change": 10, "save_steps": 4, "play_against_latest_model_ratio": 0}
    trainer, model, _ = started(scripted, games(), window=1, **settings)
    set_action(model, 0.5)
    trainer.learn(14)
    set_action(model, -0.5)
    trainer.save(tmp_path / "run.pt")
    resumed, model, script = started(scripted, games(), window=1, **settings)
    resumed.load(tmp_path / "run.pt")
    assert resumed.elo == trainer.elo != {"Player": 1200}
    resumed.learn(1)
    assert script.sent(RED)[0] == [[pytest.approx(0.5)]]
    assert script.sent(BLUE)[1] == [[pytest.approx(-0.5)]]


def test_a_scene_with_one_team_is_pointed_out(scripted):
    arguments = {"n_steps": 8, "batch_size": 8}
    trainer, _, _ = started(scripted, games(keys=(RED, RED)), PPO, arguments, team_change=4)
    with pytest.warns(UnityWarning, match="only team 0"):
        trainer.learn(16)


@pytest.mark.parametrize("setting", [{"window": 0}, {"play_against_latest_model_ratio": 2}])
def test_a_setting_out_of_range_is_refused(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        SelfPlay(**setting)
