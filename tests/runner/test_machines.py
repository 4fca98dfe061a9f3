"""Unusual machines and processes. Each fault is made inside the test's own processes."""

import errno
import os
import pickle
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

import unity_gym
from tests.connection.process.fakes import BALANCE, all_end, needs_a_shell, write_script
from tests.scripted import asks
from unity_gym import UnityEnv, UnityVectorEnv, demos
from unity_gym.errors import LaunchError, PlayerExitedError

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's own interfaces")


def output_of(script, *args, **more):
    done = subprocess.run(
        [sys.executable, "-c", script, *map(str, args)], capture_output=True, text=True, **more
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def test_a_loopback_with_no_address_is_named(monkeypatch):
    def refuse(*args, **more):
        raise OSError(errno.EADDRNOTAVAIL, "Cannot assign requested address")

    monkeypatch.setattr(socket, "create_server", refuse)
    with pytest.raises(LaunchError, match="loopback interface is down"):
        UnityEnv("builtin:balance")


def test_a_localhost_that_does_not_resolve_is_named(monkeypatch):
    def refuse(*args, **more):
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    with pytest.raises(LaunchError, match=r"127\.0\.0\.1 localhost` to the hosts file"):
        UnityEnv("builtin:balance")


FEW_FILES = """
import os, resource, sys
from unity_gym import UnityVectorEnv
from unity_gym.errors import LaunchError

for limit in [*range(3, 20), 64]:
    resource.setrlimit(resource.RLIMIT_NOFILE, (limit, 256))
    try:
        UnityVectorEnv(sys.argv[1], 40)
    except LaunchError as error:
        print(limit, error)
"""


@pytest.mark.slow
@needs_a_shell
def test_the_limit_of_open_files_is_named_wherever_it_strikes(tmp_path, temp_folder):
    lines = output_of(FEW_FILES, write_script(tmp_path / "Game.x86_64", "exec sleep 120"))
    assert len(lines) == 18
    for line in lines:
        assert f"limit of open files (`ulimit -n` is {line.split()[0]})" in line
    assert not list(temp_folder.iterdir())


@pytest.mark.parametrize(
    ("call", "code", "cause"),
    [
        ("socket.socket.accept", errno.EMFILE, "limit of open files"),
        ("subprocess.Popen", errno.EAGAIN, "limit of processes and threads"),
        ("pathlib.Path.touch", errno.ENOSPC, "The disk is full"),
    ],
)
def test_what_has_run_out_is_named(monkeypatch, temp_folder, call, code, cause):
    def refuse(*args, **more):
        raise OSError(code, os.strerror(code))

    # As the system's own refusal, and not one from the caller's code.
    monkeypatch.setattr(
        "unity_gym._connection.transport.listener.raised_by_caller", lambda error: False
    )
    monkeypatch.setattr(call, refuse)
    with pytest.raises(LaunchError, match=cause):
        UnityEnv("builtin:balance")
    assert not list(temp_folder.iterdir())


@needs_a_shell
def test_with_sigchld_ignored_the_status_is_unknown_and_not_0(tmp_path):
    before = signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    try:
        with pytest.raises(PlayerExitedError, match=r"(?s)unknown status.*SIGCHLD") as caught:
            UnityEnv(write_script(tmp_path / "Game.x86_64", "exit 3"), graphics=False)
    finally:
        signal.signal(signal.SIGCHLD, before)
    assert "wrapper script must wait" not in str(caught.value)


NO_STDERR = """
import os, numpy, unity_gym

make = unity_gym.UnityVectorEnv
os.close(0), os.close(2)
with make("builtin:balance", 2) as env:
    env.reset()
    for _ in range(3):
        os.write(2, b"a native library's complaint")
        rewards = env.step(numpy.zeros((2, 2)))[1]
    print(len(rewards), [os.path.samestat(os.fstat(n), os.stat(os.devnull)) for n in (0, 2)])
"""


@pytest.mark.slow
@needs_a_shell
def test_a_closed_stderr_does_not_become_a_players_socket():
    assert output_of(NO_STDERR) == ["2 [True, True]"]


PACKED = """
import sys

def refuse_pettingzoo(event, arguments):
    if event == "import" and arguments[0] == "pettingzoo":
        raise FileNotFoundError("As when PettingZoo looks for its source files.")

sys.addaudithook(refuse_pettingzoo)
sys.frozen = True
import unity_gym
try:
    unity_gym.UnityEnv("builtin:balance")
except unity_gym.errors.LaunchError as error:
    print(unity_gym.__file__, error, sep="\\n")
"""


def test_a_packed_app_imports_without_data_files_and_does_not_launch_itself(tmp_path):
    package = Path(unity_gym.__file__).parent
    for module in package.rglob("*.py"):
        copy = tmp_path / module.relative_to(package.parent)
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(module.read_bytes())
    file, error = output_of(PACKED, cwd=tmp_path)
    assert Path(file).resolve().is_relative_to(tmp_path.resolve())
    assert "a packed app has none" in error


@pytest.fixture
def deleted_folder(tmp_path, monkeypatch):
    (tmp_path / "gone").mkdir()
    monkeypatch.chdir(tmp_path / "gone")
    monkeypatch.setenv("PYTHONPATH", "relative")
    (tmp_path / "gone").rmdir()


@needs_a_shell
@pytest.mark.usefixtures("deleted_folder")
def test_a_deleted_working_directory_matters_only_to_relative_paths():
    with UnityEnv("builtin:balance") as env:
        assert env.reset()[0].shape == (6,)
    with pytest.raises(LaunchError, match="working directory has been deleted"):
        UnityEnv("Game")
    with pytest.raises(ValueError, match="working directory has been deleted"):
        UnityEnv("builtin:balance", log_dir="logs")


@pytest.mark.slow
@on_linux
@pytest.mark.parametrize("server", ["timeout 60 sleep 60", "setsid sleep 60", "sleep 60"])
def test_a_wrappers_server_ends_with_a_game_that_quits_by_itself(tmp_path, children, server):
    with UnityEnv(write_script(tmp_path / "Game.x86_64", f"{server} & {BALANCE}")):
        family = children()
        assert "sleep" in [process.name() for process in family]
    assert all_end(family)


def test_an_empty_path_launches_nothing(tmp_path, monkeypatch):
    write_script(tmp_path / "Game.x86_64", "exit 1")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(LaunchError, match="path is empty"):
        UnityEnv("")


@needs_a_shell
def test_a_home_that_does_not_exist_is_named():
    with pytest.raises(LaunchError, match="home folder"):
        UnityEnv("~no-such-user/Game")
    with pytest.raises(ValueError, match="home folder"):
        UnityEnv("builtin:balance", log_dir="~no-such-user/logs")
    with pytest.raises(ValueError, match="home folder"):
        demos.read("~no-such-user/a.demo")


def test_a_name_that_only_begins_with_a_tilde_is_that_file(scripted, tmp_path, monkeypatch):
    script = scripted([[asks(0)]])
    (tmp_path / "~old").mkdir()
    monkeypatch.chdir(tmp_path)
    UnityEnv("~old/Game").close()
    assert script.players[0].build == str(tmp_path / "~old" / "Game")


@pytest.mark.parametrize("kind", [UnityEnv, UnityVectorEnv, unity_gym.Simulation])
@pytest.mark.parametrize("by_keyword", [False, True])
def test_a_pickle_opened_elsewhere_has_the_same_build_and_log_folder(
    scripted, tmp_path, monkeypatch, kind, by_keyword
):
    script = scripted([[asks(0)]] * 9)
    monkeypatch.chdir(tmp_path)
    with kind(build="Game", log_dir="logs") if by_keyword else kind("Game", log_dir="logs") as env:
        monkeypatch.chdir(tmp_path.parent)
        pickle.loads(pickle.dumps(env)).close()
    first, copy = script.players
    assert copy.build == first.build == str(tmp_path / "Game")
    assert copy.options.player.log_dir == tmp_path / "logs"


def test_the_editors_invitation_names_run_in_background(capsys):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with pytest.raises(unity_gym.errors.PlayerTimeoutError):
        UnityEnv(None, port=port, timeout=0.05)
    assert '"Run In Background"' in capsys.readouterr().err
