import sys

import psutil
import pytest

from tests.connection.process.fakes import (
    IDLE,
    all_end,
    eventually,
    finished,
    needs_xvfb,
    write_script,
    x_accepts,
)
from unity_gym._connection.process import XVFB_ADVICE, Stage, can_show_graphics
from unity_gym.errors import LaunchError

pytestmark = pytest.mark.usefixtures("no_display")

PRINT_DISPLAY = 'echo "${DISPLAY-none}"'


@pytest.fixture
def linux_without_xvfb(tmp_path, monkeypatch):
    """The only folder on PATH, which starts empty."""
    monkeypatch.setattr(sys, "platform", "linux")
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    return tmp_path / "bin"


def servers():
    return [child for child in psutil.Process().children() if child.name() == "Xvfb"]


@needs_xvfb
def test_players_share_one_xvfb_until_the_last_closes(launch):
    first, second = (launch(f"{PRINT_DISPLAY}; {IDLE}", graphics=True) for _ in range(2))
    display = eventually(first.logs.tail)
    assert eventually(second.logs.tail) == display
    (server,) = servers()
    assert server.net_connections("inet") == []

    first.close()
    assert x_accepts(display, psutil.Process(second.pid).environ()["XAUTHORITY"])

    second.close()
    assert servers() == []


@needs_xvfb
def test_a_dead_xvfb_is_replaced_at_the_next_launch(launch):
    launch(graphics=True)
    (dead,) = servers()
    dead.terminate()
    all_end([dead])
    launch(graphics=True)
    (replacement,) = servers()
    assert replacement != dead


@needs_xvfb
def test_a_failed_launch_leaves_no_xvfb(launch, tmp_path):
    build = write_script(tmp_path / "Game.x86_64", "")
    build.write_text("no program")
    with pytest.raises(LaunchError) as held_with_its_traceback:
        launch(build=build, graphics=True)
    assert servers() == []
    assert "Cannot start" in str(held_with_its_traceback.value)


def test_xvfb_may_tidy_up_before_it_ends(launch, linux_without_xvfb, tmp_path):
    tidy = f"trap 'echo done > {tmp_path}/tidied; exit' TERM; echo 77; /bin/sleep 120 & wait"
    write_script(linux_without_xvfb / "Xvfb", tidy)
    assert can_show_graphics()
    player = finished(launch(PRINT_DISPLAY, graphics=True))
    assert player.logs.tail() == ":77"
    player.close()
    assert (tmp_path / "tidied").read_text() == "done\n"


def test_an_xvfb_that_fails_is_quoted(launch, linux_without_xvfb, temp_folder):
    write_script(linux_without_xvfb / "Xvfb", "echo no fonts >&2; exit 1")
    with pytest.raises(LaunchError, match=r"Xvfb did not start.*\nno fonts"):
        launch(graphics=True)
    assert list(temp_folder.iterdir()) == []


def test_headless_and_builtin_players_start_no_xvfb(launch, linux_without_xvfb, tmp_path):
    write_script(linux_without_xvfb / "Xvfb", f"echo > {tmp_path}/started; exit 1")
    launch("exit").close()
    launch(build="builtin:nonesuch", graphics=True).close()
    assert not (tmp_path / "started").exists()


@pytest.mark.parametrize(("variable", "seen"), [("DISPLAY", "mine"), ("WAYLAND_DISPLAY", "none")])
def test_an_existing_display_is_used(launch, monkeypatch, variable, seen):
    monkeypatch.setenv(variable, "mine")
    assert can_show_graphics()
    assert finished(launch(PRINT_DISPLAY, graphics=True)).logs.tail() == seen


@pytest.mark.usefixtures("linux_without_xvfb")
def test_without_xvfb_the_player_starts_and_its_failure_says_what_to_install(launch):
    assert not can_show_graphics()
    player = finished(launch(f"{PRINT_DISPLAY}; exit 1", graphics=True))
    assert player.logs.tail() == "none"
    assert XVFB_ADVICE in str(player.exited_error(Stage.CONNECTING))


@pytest.mark.usefixtures("linux_without_xvfb")
@pytest.mark.parametrize("platform", ["darwin", "win32"])
def test_other_systems_always_have_a_screen(monkeypatch, platform):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", platform)
        assert can_show_graphics()
