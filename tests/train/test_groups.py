"""Groups learn what is best for the group."""

import pytest

import unity_gym
from tests.train.games import helping, sacrifice
from tests.train.runs import RETURN

pytestmark = pytest.mark.slow


def test_with_no_config_a_member_learns_to_help_at_its_own_cost(scripted):
    scripted(helping(), continuous=0, branches=(2,))
    run = unity_gym.train("scene", steps=8000, seed=0)
    assert "trainer_type: poca" in (run.folder / "configuration.yaml").read_text()
    assert run.history(RETURN)[1][-1] > 0.95 * (0.4 - 0.1)


@pytest.mark.parametrize("trainer", ["poca", "ppo"])
def test_a_member_learns_to_die_for_a_group_whose_game_runs_out_of_time(scripted, trainer):
    scripted(sacrifice(), continuous=0, branches=(2,))
    numbers = {"buffer_size": 512, "batch_size": 128, "learning_rate": 3e-3}
    settings = {"trainer_type": trainer, "hyperparameters": numbers, "summary_freq": 2000}
    settings |= {
        "network_settings": {"hidden_units": 32},
        "reward_signals": {"extrinsic": {"gamma": 0.9}},
    }
    run = unity_gym.train("scene", {"default_settings": settings}, steps=20_000, seed=0)
    (scores,) = unity_gym.evaluate("scene", run.model(), episodes=160).values()
    assert (scores.lengths == 1).mean() > 0.95 / 2
