import gc
import os
import signal
import subprocess
import sys
import threading
from contextlib import ExitStack
from pathlib import Path

import psutil
import pytest

from tests.connection.process.fakes import (
    IDLE,
    all_end,
    announced_process,
    eventually,
    finished,
    is_running,
    needs_a_shell,
    needs_xvfb,
    write_script,
)
from unity_gym._connection.process import Player, Stage
from unity_gym.errors import LaunchError

pytestmark = needs_a_shell

# Starts the game without exec, and both ignore a polite request to leave.
WRAPPER = "trap '' TERM HUP; sleep 120 & echo $!; wait"


@pytest.fixture
def start_owner(tmp_path):
    """A function that runs a scenario of owner.py, and gives its process, player and note."""
    with ExitStack() as stack:

        def start(scenario):
            build = write_script(tmp_path / "Game.x86_64", WRAPPER)
            owner = stack.enter_context(
                psutil.Popen(
                    [sys.executable, Path(__file__).with_name("owner.py"), scenario, build],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    text=True,
                    start_new_session=True,
                )
            )
            pid, _, note = owner.stdout.readline().strip().partition(" ")
            return owner, psutil.Process(int(pid)), note

        yield start


def new_children(before):
    return set(psutil.Process().children()) - before


@pytest.mark.parametrize("frozen", [False, True])
def test_close_ends_a_wrapper_and_its_game(launch, frozen):
    player = launch(WRAPPER)
    game = announced_process(player)
    if frozen:
        os.killpg(player.pid, signal.SIGSTOP)
    assert not player.has_exited()
    player.close()
    player.close()
    assert player.has_exited()
    assert not psutil.pid_exists(player.pid)
    assert all_end([game])


@pytest.mark.skipif(sys.platform != "linux", reason="descendants are found through /proc")
@pytest.mark.parametrize("escape", ["setsid", "timeout 120"])
def test_close_ends_a_game_that_left_the_process_group(launch, escape):
    player = launch(f"{escape} sh -c 'echo $$; {IDLE}'; exit")
    game = announced_process(player)
    assert os.getpgid(game.pid) != player.pid
    player.close()
    assert all_end([game])


def test_what_a_dead_wrapper_left_behind_is_ended(launch):
    player = launch(WRAPPER)
    game = announced_process(player)
    os.kill(player.pid, signal.SIGKILL)
    finished(player).close()
    assert all_end([game])


def test_close_works_after_the_watchdog_was_killed(launch):
    before = new_children(set())
    player = launch(WRAPPER)
    game = announced_process(player)
    (watchdog,) = new_children(before) - {psutil.Process(player.pid)}
    watchdog.kill()
    all_end([watchdog])
    player.close()
    assert new_children(before) == set()
    assert all_end([game])


def test_garbage_collection_ends_the_player(tmp_path, temp_folder):
    player = Player(write_script(tmp_path / "Game.x86_64", WRAPPER), port=1234, seed=7)
    family = [psutil.Process(player.pid), announced_process(player)]
    del player
    gc.collect()
    assert all_end(family)
    assert list(temp_folder.iterdir()) == []


def test_the_player_outlives_the_thread_that_launched_it(launch):
    players = []
    thread = threading.Thread(target=lambda: players.append(launch("sleep 0.2; exit 4")))
    thread.start()
    thread.join()
    assert "exited with code 4" in str(finished(players[0]).exited_error(Stage.RUNNING))


def test_launches_leak_no_process_descriptor_thread_or_file(launch, tmp_path, temp_folder):
    broken = write_script(tmp_path / "Broken.x86_64", "")
    broken.write_text("no program")
    gc.collect()
    this, before = psutil.Process(), new_children(set())
    descriptors, threads = this.num_fds(), threading.active_count()
    for _ in range(10):
        launch().close()
        finished(launch("exit 1")).close()
        with pytest.raises(LaunchError):
            launch(build=broken)
    assert new_children(before) == set()
    assert (this.num_fds(), threading.active_count()) == (descriptors, threads)
    assert list(temp_folder.iterdir()) == []


