import tempfile
from contextlib import ExitStack

import pytest

from tests.connection.process.fakes import IDLE, write_script
from unity_gym._connection.process import Player


@pytest.fixture(autouse=True)
def temp_folder(tmp_path, monkeypatch):
    """The folder for temporary logs, in this process and its children. It starts empty."""
    folder = tmp_path / "temp"
    folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    monkeypatch.setenv("TMPDIR", str(folder))
    return folder


@pytest.fixture
def no_display(monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)


@pytest.fixture
def launch(tmp_path_factory):
    """A function that starts a shell script, or else `build`, as a player for this test."""
    with ExitStack() as stack:

        def start(body=IDLE, *, build=None, **options):
            build = build or write_script(tmp_path_factory.mktemp("build") / "Game.x86_64", body)
            player = Player(build, **{"port": 1234, "seed": 7, **options})
            stack.callback(player.close)
            return player

        yield start
