"""Finds the file to run, from the path that the user gave."""

import os
import platform as host
import re
import shlex
import sys
from pathlib import Path

from unity_gym._connection.machine import shortage
from unity_gym._connection.process.command_line import has_builtin_scene
from unity_gym._files import absolute_path
from unity_gym._schema.file_heads import BARRACUDA_HEAD, BARRACUDA_MODEL
from unity_gym.errors import LaunchError

_SYSTEM_BY_SUFFIX = {".x86_64": "Linux", ".x86": "Linux", ".app": "macOS", ".exe": "Windows"}
_SYSTEM_BY_MAGIC = {
    b"\x7fELF": "Linux",
    b"\xcf\xfa\xed\xfe": "macOS",
    b"\xca\xfe\xba\xbe": "macOS",
    b"MZ": "Windows",
}
_DATA_BY_SUFFIX = {
    ".onnx": "a model",
    ".sentis": "a model",
    ".pt": "a trainer's checkpoint",
    ".demo": "a demonstration",
}
_ARCHIVE_MAGICS = (b"PK\x03\x04", b"\x1f\x8b", b"7z\xbc\xaf", b"Rar!", b"\xfd7zXZ")
_TAR_MAGIC_AT = 257
_NEVER_A_PLAYER = re.compile(r"^(\.|UnityCrashHandler)|\.(so(\.\d+)*|dylib|dll)$", re.IGNORECASE)


def build_path(build: str | os.PathLike[str]) -> Path:
    """Return the absolute path, or raise `LaunchError` if there can be none."""
    if not os.fspath(build):  # Path("") would mean the working directory
        raise LaunchError("The build's path is empty. Give its file, its folder or its .app.")
    try:
        return absolute_path(build)
    except ValueError as error:
        raise LaunchError(f"Cannot read the build. {error}") from None


def find_executable(build: str | os.PathLike[str], platform: str = sys.platform) -> Path:
    """Return the absolute path of the program that a file, stem, folder or `.app` points to.

    `platform` is a value of `sys.platform`. Raises `LaunchError` unless there is exactly one such
    program and that platform can run it.
    """
    path = build_path(build)
    system = _system_of(platform)
    try:
        found = _locate(path, system)
        if _is_bundle(found):
            _require_system(found, "macOS", system)
            found = _inside_bundle(found)
        _refuse_data_file(found)
        _require_system(found, made_for(found) or system, system)
    except OSError as error:
        raise _unreadable(path, error) from error
    if system != "Windows" and not found.stat().st_mode & 0o111:
        raise LaunchError(
            f"{found} is not executable. Archives often lose that permission. Run:\n"
            f"  chmod +x {shlex.quote(str(found))}"
        )
    return found


def find_any_executable(build: str | os.PathLike[str]) -> Path:
    """Do as `find_executable` does, but accept a program that cannot run here."""
    path = build_path(build)
    with_suffixes = [Path(f"{path}{suffix}") for suffix in _SYSTEM_BY_SUFFIX]
    try:
        try:
            found = _locate(path, _system_of(sys.platform))
        except LaunchError:
            if not (foreign := [name for name in with_suffixes if name.exists()]):
                raise
            found = foreign[0]
        return _inside_bundle(found) if _is_bundle(found) else found
    except OSError as error:
        raise _unreadable(path, error) from error


def made_for(file: Path) -> str | None:
    """Return the system that a binary was made for, or `None` for a script.

    Raises `LaunchError` for an archive, and for a file that cannot be read.
    """
    try:
        with file.open("rb") as stream:
            head = stream.read(_TAR_MAGIC_AT + 5)
    except OSError as error:
        raise _unreadable(file, error) from error
    system = next(
        (name for magic, name in _SYSTEM_BY_MAGIC.items() if head.startswith(magic)), None
    )
    if not system and (head.startswith(_ARCHIVE_MAGICS) or head[_TAR_MAGIC_AT:] == b"ustar"):
        raise LaunchError(f"{file} is an archive. Unpack it, and give the folder that it holds.")
    return system


def bundle_of(executable: Path) -> Path | None:
    """Return the `.app` that a program is part of."""
    is_inside = executable.parts[-3:-1] == ("Contents", "MacOS")
    return executable.parents[2] if is_inside else None


def find_data_folder(executable: Path) -> Path | None:
    """Return the folder with a player's assets, if it is there."""
    if bundle := bundle_of(executable):
        folders = [bundle / "Contents" / "Resources" / "Data"]
    elif executable.with_name("UnityPlayer.dylib").exists():  # a server build for macOS
        folders = [data_folder(executable), executable.with_name("Data")]
    else:
        folders = [data_folder(executable)]
    return next(filter(Path.is_dir, folders), None)


def data_folder(executable: Path) -> Path:
    """Return where a Linux or Windows player looks for its assets."""
    has_suffix = executable.suffix.lower() in _SYSTEM_BY_SUFFIX
    return executable.with_name(f"{executable.stem if has_suffix else executable.name}_Data")


