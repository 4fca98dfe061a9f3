"""Builds that leave the scene's own account behind, one for each time they are launched."""

import re
import shlex
import tempfile
from pathlib import Path
from typing import NamedTuple

from tests.end_to_end.mono.truth import Truth

VERSIONS = ("4.0.0", "3.0.0", "2.0.1")


def across_versions(scenes):
    """Pairs of a scene and a version, the versions in turn: every pair would take minutes."""
    return [(scene, VERSIONS[i % len(VERSIONS)]) for i, scene in enumerate(scenes)]


class Launch(NamedTuple):
    pid: int
    folder: Path

    @property
    def has_quit(self):
        """Whether the player ended by itself, and not by a signal."""
        return (self.folder / "truth.json").exists()

    def truth(self):
        return Truth(self.folder / ("truth.json" if self.has_quit else "truth.jsonl"))


class RecordedBuild:
    """A path to pass as `build`. A script adds `--record`, since `args` is one for all players."""

    def __init__(self, build, parent, last_args=()):
        self._folder = Path(tempfile.mkdtemp(dir=parent))
        self._script = self._folder / build.name
        self._script.write_text(
            "#!/bin/sh\n"
            f'folder={shlex.quote(str(self._folder))}/"$(date +%s%N)"\n'
            'echo $$ "$@" >"$folder.command"\n'
            f'exec {shlex.quote(str(build))} --record "$folder" "$@" {shlex.join(last_args)}\n'
        )
        self._script.chmod(0o755)

    def __fspath__(self):
        return str(self._script)

    def launches(self, player):
        """Those of one of the env's players, in order. The name of its log tells whose each is."""
        commands = {path: path.read_text() for path in sorted(self._folder.glob("*.command"))}
        return [
            Launch(int(command.split()[0]), path.with_suffix(""))
            for path, command in commands.items()
            if re.search(rf"/Player-{player}\b", command)
        ]

    def truths(self):
        """The accounts of the players that have been closed, in the order of their launches."""
        return [Truth(path) for path in sorted(self._folder.glob("*/truth.json"))]

    def truth(self):
        return self.truths()[-1]
