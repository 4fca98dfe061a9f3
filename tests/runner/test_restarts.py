"""`max_restarts`, in every env class."""

import numpy as np
import pytest
from gymnasium.vector import AutoresetMode

from tests.scripted import asks, ends, floats
from unity_gym import UnityAECEnv, UnityEnv, UnityParallelEnv, UnityVectorEnv
from unity_gym.errors import PlayerExitedError, PlayerTimeoutError, ProtocolError, UnityWarning
from unity_gym.side_channels._parameters import PARAMETERS_ID, read_parameter

DEATH = ConnectionError()


@pytest.fixture
def lives(scripted):
    """A function that gives each launch, in order, its own list of ticks."""

    def install(*launches):
        def ticks():
            for reports in remaining.pop(0):  # noqa: UP028 (a list cannot be sent the replies)
                yield reports

        remaining = list(launches)
        return scripted(ticks)

    return install


def restart_warning(number=1, player=0):
    return pytest.warns(UnityWarning, match=rf"Player {player} is being restarted \({number} of")


def test_one_agent_is_truncated_and_its_reset_opens_the_new_player(lives):
    script = lives([[asks(0, 1)], [asks(0, 2, 1)], DEATH], [[asks(0, 9)], [asks(0, 10)]])
    env = UnityEnv("scene", seed=5, max_restarts=1, parameters={"a": 1})
    env.reset()
    env.set_parameters({"b": 2})
    env.step([0])[0][:] = -1  # the caller's own
    with restart_warning() as given:
        observation, reward, terminated, truncated, info = env.step([0])
    assert len(given) == 1
    assert (observation, reward, terminated, truncated) == ([2], 0, False, True)
    assert info["restarted"]
    observation, info = env.reset()
    assert (observation, info["restarted"], script.sent()) == ([9], False, [])
    old, new = script.players
    assert old.closed
    assert new.seed != old.seed
    sent = [read_parameter(data) for id_, data in new.greeting.messages if id_ == PARAMETERS_ID]
    assert sent == [("a", 1), ("b", 2)]


def test_only_the_lost_players_rows_are_cut_and_a_true_ending_is_kept(lives):
    healthy = [[asks(0, 1), asks(1, 2)], [asks(0, 3, 1), asks(1, 4, 1)], [asks(0, 5), asks(1, 6)]]
    dying = [[asks(0, 11), asks(1, 12)], [ends(1, 13, 7)], DEATH]
    lives(healthy, dying, [[asks(0, 21), asks(1, 22)], [asks(0, 23), asks(1, 24)]])
    env = UnityVectorEnv("scene", 2, expected_agents=2, max_restarts=1)
    env.reset()
    with restart_warning(player=1):
        observations, rewards, terminated, truncated, info = env.step(np.zeros((4, 1)))
    assert observations.ravel().tolist() == [3, 4, 21, 22]
    assert rewards.tolist() == [1, 1, 0, 7]
    assert terminated.tolist() == [False, False, False, True]
    assert truncated.tolist() == [False, False, True, False]
    assert [final.item() for final in info["final_obs"][2:]] == [11, 13]
    assert info["restarted"].tolist() == [False, False, True, True]
    observations, *_, info = env.step(np.zeros((4, 1)))
    assert observations.ravel().tolist() == [5, 6, 23, 24]
    assert not info["restarted"].any()


def test_next_step_does_not_end_a_row_that_has_just_ended(lives):
    lives(
        [[asks(0, 1), asks(1, 2)], [ends(0, 3), asks(0, 4), asks(1, 5)], DEATH],
        [[asks(0, 21), asks(1, 22)]],
    )
    mode = AutoresetMode.NEXT_STEP
    env = UnityVectorEnv("scene", expected_agents=2, max_restarts=1, autoreset_mode=mode)
    env.reset()
    env.step(np.zeros((2, 1)))
    with restart_warning():
        observations, _, terminated, truncated, _ = env.step(np.zeros((2, 1)))
    assert observations.ravel().tolist() == [21, 5]
    assert (terminated.tolist(), truncated.tolist()) == ([False, False], [False, True])


def test_sb3_sees_a_time_limit(lives):
    sb3 = pytest.importorskip("unity_gym.sb3")
    lives([[asks(0, 1)], DEATH], [[asks(0, 9)]])
    env = sb3.UnityVecEnv("scene", expected_agents=1, max_restarts=1)
    env.reset()
    with restart_warning():
        observations, _, dones, (info,) = env.step(np.zeros((1, 1)))
    assert (observations.item(), dones.item(), info["terminal_observation"]) == (9, True, [1])
    assert (info["TimeLimit.truncated"], info["restarted"]) == (True, True)


@pytest.mark.parametrize(("respawn", "live"), [("wait", []), ("join", ["Agent_1"])])
def test_named_agents_are_truncated_and_play_goes_on_if_they_rejoin(lives, respawn, live):
    script = lives([[asks(0, 1)], DEATH], [[asks(0, 9)]])
    env = UnityParallelEnv("scene", respawn=respawn, max_restarts=1)
    env.reset()
    with restart_warning():
        observations, _, _, truncations, infos = env.step({"Agent_0": [0]})
    assert observations == {"Agent_0": [1], **dict.fromkeys(live, (9,))}
    assert (truncations["Agent_0"], infos["Agent_0"]["restarted"]) == (True, True)
    assert env.agents == live
    assert env.reset()[0] == {"Agent_0": [9]}
    assert script.sent() == []


def test_the_aec_env_gives_the_truncated_their_last_turn(lives):
    lives([[asks(0, 1)], DEATH], [[asks(0, 9)]])
    env = UnityAECEnv("scene", max_restarts=1)
    env.reset()
    with restart_warning():
        env.step([0])
    assert env.last()[:4] == ([1], 0, False, True)


def test_a_player_that_is_lost_in_a_reset_or_as_it_starts_is_replaced_too(lives):
    lives([[asks(0)], [asks(0)], DEATH], [DEATH], [[asks(0, 9)]])
    env = UnityEnv("scene", max_restarts=2)
    env.reset()
    env.step([0])
    with pytest.warns(UnityWarning) as given:
        observation, info = env.reset()
    assert (observation, info["restarted"], len(given)) == ([9], True, 2)


@pytest.mark.parametrize(
    ("fault", "error"), [([DEATH], PlayerExitedError), ([], PlayerTimeoutError)]
)
def test_past_the_limit_the_error_is_raised_and_a_reset_still_works(lives, fault, error):
    lives([[asks(0)], *fault], [[asks(0)], *fault], [[asks(0, 9)]])
    env = UnityEnv("scene", max_restarts=1, timeout=0.05)
    env.reset()
    with restart_warning():
        env.step([0])
    env.reset()
    with pytest.raises(error, match="max_restarts=1 are used up"):
        env.step([0])
    assert env.reset()[0] == [9]


def test_a_malformed_message_is_not_forgiven(lives):
    lives([[asks(0)], [asks(0, [floats([1, 2])])]])
    env = UnityEnv("scene", max_restarts=1)
    env.reset()
    with pytest.raises(ProtocolError):
        env.step([0])
