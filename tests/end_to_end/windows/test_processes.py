"""No process outlives its owner, and Ctrl-C reaches Python alone."""

import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.connection.process.fakes import all_end, eventually, is_running
from unity_gym._connection.process.child_process import ProcessTree
from unity_gym._connection.process.logs import Logs

ON_WINDOWS = sys.platform == "win32"
# It starts a server that shares its output, and either stays or leaves.
WRAPPER = """
import subprocess, sys, time
server = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"], stdout=sys.stdout)
print(server.pid, flush=True)
time.sleep(float(sys.argv[1]))
"""
OWNER = """
import ctypes, os, signal, sys, threading, time
import psutil, unity_gym

def press_ctrl_c():
    if sys.platform == "win32":
        os.kill(0, signal.CTRL_C_EVENT)  # to every process of this console, which is our own
    else:
        os.killpg(0, signal.SIGINT)

signal.signal(signal.SIGINT, signal.default_int_handler)
if sys.platform == "win32":
    ctypes.windll.kernel32.SetConsoleCtrlHandler(None, False)  # in case a parent turned it off
env = unity_gym.UnityEnv("builtin:balance", timeout=120)
env.reset()
family = psutil.Process().children(recursive=True)
try:
    threading.Timer(0.2, press_ctrl_c).start()
    deadline = time.monotonic() + 60
    while time.monotonic() < deadline:
        if any(env.step([0, 0])[2:4]):
            env.reset()
    sys.exit("Ctrl-C has not arrived.")
except KeyboardInterrupt:
    time.sleep(0.5)
    print(all(p.is_running() and p.status() != psutil.STATUS_ZOMBIE for p in family))
env.reset()
print(env.step([0, 0])[0].shape, flush=True)
sys.stdin.read()
"""


@pytest.mark.parametrize("wrapper_stays", [True, False])
def test_close_ends_a_whole_tree_so_that_its_log_can_be_removed(temp_folder, wrapper_stays):
    logs = Logs(None, 0, [])
    with logs.output_path.open("ab") as output:
        command = [sys.executable, "-c", WRAPPER, str(600 * wrapper_stays)]
        streams = {"stdout": output.fileno(), "stderr": subprocess.DEVNULL}
        tree = ProcessTree(command, environment=os.environ, **streams)
    server = psutil.Process(int(eventually(logs.tail)))
    assert is_running(server)
    if not wrapper_stays:
        assert tree.exit_code(wait=60) == 0
    tree.close()
    logs.close()
    assert tree.exit_code() is not None
    assert not list(temp_folder.iterdir())
    assert all_end([server])


def test_ctrl_c_spares_the_player_and_a_killed_python_does_not():
    alone = {"creationflags": subprocess.CREATE_NO_WINDOW} if ON_WINDOWS else {}
    with psutil.Popen(
        [sys.executable, "-c", OWNER],
        cwd=Path(__file__).parents[3],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
        **alone,
    ) as owner:
        try:
            assert [owner.stdout.readline() for _ in range(2)] == ["True\n", "(6,)\n"]
            family = owner.children(recursive=True)
            assert any("--mlagents-port" in process.cmdline() for process in family)
        finally:
            owner.kill()
        assert all_end(family)