def test_a_stranger_that_got_the_players_id_is_left_alone():
    from unity_gym._connection.process.watchdog import Watchdog

    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, start_new_session=True) as stranger:
        child = subprocess.Popen(["true"])
        child.wait()
        child.pid = stranger.pid
        watchdog = Watchdog(None, gentle=False)
        watchdog.adopt(child)
        watchdog.end(child)
        watchdog.close()
    assert stranger.returncode == 0


@pytest.mark.parametrize("frozen", [False, True])
@pytest.mark.parametrize("death", ["exit", "terminate", "kill"])
def test_nothing_outlives_python(start_owner, temp_folder, death, frozen):
    owner, player, _ = start_owner("plain")
    family = owner.children(recursive=True)
    assert len(family) == 3
    if frozen:
        os.killpg(player.pid, signal.SIGSTOP)
    {"exit": owner.stdin.close, "terminate": owner.terminate, "kill": owner.kill}[death]()
    assert all_end(family)
    assert eventually(lambda: not any(temp_folder.iterdir()))


def test_a_log_that_an_error_named_outlives_a_killed_python(start_owner):
    owner, _, log_path = start_owner("after_an_error")
    family = owner.children(recursive=True)
    owner.kill()
    assert all_end(family)
    assert Path(log_path).exists()


def test_ctrl_c_at_the_terminal_does_not_reach_the_player(start_owner):
    owner, player, _ = start_owner("catching_interrupts")
    family = owner.children(recursive=True)
    os.killpg(owner.pid, signal.SIGINT)
    assert owner.stdout.readline() == "interrupted\n"
    assert all(map(is_running, family))
    assert os.getsid(player.pid) != owner.pid


def test_a_forked_child_never_ends_its_parents_player(start_owner):
    owner, player, log_path = start_owner("after_forks_have_left")
    assert is_running(player)
    assert len(owner.children(recursive=True)) == 3
    assert Path(log_path).exists()


def test_a_living_fork_does_not_keep_a_dead_parents_player_alive(start_owner):
    owner, player, fork = start_owner("with_a_living_fork")
    family = [player, *player.children()]
    owner.kill()
    assert all_end(family)
    assert is_running(psutil.Process(int(fork)))


def test_a_daemonic_worker_can_own_a_player_and_takes_it_along(start_owner):
    owner, player, _ = start_owner("in_a_daemonic_worker")
    family = owner.children(recursive=True)
    assert player in family
    owner.stdin.close()
    assert all_end(family)


@needs_xvfb
@pytest.mark.usefixtures("no_display")
def test_xvfb_does_not_outlive_a_killed_python(start_owner):
    owner, _, _ = start_owner("with_graphics")
    family = owner.children(recursive=True)
    assert "Xvfb" in [process.name() for process in family]
    owner.kill()
    assert all_end(family)


@pytest.mark.parametrize("name", ["SIGUSR1", "SIGUSR2", "SIGXCPU", "SIGTERM"])
def test_the_watchdog_survives_a_signal_to_the_whole_job(start_owner, name):
    owner, player, _ = start_owner("plain")
    family = owner.children(recursive=True)
    (watchdog,) = set(owner.children()) - {player}
    eventually(lambda: watchdog.status() == psutil.STATUS_SLEEPING)  # and so past its first line
    watchdog.send_signal(getattr(signal, name))
    owner.kill()
    assert all_end(family)


@pytest.mark.skipif(sys.platform != "linux", reason="descendants are found through /proc")
def test_a_daemon_ends_with_its_own_player_and_no_other(launch):
    players = [launch(f"(setsid sleep 120 & echo $!); {IDLE}") for _ in range(2)]
    first, second = map(announced_process, players)
    eventually(lambda: not psutil.Process(players[0].pid).children())
    players[0].close()
    assert all_end([first])
    assert is_running(second)
