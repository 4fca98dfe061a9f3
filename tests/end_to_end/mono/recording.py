"""Builds that leave the scene's own account behind, one for each time they are launched."""

import shlex
import tempfile
from pathlib import Path

from tests.end_to_end.mono.truth import Truth

VERSIONS = ("4.0.0", "3.0.0", "2.0.1")


def across_versions(scenes):
    """Pairs of a scene and a version, the versions in turn: every pair would take minutes."""
    return [(scene, VERSIONS[i % len(VERSIONS)]) for i, scene in enumerate(scenes)]


class RecordedBuild:
    """A path to pass as `build`. A script adds `--record`, since `args` is one for all players."""

    def __init__(self, build, parent, last_args=()):
        self._folder = Path(tempfile.mkdtemp(dir=parent))
        self._script = self._folder / build.name
        command = shlex.join([str(build), "--record", str(self._folder)])
        self._script.write_text(
            f'#!/bin/sh\nexec {command}/"$(date +%s%N)" "$@" {shlex.join(last_args)}\n'
        )
        self._script.chmod(0o755)

    def __fspath__(self):
        return str(self._script)

    def truths(self):
        """The accounts of the players that have been closed, in the order of their launches."""
        return [Truth(path) for path in sorted(self._folder.glob("*/truth.json"))]

    def truth(self):
        return self.truths()[-1]
