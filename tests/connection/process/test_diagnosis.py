from types import SimpleNamespace

import pytest

from tests.connection.process.fakes import IDLE, eventually, finished, write_script
from unity_gym._connection.process import Stage
from unity_gym.errors import LaunchError, PlayerExitedError, PlayerTimeoutError


def last_words(player, stage=Stage.CONNECTING):
    return str(finished(player).exited_error(stage))


def test_an_exit_gives_the_code_the_command_and_the_log(launch, tmp_path):
    build = write_script(tmp_path / "My Game.x86_64", 'echo "out of cheese" > "$log"; exit 3')
    player = finished(launch(build=build, legacy_flags=False))
    error = player.exited_error(Stage.RUNNING)
    assert isinstance(error, PlayerExitedError)
    assert str(error).splitlines() == [
        "My Game.x86_64 exited with code 3 while running.",
        f"Command: '{build}' -batchmode -nographics --mlagents-port 1234 "
        f"-logFile {player.logs.path}",
        f"Log: {player.logs.path}",
        "  out of cheese",
    ]


def test_a_signal_is_named(launch):
    assert "was killed by SIGTERM during the handshake" in last_words(
        launch("kill -TERM $$"), Stage.HANDSHAKE
    )


def test_the_exit_code_of_a_dying_player_is_awaited(launch, monkeypatch):
    monkeypatch.setattr("unity_gym._connection.process.player._EXIT_CODE_SECONDS", 20)
    assert "exited with code 5" in str(launch("sleep 0.1; exit 5").exited_error(Stage.RUNNING))


def test_a_player_that_hung_up_but_lives_is_described_as_such(launch):
    message = str(launch().exited_error(Stage.RUNNING))
    assert message.startswith("Game.x86_64 closed the connection while running.")
    assert message.endswith("(empty)")


@pytest.mark.parametrize(
    ("stage", "silence", "cause"),
    [
        (Stage.CONNECTING, "did not connect", "Academy"),
        (Stage.HANDSHAKE, "did not finish the handshake", "version"),
        (Stage.FIRST_TICK, "sent no observations", "Decision Requester"),
        (Stage.RUNNING, "did not answer", "frozen"),
    ],
)
def test_a_timeout_names_the_stage_and_its_causes(launch, stage, silence, cause):
    error = launch().timeout_error(stage, 2.5, hint="Try this.")
    assert isinstance(error, PlayerTimeoutError)
    assert f"{silence} within 2.5 s.\n" in str(error)
    assert "\n- Try this.\n" in str(error)
    assert cause in str(error)


@pytest.mark.parametrize(
    ("line", "hint"),
    [
        (
            "Game: error while loading shared libraries: UnityPlayer.so: cannot open it",
            "The library UnityPlayer.so could not be loaded",
        ),
        (
            "DllNotFoundException: libgrpc_csharp_ext.x64.so assembly:<unknown assembly>",
            "The library libgrpc_csharp_ext.x64.so could not be loaded",
        ),
        ("Error: Couldn't open X display :3", "It could not open the display"),
        ("System.IO.IOException: disk full", "The game threw a C# exception: System.IO.IOE"),
        ("Exception: no floor", "The game threw a C# exception: Exception: no floor"),
    ],
)
def test_a_known_line_in_the_log_gets_its_hint(launch, line, hint):
    assert f"\n- {hint}" in last_words(launch(f'echo "{line}" >&2; exit 1'))


def test_an_exception_above_the_tail_is_still_named(launch):
    player = launch(f'{{ echo "NullReferenceException: no ball"; seq 100; }} > "$log"; {IDLE}')
    eventually(lambda: player.logs.tail().endswith("100"))
    assert "Exception" not in player.logs.tail()
    assert "NullReferenceException: no ball" in str(player.timeout_error(Stage.RUNNING, 1))


