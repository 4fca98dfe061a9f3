"""Importing is quiet."""

import pickle
import subprocess
import sys

import pytest

from unity_gym import errors

QUIET_IMPORT = """
import importlib, pkgutil, sys

def refuse(event, arguments):
    if event == "subprocess.Popen" and arguments[1] == ["/sbin/ldconfig", "-p"]:
        return  # A CUDA build of torch looks for its libraries, when the walk imports sb3.
    assert not event.startswith(("socket.", "subprocess.")), event

sys.addaudithook(refuse)
import unity_gym
public = [getattr(unity_gym, name) for name in unity_gym.__all__]
heavy = {"torch", "stable_baselines3", "typer", "rich", "h2", "grpc"} & sys.modules.keys()
assert not heavy, heavy
of_another_system = "watchdog" if sys.platform == "win32" else "windows_job"
extras = {"_learning", "_train", "demos", "notebook", "onnx", "rllib", "sb3", "tianshou", "torchrl"}
extras |= {"cluster"}
for module in pkgutil.walk_packages(unity_gym.__path__, "unity_gym."):
    if {"__main__", of_another_system, *extras}.isdisjoint(module.name.split(".")):
        importlib.import_module(module.name)
        print(module.name)
"""


def test_importing_opens_no_socket_and_loads_no_extra():
    done = subprocess.run([sys.executable, "-c", QUIET_IMPORT], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "unity_gym._connection.transport.listener" in done.stdout


def test_a_missing_extra_is_named():
    script = "import sys, unity_gym; sys.modules['stable_baselines3'] = None; unity_gym.sb3"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "needs the sb3 extra" in done.stderr


@pytest.mark.parametrize("name", sorted(set(errors.__all__) - {"UnityWarning"}))
def test_errors_cross_processes_whole(name):
    error = pickle.loads(pickle.dumps(getattr(errors, name)("cause\nand cure")))
    assert (type(error).__name__, str(error)) == (name, "cause\nand cure")
    assert isinstance(error, errors.UnityError)


def test_every_public_name_exists_and_pickles_name_no_private_module():
    import unity_gym

    public = {name: getattr(unity_gym, name) for name in dir(unity_gym)}
    classes = [value for name, value in public.items() if name.startswith(("Unity", "Simul"))]
    assert len(classes) == 7
    for kind in (*classes, unity_gym.side_channels.UniformSampler):
        assert b"unity_gym._" not in pickle.dumps(kind)
        assert pickle.loads(pickle.dumps(kind)) is kind
