"""Finding and starting a build by hand. Unity's package gives the module its name."""

import subprocess
import sys

from unity_gym._connection.process.executable import find_executable
from unity_gym.compat.mlagents_envs.exception import UnityEnvironmentException
from unity_gym.errors import LaunchError


def get_platform() -> str:
    """Return `sys.platform`."""
    return sys.platform


def validate_environment_path(env_path: str) -> str | None:
    """Return the executable that a path names, or None if there is none."""
    try:
        return str(find_executable(env_path))
    except LaunchError:
        return None


def launch_executable(file_name: str, args: list[str]) -> "subprocess.Popen[bytes]":
    """Start a build, which is then the caller's to end, or raise `UnityEnvironmentException`."""
    try:
        return subprocess.Popen([find_executable(file_name), *args], start_new_session=True)
    except (LaunchError, OSError) as error:
        raise UnityEnvironmentException(str(error)) from None
