"""A build's files, as the driver packs them and as a node keeps them."""

import hashlib
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from unity_gym._connection.process.executable import bundle_of, find_any_executable
from unity_gym._files import RUN_STATUS_FILE
from unity_gym.errors import LaunchError

_MOST_BYTES, _MOST_FILES = 8 * 2**30, 100_000
_CHUNK_BYTES = 2**26
# What is hidden, what Unity marks as not to be shipped, and what a player writes as it runs.
_LEFT_OUT = re.compile(r"^\.|DoNotShip|DontShip|_timers\.json$|\.log$")


class Part(NamedTuple):
    """The next bytes of a file."""

    name: str
    is_program: bool
    data: bytes


class BuildFiles(NamedTuple):
    """The files that a player needs.

    Attributes:
        folder: Where the driver has them.
        executable: Its path in that folder.
        sizes: Of each file, by its path in the folder.
        digest: Of their names and contents.
    """

    folder: str
    executable: str
    sizes: dict[str, int]
    digest: str

    @classmethod
    def of(cls, build: str) -> "BuildFiles":
        """Read a build's folder, or raise `LaunchError`."""
        executable = find_any_executable(build)
        folder, sizes, total = bundle_of(executable) or executable.parent, {}, 0
        for file in _files_in(folder):
            sizes[file.relative_to(folder).as_posix()] = size = file.stat().st_size
            if (total := total + size) > _MOST_BYTES or len(sizes) > _MOST_FILES:
                raise LaunchError(
                    f"The nodes get a copy of {str(folder)!r}, and it has more than 8 GB or "
                    f"{_MOST_FILES:,} files. Put the build in a folder of its own."
                )
        name = executable.relative_to(folder).as_posix()
        return cls(str(folder), name, sizes, _digest(folder, sizes))

    def chunks(self) -> Iterator[list[Part]]:
        """Yield the files' contents, in lists of a size that Ray can hold."""
        parts, size = [], 0
        for name in self.sizes:
            path = Path(self.folder, name)
            # A driver on Windows has no mode to pass on.
            is_program = name == self.executable or bool(path.stat().st_mode & 0o100)
            with path.open("rb") as file:
                for _ in range(0, self.sizes[name] or 1, _CHUNK_BYTES):
                    parts.append(Part(name, is_program, file.read(_CHUNK_BYTES)))
                    if (size := size + len(parts[-1].data)) >= _CHUNK_BYTES:
                        yield parts
                        parts, size = [], 0
        yield parts

    def found(self) -> str | None:
        """Return this node's executable, if it has the same files or a copy of them."""
        if self._copy().exists():
            return str(self._copy() / self.executable)
        try:
            is_same = _digest(Path(self.folder), self.sizes) == self.digest
        except OSError:
            return None
        return str(Path(self.folder, self.executable)) if is_same else None

    def unpacked(self, chunks: Iterable[list[Part]]) -> str:
        """Return the executable of this node's copy. Only the first caller reads the chunks."""
        copy = self._copy()
        draft = copy.parent.with_suffix(".draft")
        draft.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(draft.with_suffix(".lock")):
            if not copy.exists():
                shutil.rmtree(draft, ignore_errors=True)  # of a copy that was cut short
                for name, is_program, data in chain.from_iterable(chunks):
                    path = draft / copy.name / name
                    path.parent.mkdir(parents=True, exist_ok=True)
                    with path.open("ab") as file:
                        file.write(data)
                    path.chmod(0o755 if is_program else 0o644)
                if _digest(draft / copy.name, self.sizes) != self.digest:
                    raise LaunchError("The build changed while it was being read. Start again.")
                draft.rename(copy.parent)
        return str(copy / self.executable)

    def _copy(self) -> Path:
        name = "build.app" if self.folder.endswith(".app") else "build"
        return Path.home() / ".cache" / "unity_gym" / "builds" / self.digest / name


def _files_in(folder: Path) -> Iterator[Path]:
    for place, folders, names in os.walk(folder, followlinks=True):
        if RUN_STATUS_FILE in names:
            folders[:], names[:] = [], []
        folders[:] = sorted(name for name in folders if not _LEFT_OUT.search(name))
        files = (Path(place, name) for name in sorted(names) if not _LEFT_OUT.search(name))
        yield from filter(Path.is_file, files)


def _digest(folder: Path, sizes: dict[str, int]) -> str:
    digest = hashlib.sha256(repr(sizes).encode())
    for name in sizes:
        with (folder / name).open("rb") as file:
            while part := file.read(2**20):
                digest.update(part)
    return digest.hexdigest()[:32]
