"""Settings for all tests, and the players that are made of Unity's own C#."""

import os
import signal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.scripted import Script
from unity_gym._connection.session import PlayerSource

pytest.register_assert_rewrite("tests.end_to_end.api3.rules")  # tests/compat uses it too

MONO_PLAYERS = Path(__file__).parents[1] / "build" / "mono"

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# The tests run side by side, and threads would only make them fight for the cores.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

# Hundreds of players start, and each would compile the package again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

# A shell's background job ignores Ctrl-C, and so would each process that a test interrupts.
signal.signal(signal.SIGINT, signal.default_int_handler)


def folder_from(variable, what):
    if variable not in os.environ:
        pytest.skip(f"needs {what}: set {variable}, as CONTRIBUTING.md describes")
    return Path(os.environ[variable])


@pytest.fixture(scope="session")
def real_player():
    """A function from a scene's name to its build on Unity's ML-Agents runtime, under Mono."""
    folder = Path(os.environ.get("UNITY_GYM_REAL_PLAYER") or MONO_PLAYERS).resolve()
    if folder == MONO_PLAYERS.resolve() and not any(folder.glob("*/*.x86_64")):
        pytest.skip("needs the ML-Agents runtime under Mono: run tests/players/mono/build.sh")
    return lambda scene, version="4.0.0": folder / version / f"{scene}.x86_64"


@pytest.fixture
def legacy_player(tmp_path, monkeypatch):
    """A function from a scene's name to its build on Unity's API-3 communicator, under Mono."""
    folder = folder_from("UNITY_GYM_LEGACY_PLAYER", "the API-3 player under Mono").resolve()
    monkeypatch.chdir(tmp_path)  # the player writes unity-environment.log where it starts
    return lambda scene: folder / f"{scene}.x86_64"


def pytest_collection_modifyitems(items):
    for item in items:
        if {"real_player", "legacy_player"} & set(item.fixturenames):
            item.add_marker("mono")
            item.add_marker("slow")
        elif "end_to_end" in item.path.parts:
            item.add_marker("slow")


def has_unexpected_skips(reporter):
    allowed = [f"set {name}," for name in os.environ.get("UNITY_GYM_ALLOWED_SKIPS", "").split()]
    reasons = {report.longrepr[2] for report in reporter.stats.get("skipped", ())}
    return any(not any(text in reason for text in allowed) for reason in reasons)


def pytest_sessionfinish(session):
    """Fail CI on what a user's run only reports.

    In CI everything is installed, so a skipped test is a test that went missing. Warnings are not
    errors elsewhere, since a new release of any library can bring one.
    """
    if not (reporter := session.config.pluginmanager.get_plugin("terminalreporter")):
        return
    for variable, what, are_there in (
        ("UNITY_GYM_NO_SKIPS", "skipped tests", has_unexpected_skips(reporter)),
        ("UNITY_GYM_NO_WARNINGS", "warnings", reporter.stats.get("warnings")),
    ):
        if are_there and os.environ.get(variable):
            reporter.write_line(f"\n{variable} is set, so the {what} fail this run.")
            session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture
def scripted(monkeypatch):
    """A function that makes a `Script`, which from then on stands in for every build."""

    def install(ticks, keys=(), by_key=None, **actions):
        script = Script(ticks, {None: actions, **(by_key or {})}, keys)
        monkeypatch.setattr(PlayerSource, "open", lambda *args, **more: script.open(*args, **more))
        return script

    return install
