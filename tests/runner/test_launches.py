"""What goes wrong, or must not, between naming a build and its first tick."""

import re
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.connection.process.fakes import IDLE, eventually, write_script
from tests.players.old import executable
from tests.runner.counting import assert_plays_exactly
from unity_gym import UnityEnv
from unity_gym.errors import LaunchError, PlayerExitedError, PlayerTimeoutError

NO_LIBRARY = "Game: error while loading shared libraries: libGLU.so.1: cannot open shared object"


def test_a_player_that_aborts_is_explained_without_waiting_for_the_timeout(tmp_path):
    build = write_script(
        tmp_path / "Game.x86_64", f'ulimit -c 0; echo {NO_LIBRARY} >"$log"; kill -ABRT $$'
    )
    with pytest.raises(PlayerExitedError, match="killed by SIGABRT before connecting") as caught:
        UnityEnv(build, timeout=3600)
    message = str(caught.value)
    assert "The library libGLU.so.1 could not be loaded" in message
    assert f"Command: {build} " in message
    assert message.endswith(NO_LIBRARY)
    assert Path(re.search("Log: (.*)", message)[1]).read_text().strip() == NO_LIBRARY


def test_a_player_that_never_connects_is_named_as_such_and_ended(tmp_path, children):
    with pytest.raises(PlayerTimeoutError, match=r"did not connect within 0\.1 s"):
        UnityEnv(write_script(tmp_path / "Game.x86_64", IDLE), timeout=0.1)
    assert not children()


@pytest.mark.parametrize("spelling", ["My Game", "My Game/Game", "My Game/Game.x86_64"])
def test_a_folder_a_stem_and_a_file_all_launch(tmp_path, spelling):
    write_script(tmp_path / "My Game/Game.x86_64", "exit 17")
    with pytest.raises(PlayerExitedError, match="exited with code 17"):
        UnityEnv(tmp_path / spelling)


def test_a_build_without_its_execute_bit_gets_the_chmod_line(tmp_path):
    write_script(tmp_path / "Game.x86_64", IDLE).chmod(0o644)
    with pytest.raises(LaunchError, match=r"chmod .*Game\.x86_64"):
        UnityEnv(tmp_path)


@pytest.mark.parametrize("name", ["unity-environment.log", "UnitySDK.log"])
def test_an_old_players_log_is_shown_only_if_this_launch_wrote_it(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    throw = f"printf 'Exception\\nKeyNotFoundException: no brain\\n' > {name}; exit 70"
    shown = rf"(?s)C# exception: KeyNotFoundException: no brain\n.*{name}"
    with pytest.raises(PlayerExitedError, match=shown):
        UnityEnv(write_script(tmp_path / "Old.x86_64", throw))

    with pytest.raises(PlayerExitedError) as caught:
        UnityEnv(write_script(tmp_path / "New.x86_64", "exit 1"))
    assert "KeyNotFoundException" not in str(caught.value)


def test_unitys_runtime_connects_though_the_proxy_is_dead(real_player, monkeypatch):
    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        for name in ("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{dead.getsockname()[1]}")
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        with UnityEnv(real_player("seeded"), timeout=20) as env:
            assert env.reset()[0] in env.observation_space


@pytest.mark.slow
def test_a_player_started_later_attaches_and_close_kills_nothing(tmp_path, capsys):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    game = executable(tmp_path, "0.16.0", "walkers")
    editor = write_script(
        tmp_path / "editor", f'"{game}" "$@"; echo "left with $?"; read -r _; exit 3'
    )
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(UnityEnv, None, port=port, timeout=60)
        eventually(lambda: capsys.readouterr().err)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen([editor, "--mlagents-port", str(port)], **pipes) as process:
            with waiting.result() as env:
                assert_plays_exactly(env, 1)
            assert process.stdout.readline() == b"left with 0\n"
    assert process.returncode == 3
