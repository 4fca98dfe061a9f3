import os
import select
import shutil
import socket
import subprocess
import sys
import venv
from pathlib import Path

import pytest

import unity_gym
from tests.connection.process.fakes import finished, needs_a_shell
from unity_gym._connection.process import Stage, is_builtin
from unity_gym._connection.process.command_line import bypass_proxy

PRINT_ARGS = 'printf "%s\\n" "$@"'
PROXY = "http://proxy.invalid:3128"


def printed(player):
    return finished(player).logs.tail().splitlines()


def test_one_command_line_serves_every_generation(launch):
    player = launch(PRINT_ARGS, args=["--level", "two words", 3, Path("a/b")])
    assert printed(player) == [
        *["-batchmode", "-nographics", "--port", "1234", "--seed", "7", "--mlagents-port", "1234"],
        *["-logFile", str(player.logs.path), "--level", "two words", "3", "a/b"],
    ]


def test_headless_and_legacy_flags_can_be_left_out(launch, monkeypatch):
    monkeypatch.setenv("DISPLAY", "unused")
    player = launch(PRINT_ARGS, graphics=True, legacy_flags=False)
    assert printed(player) == ["--mlagents-port", "1234", "-logFile", str(player.logs.path)]


def test_the_users_log_flag_replaces_ours_in_any_letter_case(launch):
    arguments = printed(launch(PRINT_ARGS, args=["-LOGFILE", "-"]))
    assert arguments[-3:] == ["1234", "-LOGFILE", "-"]


def test_the_player_shares_the_callers_working_directory(launch, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert printed(launch("pwd -P")) == [str(tmp_path)]


def test_the_player_bypasses_the_proxy_for_loopback_only(launch, monkeypatch):
    monkeypatch.setenv("https_proxy", PROXY)
    monkeypatch.setenv("no_proxy", "intranet")
    player = launch('echo "$https_proxy $no_proxy"')
    assert printed(player) == [f"{PROXY} intranet,localhost,127.0.0.1"]
    assert os.environ["no_proxy"] == "intranet"


def test_unitys_runtime_dials_us_and_not_the_proxy(launch, real_player, monkeypatch):
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        socket.create_server(("127.0.0.1", 0)) as proxy,
    ):
        for name in ("http_proxy", "https_proxy", "grpc_proxy"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{proxy.getsockname()[1]}")
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        launch(build=real_player("seeded"), port=listener.getsockname()[1])
        dialled, _, _ = select.select([listener, proxy], [], [], 60)
        assert dialled == [listener]


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({}, {"no_proxy": "localhost,127.0.0.1"}),
        ({"NO_PROXY": "a"}, dict.fromkeys(["no_proxy", "NO_PROXY"], "a,localhost,127.0.0.1")),
        (
            {"no_grpc_proxy": "b"},
            {"no_proxy": "localhost,127.0.0.1", "no_grpc_proxy": "b,localhost,127.0.0.1"},
        ),
    ],
)
def test_every_spelling_of_the_exemptions_is_extended(given, expected):
    assert bypass_proxy({"HTTP_PROXY": PROXY, **given}) == {"HTTP_PROXY": PROXY, **expected}


def test_a_wildcard_exemption_removes_the_proxies():
    assert bypass_proxy({"grpc_proxy": PROXY, "no_proxy": "*"}) == {"no_proxy": "*"}


def test_without_a_proxy_the_environment_is_unchanged():
    assert bypass_proxy({"NO_PROXY": "a", "http_proxy": ""}) == {"NO_PROXY": "a", "http_proxy": ""}


def test_only_a_string_with_the_prefix_is_builtin():
    builds = ["builtin:balance", "builds/builtin:x", Path("builtin:balance"), None]
    assert [is_builtin(build) for build in builds] == [True, False, False, False]


def test_an_unknown_builtin_scene_lists_the_known_ones(launch):
    message = str(finished(launch(build="builtin:nonesuch")).exited_error(Stage.CONNECTING))
    assert message.startswith("builtin:nonesuch exited with code 2 before connecting.\nCommand: ")
    assert "balance" in message


@needs_a_shell
def test_a_builtin_scene_imports_the_parents_copy_of_the_package(tmp_path):
    source, copy = Path(unity_gym.__file__).parent, tmp_path / "vendored" / "unity_gym"
    shutil.copytree(source / "_connection/process", copy / "_connection/process")
    (copy / "_schema").mkdir()
    for name in ("errors", "_files", "_connection/machine", "_reporting", "_schema/file_heads"):
        shutil.copy(source / f"{name}.py", copy / f"{name}.py")
    (copy / "__init__.py").touch()
    (copy / "_builtin.py").write_text("import sys; print(__file__, *sys.argv[1:3])")
    if sys.version_info >= (3, 11):  # Before, nothing keeps -m out of the working directory.
        (tmp_path / "unity_gym.py").touch()
    venv.create(tmp_path / "bare", symlinks=True)
    program = f"""
import sys; sys.path.insert(0, {str(copy.parent)!r})
from unity_gym._connection.process import Player
player = Player("builtin:scene", port=1234, seed=7, log_dir="logs")
while not player.has_exited():
    pass
print(player.logs.tail())
"""
    output = subprocess.check_output([tmp_path / "bare/bin/python", "-c", program], cwd=tmp_path)
    assert output.decode() == f"{copy / '_builtin.py'} scene -batchmode\n"
