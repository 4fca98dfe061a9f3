"""Trouble that Unity only writes to its log, and a camera that crashes a player with no screen."""

import shutil
import sys
import warnings

import pytest

from tests.connection.process.fakes import BALANCE, IDLE, needs_a_shell, write_script
from unity_gym import UnityEnv
from unity_gym.errors import PlayerExitedError, UnityWarning

pytestmark = needs_a_shell

NULL_DEVICE = "GraphicsDeviceType is Null. This will likely crash when trying to render."
NO_TRAINER = (
    "Couldn't connect to trainer on port 1 using API version 1.5.0. Will perform inference instead."
)
NO_GRPC = (
    "Unexpected exception when trying to initialize communication: System.IO.IOException: "
    "Error loading native library"
)


@pytest.fixture
def camera_build(tmp_path, monkeypatch):
    """A function that writes a build which crashes without graphics, and notes its launches."""
    monkeypatch.setenv("DISPLAY", "unused")

    def write(with_graphics):
        crash = f'echo "{NULL_DEVICE}" >"$log"; ulimit -c 0; kill -SEGV $$'
        body = (
            f'echo "$1" >>"$0.launches"; [ "$1" = -batchmode ] && {{ {crash}; }}\n{with_graphics}'
        )
        return write_script(tmp_path / "Game.x86_64", body)

    return write


def launches(build):
    words = build.with_name(f"{build.name}.launches").read_text().split()
    return ["headless" if word == "-batchmode" else "graphics" for word in words]


@pytest.mark.slow
def test_a_build_that_dies_headless_plays_with_graphics_and_the_same_seed(camera_build):
    build = camera_build(BALANCE)
    with pytest.warns(UnityWarning, match="(?s)died without graphics.*SIGSEGV") as caught:
        env = UnityEnv(build, seed=3)
    with env, UnityEnv("builtin:balance", seed=3) as reference:
        assert env.reset()[0].tolist() == reference.reset()[0].tolist()
        env.reset(seed=4)
    assert len(caught) == 1
    assert launches(build) == ["headless", "graphics", "graphics"]


def test_graphics_are_tried_only_once_and_both_failures_are_told(camera_build):
    build = camera_build("exit 7")
    with pytest.raises(PlayerExitedError, match=r"(?s)\AGame.x86_64 was killed by SIGSEGV.*code 7"):
        UnityEnv(build)
    assert launches(build) == ["headless", "graphics"]


def test_with_graphics_refused_there_is_one_launch_and_the_hint(camera_build):
    build = camera_build(BALANCE)
    with pytest.raises(PlayerExitedError, match=r"- It has a camera.*Pass graphics=True"):
        UnityEnv(build, graphics=False)
    assert launches(build) == ["headless"]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a screen")
@pytest.mark.parametrize("has_broken_xvfb", [False, True])
def test_with_no_screen_to_try_the_first_failure_is_told(
    camera_build, monkeypatch, tmp_path, has_broken_xvfb
):
    build = camera_build(BALANCE)
    if has_broken_xvfb:
        write_script(tmp_path / "Xvfb", "exit 1")
    monkeypatch.setenv("PATH", str(tmp_path))
    for name in ("DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    with pytest.raises(PlayerExitedError, match=r"It has a camera.*Xvfb") as caught:
        UnityEnv(build)
    assert ("Xvfb did not start" in str(caught.value)) == has_broken_xvfb
    assert launches(build) == ["headless"]


def test_a_build_that_has_played_headless_is_not_given_graphics(tmp_path, monkeypatch):
    monkeypatch.setenv("DISPLAY", "unused")
    body = (
        f'[ -e "$0.launches" ] && dies=1; echo "$1" >>"$0.launches"; [ $dies ] && exit 1; {BALANCE}'
    )
    build = write_script(tmp_path / "Game.x86_64", body)
    with UnityEnv(build) as env, pytest.raises(PlayerExitedError):
        env.reset(seed=1)
    assert launches(build) == ["headless", "headless"]


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ([NO_GRPC, NO_TRAINER], "C# exception: System.IO.IOException: Error loading native"),
        ([NO_TRAINER], "It could not reach Python on localhost"),
        (["Couldn't create thread. Error 0x0"], r"limit of processes and threads \(`ulimit -u` is"),
    ],
)
def test_a_player_that_gives_up_and_runs_on_is_an_error_at_once(tmp_path, children, lines, cause):
    say = "; ".join(f'echo "{line}" >>"$log"' for line in lines)
    build = write_script(tmp_path / "Game.x86_64", f"{say}; {IDLE}")
    with pytest.raises(
        PlayerExitedError, match=f"(?s)gave up before connecting.*{cause}"
    ) as caught:
        UnityEnv(build, timeout=3600)
    assert "active Agent" not in str(caught.value)
    assert not children()


def test_an_earlier_runs_log_is_not_held_against_a_player(tmp_path):
    log = tmp_path / "Player.log"
    log.write_text(f"{NO_TRAINER}\n")
    with UnityEnv("builtin:balance", args=["-logFile", log]) as env:
        assert env.reset()[0].shape == (6,)


def test_unitys_runtime_without_its_grpc_library_is_quoted(real_player, tmp_path):
    original = real_player("seeded")
    without = shutil.ignore_patterns("libgrpc_csharp_ext*")
    shutil.copytree(original.parent, tmp_path / "copy", ignore=without)
    with pytest.raises(PlayerExitedError, match=r"(?s)gave up.*C# exception: .*native library"):
        UnityEnv(tmp_path / "copy" / original.name, timeout=3600, args=["--idle", 10**6])


def test_an_exception_in_every_step_of_unitys_runtime_warns_once(real_player):
    with warnings.catch_warnings(record=True) as caught, UnityEnv(real_player("throws")) as env:
        warnings.simplefilter("always")
        env.reset()
        for _ in range(40):
            env.step([0])
    (warning,) = caught
    assert warning.category is UnityWarning
    assert "C# exception: System.IndexOutOfRangeException: Index was" in str(warning.message)
