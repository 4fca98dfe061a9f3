"""What a build's files say about it, on any system and without running it."""

import mmap
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from unity_gym._connection.process.executable import (
    bundle_of,
    find_any_executable,
    find_data_folder,
    made_for,
)

# By the number in the program's header: ELF's, PE's and Mach-O's.
_PROCESSORS = {
    **dict.fromkeys((0x3E, 0x8664, 0x0100_0007), "x86-64"),
    **dict.fromkeys((0x03, 0x014C, 0x0000_0007), "x86"),
    **dict.fromkeys((0xB7, 0xAA64, 0x0100_000C), "ARM64"),
}
_HEADER_BYTES = 4096
_UNITY_VERSION = re.compile(rb"\d{1,4}\.\d+\.\d+[abfp]\d+")
_IL2CPP_MAGIC = b"\xaf\x1b\xb1\xfa"
# Names in the compiled code: the namespace from release 0.4, and a class before it.
_ML_AGENTS_NAMES = (b"MLAgents", b"ExternalCommunicator")


@dataclass(frozen=True)
class BuildContents:
    """Each field is None, or empty, if the files do not tell."""

    platform: str | None
    processors: list[str]
    unity_version: str | None
    scripting_backend: str | None
    has_ml_agents: bool | None


def read_contents(build: str | os.PathLike[str]) -> BuildContents:
    """Look at the build that a path points to. Raises `LaunchError` if there is none."""
    program = find_any_executable(build)
    platform = made_for(program) or ("macOS" if bundle_of(program) else None)
    data = find_data_folder(program.resolve())
    backend, has_ml_agents = _scripts(data) if data else (None, None)
    version = _unity_version(data) if data else None
    return BuildContents(platform, _processors(_head(program)), version, backend, has_ml_agents)


def _processors(head: bytes) -> list[str]:
    def little(start: int, size: int) -> int:
        return int.from_bytes(head[start : start + size], "little")

    numbers = []
    if head.startswith(b"\x7fELF"):
        numbers = [little(18, 2)]
    elif head.startswith(b"MZ"):
        numbers = [little(little(60, 4) + 4, 2)]
    elif head.startswith(b"\xcf\xfa\xed\xfe"):
        numbers = [little(4, 4)]
    elif head.startswith(b"\xca\xfe\xba\xbe"):  # several programs in one, with a big-endian table
        starts = range(8, len(head), 20)[: int.from_bytes(head[4:8], "big")]
        numbers = [int.from_bytes(head[start : start + 4], "big") for start in starts]
    return list(dict.fromkeys(_PROCESSORS[number] for number in numbers if number in _PROCESSORS))


def _unity_version(data: Path) -> str | None:
    heads = (_head(data / name) for name in ("globalgamemanagers", "data.unity3d", "mainData"))
    found = next(filter(None, map(_UNITY_VERSION.search, heads)), None)
    return found[0].decode() if found else None


def _scripts(data: Path) -> tuple[str | None, bool | None]:
    """Return the scripting back end, and whether its code has ML-Agents."""
    if (data / "il2cpp_data").is_dir():
        metadata = data / "il2cpp_data" / "Metadata" / "global-metadata.dat"
        is_readable = _head(metadata).startswith(_IL2CPP_MAGIC)  # Some games encrypt it.
        return "IL2CPP", _names_ml_agents(metadata) if is_readable else None
    if assemblies := list((data / "Managed").glob("*.dll")):
        # Old releases are compiled into the game's own assemblies, under any name.
        found = {_names_ml_agents(assembly) for assembly in assemblies}
        return "Mono", True if True in found else None if None in found else False
    return None, None


def _names_ml_agents(file: Path) -> bool | None:
    if _head(file):
        with (
            suppress(OSError),
            file.open("rb") as stream,
            mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as code,
        ):
            return any(code.find(name) >= 0 for name in _ML_AGENTS_NAMES)
    return None


def _head(file: Path) -> bytes:
    with suppress(OSError):
        if file.is_file():  # Opening a named pipe would block.
            with file.open("rb") as stream:
                return stream.read(_HEADER_BYTES)
    return b""