def test_a_missing_data_folder_is_a_hint_only_while_it_is_missing(launch, tmp_path):
    build = write_script(tmp_path / "Game.v2.x86_64", "exit 1")
    assert "no Game.v2_Data folder" in last_words(launch(build=build))
    (tmp_path / "Game.v2_Data").mkdir()
    assert "\n- " not in last_words(launch(build=build))


def test_a_proxy_is_suspected_only_before_the_connection(launch, monkeypatch):
    monkeypatch.setenv("grpc_proxy", "http://ann:secret@proxy.invalid")
    player = launch()
    message = str(player.timeout_error(Stage.CONNECTING, 1))
    assert "grpc_proxy" in message
    assert "secret" not in message
    assert "grpc_proxy" not in str(player.timeout_error(Stage.RUNNING, 1))


def test_a_wrapper_that_does_not_wait_is_told_to(launch):
    assert "must wait for the game" in last_words(launch("sleep 120 &"))


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"no program", "is damaged"), (b"#!/bin/sh\r\nexit\r\n", "interpreter is missing")],
)
def test_a_file_that_cannot_run_is_explained(launch, tmp_path, temp_folder, content, cause):
    build = tmp_path / "Game.x86_64"
    build.write_bytes(content)
    build.chmod(0o755)
    with pytest.raises(LaunchError, match=cause):
        launch(build=build)
    assert list(temp_folder.iterdir()) == []


@pytest.mark.parametrize(
    "line",
    [
        "No supported renderers found, exiting",
        "Unable to find a supported OpenGL core profile",
        "Desktop is 0 x 0 @ 0 Hz",
    ],
)
def test_a_player_with_nothing_to_draw_with_is_told_of_mesa(launch, monkeypatch, line):
    monkeypatch.setenv("DISPLAY", "unused")
    assert "Install Mesa and Xvfb" in last_words(launch(f'echo "{line}"; exit 1', graphics=True))


def test_an_empty_desktop_is_no_fault_without_graphics(launch):
    assert "Mesa" not in last_words(launch('echo "Desktop is 0 x 0 @ 0 Hz"; exit 1'))


@pytest.mark.parametrize("stage", Stage)
@pytest.mark.parametrize("graphics", [False, True])
def test_only_a_silent_window_is_told_of_run_in_background(launch, monkeypatch, stage, graphics):
    monkeypatch.setenv("DISPLAY", "unused")
    assert (
        "Run In Background" in str(launch(graphics=graphics).timeout_error(stage, 1))
    ) == graphics


def test_on_macos_a_kill_before_connecting_suggests_quarantine(launch, tmp_path, monkeypatch):
    player = finished(
        launch(build=write_script(tmp_path / "A B.app/Contents/MacOS/G", "kill -9 $$"))
    )
    monkeypatch.setattr("sys.platform", "darwin")
    message = last_words(player)
    assert f"xattr -dr com.apple.quarantine '{tmp_path}/A B.app'\n" in message
    assert "memory" not in message
    assert "ran out of memory" in last_words(player, Stage.RUNNING)


def test_on_macos_a_build_for_intel_needs_rosetta(launch, monkeypatch):
    def refuse(command, **more):
        raise OSError(86, "Bad CPU type in executable", command[0])

    monkeypatch.setattr("unity_gym._connection.process.player.ProcessTree", refuse)
    monkeypatch.setattr("sys.platform", "darwin")
    with pytest.raises(LaunchError, match="softwareupdate --install-rosetta"):
        launch()


def test_a_server_build_for_macos_is_not_told_to_rename_its_data(launch, tmp_path):
    build = write_script(tmp_path / "Game", "exit 1")
    (tmp_path / "Data").mkdir()
    assert "no Game_Data folder" in last_words(launch(build=build))
    (tmp_path / "UnityPlayer.dylib").touch()
    assert "\n- " not in last_words(launch(build=build))


def test_a_full_disk_is_named(launch, monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda folder: SimpleNamespace(total=10**9, free=0))
    assert "\n- The log's disk is full" in last_words(launch("exit 1"))
