"""A whole run with real processes, on any system. `.ci/wine-check` runs it under Wine."""

import numpy as np
import pytest

from tests.connection.process.fakes import eventually, is_running
from unity_gym import UnityAsyncEnv, UnityVectorEnv
from unity_gym.errors import PlayerExitedError, UnityWarning


def players_of(processes):
    """Return one process for each player. On Windows, a venv's Python starts a second one."""
    players = {process for process in processes if "--mlagents-port" in process.cmdline()}
    return players - {process.parent() for process in players}


def kill(player):
    player.kill()
    assert eventually(lambda: not is_running(player))


def test_two_players_launch_step_restart_reset_and_close(new_processes):
    actions = np.full((2, 2), 0.5, np.float32)
    with UnityVectorEnv("builtin:balance", 2, seed=1, max_restarts=1, timeout=120) as env:
        first, _ = env.reset()
        launched = players_of(new_processes())
        assert len(launched) == 2
        second, rewards, *_ = env.step(actions)
        assert (first != second).any(axis=1).all()
        assert rewards == pytest.approx([0.1, 0.1])

        kill(launched.pop())
        with pytest.warns(UnityWarning, match="max_restarts"):
            _, _, _, truncated, info = env.step(actions)
        assert sorted(info["restarted"]) == [False, True]
        assert truncated.tolist() == info["restarted"].tolist()
        restarted = players_of(new_processes())
        assert len(restarted) == 2
        assert launched < restarted

        np.testing.assert_array_equal(env.reset(seed=1)[0], first)
        np.testing.assert_array_equal(env.step(actions)[0], second)
        relaunched = players_of(new_processes())
        assert len(relaunched) == 2
        assert not relaunched & restarted

        kill(relaunched.pop())
        with pytest.raises(PlayerExitedError, match="max_restarts"):
            env.step(actions)
    assert eventually(lambda: not new_processes())


def test_an_async_env_restarts_one_player_and_closes_with_ticks_in_flight(new_processes):
    def batches_until(condition):
        """Return the batches up to the first with which all so far meet the condition."""
        batches = []
        while not condition(batches):
            ((name, batch),) = env.recv().items()
            env.send({name: np.full((len(batch), 2), 0.5, np.float32)})
            batches.append(batch)
        return batches

    def first_observations():
        batches = batches_until(lambda seen: len({p for b in seen for p in b.players}) == 2)
        rows = [row for b in batches for row in zip(b.players, b.observations, strict=True)]
        return {player: observation.tolist() for player, observation in reversed(rows)}

    options = {"min_players": 1, "seed": 1, "max_restarts": 1, "timeout": 120}
    with UnityAsyncEnv("builtin:balance", 2, **options) as env:
        env.async_reset()
        first = first_observations()
        assert first[0] != first[1]
        launched = players_of(new_processes())
        assert len(launched) == 2

        kill(launched.pop())
        with pytest.warns(UnityWarning, match="max_restarts"):
            *_, last = batches_until(lambda seen: seen and seen[-1].ended.restarted.any())
        assert last.ended.truncated[last.ended.restarted].tolist() == [True]
        restarted = players_of(new_processes())
        assert len(restarted) == 2
        assert launched < restarted

        env.async_reset(seed=1)
        assert first_observations() == first
        relaunched = players_of(new_processes())
        assert len(relaunched) == 2
        assert not relaunched & restarted
    assert eventually(lambda: not new_processes())
