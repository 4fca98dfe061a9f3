"""The command line and the environment that a player starts with."""

import os
import sys
import sysconfig
from collections.abc import Mapping
from pathlib import Path

from unity_gym.errors import LaunchError

_BUILTIN_PREFIX = "builtin:"
_PACKAGE = Path(__file__).parents[2]
_PROXY_VARIABLES = ("grpc_proxy", "https_proxy", "http_proxy", "all_proxy")
_LOOPBACK = "localhost,127.0.0.1"


def is_builtin(build: object) -> bool:
    """Tell whether `build` has the form `"builtin:NAME"`."""
    return isinstance(build, str) and build.startswith(_BUILTIN_PREFIX)


def has_builtin_scene(name: str) -> bool:
    """Tell whether a built-in scene has this name."""
    return any(file.stem == name for file in (_PACKAGE / "_builtin" / "scenes").glob("[!_]*.py"))


def builtin_program(build: str) -> list[str]:
    """Return the start of the command that plays `"builtin:NAME"`."""
    # In a packed app, sys.executable is the app, which would start itself without end.
    if getattr(sys, "frozen", False) or "__compiled__" in globals() or not sys.executable:
        raise LaunchError(
            f"{build} needs a Python interpreter to run in, and a packed app has none. Give the "
            "path of a Unity build."
        )
    return [sys.executable, "-m", "unity_gym._builtin", build.removeprefix(_BUILTIN_PREFIX)]


def builtin_variables() -> dict[str, str]:
    """Return the variables that make another Python import this same copy of the package."""
    # The package may lie in site-packages, whose backports must not shadow the standard library.
    folders = [sysconfig.get_path("stdlib"), str(_PACKAGE.parent)]
    if inherited := os.environ.get("PYTHONPATH"):
        folders.append(inherited)
    # Without PYTHONSAFEPATH, -m searches the working directory before all of these.
    return {"PYTHONPATH": os.pathsep.join(folders), "PYTHONSAFEPATH": "1"}


def player_flags(*, port: int, seed: int, graphics: bool, legacy_flags: bool) -> list[str]:
    """Return the flags of all generations. A player ignores those that it does not know."""
    headless = [] if graphics else ["-batchmode", "-nographics"]
    legacy = ["--port", str(port), "--seed", str(seed)] if legacy_flags else []
    return [*headless, *legacy, "--mlagents-port", str(port)]


def proxy_variables(environment: Mapping[str, str]) -> list[str]:
    """Return the names of the variables in `environment` that select a proxy."""
    return sorted(
        name for name, value in environment.items() if value and name.lower() in _PROXY_VARIABLES
    )


def bypass_proxy(environment: Mapping[str, str]) -> dict[str, str]:
    """Return a copy that exempts loopback from proxies, which gRPC uses even for localhost."""
    result = dict(environment)
    if not (proxies := proxy_variables(environment)):
        return result
    exempt = environment.get("no_proxy") or environment.get("NO_PROXY", "")
    if exempt == "*":
        # gRPC does not know this wildcard, and other programs know it only when it stands alone.
        return {name: value for name, value in result.items() if name not in proxies}
    result["no_proxy"] = f"{exempt},{_LOOPBACK}".lstrip(",")
    # Newer gRPC prefers no_grpc_proxy, and Windows has only the upper-case spellings.
    for name in environment:
        if name.lower() in ("no_proxy", "no_grpc_proxy"):
            result[name] = f"{environment[name] or exempt},{_LOOPBACK}".lstrip(",")
    return result