def _locate(path: Path, system: str) -> Path:
    # Not with_suffix(): the stem "Game.v2" has a dot of its own.
    spellings = {Path(f"{path}{suffix}"): owner for suffix, owner in _SYSTEM_BY_SUFFIX.items()}
    native = [path, *(name for name, owner in spellings.items() if owner == system)]
    for candidate in native:
        if candidate.is_file() or _is_bundle(candidate):
            return candidate
    if builds := _builds_in(path):
        return _only_one(_likeliest(builds, system), path)
    for candidate, owner in spellings.items():
        if candidate.exists():
            _require_system(candidate, owner, system)

    message = f"Found no build. Tried:{_listed(native)}"
    if path.is_dir():
        message += f"\n  every file in {path}"
        nearby = [build for folder in sorted(path.iterdir()) for build in _builds_in(folder)]
    else:
        nearby = _builds_in(path.parent)
    if nearby:
        message += f"\nBuilds nearby:{_listed(nearby)}"
    elif archives := [
        zip_ for zip_ in (Path(f"{path}.zip"), *path.glob("*.zip")) if zip_.is_file()
    ]:
        message += f"\nArchives nearby, which you must unpack first:{_listed(archives)}"
    if has_builtin_scene(path.name):
        message += f"\nFor the built-in scene, write builtin:{path.name}"
    raise LaunchError(message)


def _builds_in(folder: Path) -> list[Path]:
    return [
        entry
        for entry in _possible_players(folder)
        if _is_bundle(entry)
        or (
            entry.is_file()
            and (entry.suffix.lower() in _SYSTEM_BY_SUFFIX or _has_data_folder(entry))
        )
    ]


def _has_data_folder(file: Path) -> bool:
    folder = find_data_folder(file)
    # A folder called Data does not say which of the files beside it is the player.
    return folder is not None and (folder == data_folder(file) or _is_mach_o(file))


def _is_mach_o(file: Path) -> bool:
    with file.open("rb") as stream:
        return _SYSTEM_BY_MAGIC.get(stream.read(4)) == "macOS"


def _possible_players(folder: Path) -> list[Path]:
    if not (folder.is_dir() and os.access(folder, os.R_OK | os.X_OK)):
        return []
    return sorted(entry for entry in folder.iterdir() if not _NEVER_A_PLAYER.search(entry.name))


def _likeliest(builds: list[Path], system: str) -> list[Path]:
    def rank(build: Path) -> tuple[bool, bool, bool]:
        is_native = _SYSTEM_BY_SUFFIX.get(build.suffix.lower(), "Linux") == system
        # Unity's "universal" Linux builds hold one game twice.
        has_64_bit_twin = build.suffix == ".x86" and build.with_suffix(".x86_64") in builds
        return is_native, data_folder(build).is_dir(), not has_64_bit_twin

    best = max(map(rank, builds))
    return [build for build in builds if rank(build) == best]


def _is_bundle(path: Path) -> bool:
    return path.suffix.lower() == ".app" and path.is_dir()


def _inside_bundle(bundle: Path) -> Path:
    # The program is named after the product, which need not be the bundle's name.
    folder = bundle / "Contents" / "MacOS"
    programs = [entry for entry in _possible_players(folder) if entry.is_file()]
    if not programs:
        raise LaunchError(f"There is no program in {folder}. Copy or unpack the whole .app again.")
    same_name = [program for program in programs if program.name == bundle.stem]
    return _only_one(same_name or programs, folder)


def _only_one(candidates: list[Path], folder: Path) -> Path:
    if len(candidates) > 1:
        raise LaunchError(f"{folder} holds several builds. Name one of them:{_listed(candidates)}")
    return candidates[0]


def _refuse_data_file(file: Path) -> None:
    with file.open("rb") as stream:
        if stream.read(len(BARRACUDA_HEAD)) == BARRACUDA_HEAD:
            raise LaunchError(f"{file} is not a build. It is {BARRACUDA_MODEL}")
    if kind := _DATA_BY_SUFFIX.get(file.suffix.lower()):
        raise LaunchError(f"{file} is {kind}, not a build. Give the game that Unity built.")


def _system_of(platform: str) -> str:
    return {"darwin": "macOS", "win32": "Windows"}.get(platform, "Linux")


def _require_system(build: Path, needed: str, system: str) -> None:
    if needed == system:
        return
    advice = f"Build the game for {system} in Unity's build settings."
    if (needed, system) == ("Windows", "Linux") and "microsoft" in host.release().lower():
        advice = "Under WSL, Python is a Linux program. Use Python for Windows, or build for Linux."
    raise LaunchError(f"{build} is a build for {needed}, and this is {system}. {advice}")


def _unreadable(path: Path, error: OSError) -> LaunchError:
    return LaunchError(f"Cannot read the build {path}: {error}. {shortage(error) or ''}".rstrip())


def _listed(paths: list[Path]) -> str:
    return "".join(f"\n  {path}" for path in paths)
