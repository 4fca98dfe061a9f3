"""Finding, starting and losing a build, under a path with spaces and accents."""

import re
import socket
import sys
from pathlib import Path

import pytest

from tests.end_to_end.windows.builds import BALANCE, write_build
from unity_gym import UnityEnv
from unity_gym._connection.process.executable import find_executable
from unity_gym.errors import LaunchError, PlayerExitedError, PlayerTimeoutError

NAME = "Mon jeu é 猫"
ON_WINDOWS = sys.platform == "win32"


@pytest.fixture
def build(tmp_path):
    return lambda code: write_build(tmp_path / "Mes jeux à moi", NAME, code)


def test_a_file_a_stem_and_a_folder_name_the_program(build):
    program = build("")
    for spelling in (program, program.with_name(NAME), program.parent, f"{program.parent}/"):
        assert find_executable(spelling) == program


def test_a_build_gets_its_arguments_plays_and_leaves_nothing(build, temp_folder, new_processes):
    words = ["two words", 'a "quote"', "é猫", "C:\\end\\", "%PATH% & ^"]
    program = build(f"assert sys.argv[-{len(words)}:] == {words!r}{BALANCE}")
    with UnityEnv(program.parent, args=words, seed=1, timeout=120, graphics=False) as env:
        env.reset()
        assert env.step([0, 0])[1] == pytest.approx(0.1)
        assert len(list(temp_folder.iterdir())) == 1
        assert new_processes()
    assert not new_processes()
    assert not list(temp_folder.iterdir())


def test_a_crash_is_named_with_its_status_and_log(build, tmp_path):
    crash = "os._exit(-0x3FFFFFFB)" if ON_WINDOWS else "os.kill(os.getpid(), 15)"
    ending = "exited with code 3221225477 (0xC0000005)" if ON_WINDOWS else "was killed by SIGTERM"
    program, logs = build(f"print('Ça a planté', file=log); {crash}"), tmp_path / "journal été"
    with pytest.raises(PlayerExitedError) as caught:
        UnityEnv(program, log_dir=logs, timeout=3600, graphics=False)
    assert str(caught.value).startswith(f"{program.name} {ending} before connecting.")
    assert str(caught.value).endswith(f"Log: {logs / 'Player-0.log'}\n  Ça a planté")


def test_a_silent_build_times_out_and_is_ended_and_its_log_stays(build, new_processes):
    with pytest.raises(PlayerTimeoutError, match="did not connect within 1 s") as caught:
        UnityEnv(build("time.sleep(600)"), timeout=1)
    assert Path(re.search("Log: (.*?\\.log)", str(caught.value))[1]).exists()
    assert not new_processes()


def test_a_build_that_gives_up_is_read_while_it_holds_its_log(build):
    program = build("print('Will perform inference instead.', file=log); time.sleep(600)")
    with pytest.raises(PlayerExitedError, match="gave up before connecting"):
        UnityEnv(program, timeout=3600)


def test_a_damaged_program_is_named(build, temp_folder):
    program = build("")
    program.write_bytes(b"no program")
    with pytest.raises(LaunchError, match="is damaged"):
        UnityEnv(program)
    assert not list(temp_folder.iterdir())


def test_a_port_that_a_trainer_holds_on_every_address_is_in_use():
    with socket.create_server(("", 0)) as trainer, pytest.raises(LaunchError, match="is in use"):
        UnityEnv(None, port=trainer.getsockname()[1], timeout=1)
