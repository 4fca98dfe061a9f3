"""The likely causes of a player's failure, from its log, its exit code and the machine."""

import re
import shlex
import shutil
import signal
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from unity_gym._connection.machine import disk_advice, process_shortage
from unity_gym._connection.process.display import XVFB_ADVICE
from unity_gym._connection.process.executable import bundle_of, data_folder, find_data_folder
from unity_gym._connection.process.log_watcher import CSHARP_EXCEPTION, NO_THREAD
from unity_gym._reporting import option_name

RUN_IN_BACKGROUND = (
    'Without "Run In Background" in the project\'s Player settings, Unity pauses whenever its '
    "window loses focus."
)
_FULL_DISK_BYTES = 2**16
_MISSING_LIBRARY = re.compile(
    r"(?:error while loading shared libraries|Library not loaded|DllNotFoundException): "
    r"(?:Unable to load DLL )?'?([^\s:']+)"
)
_FAILED_COMMUNICATOR = re.compile(r"exception when trying to initialize communication: (.*)")
_OTHER_VERSION = re.compile(r"Communication protocol between python .* incompatible")
_NO_DISPLAY = re.compile(
    r"(can't|cannot|could not|couldn't|unable to|failed to) open (X11 |X )?display"
    r"|No available video device|video driver did not add any displays",
    re.IGNORECASE,
)
_NO_RENDERER = re.compile(
    r"No supported renderers found|Unable to find a supported OpenGL core profile"
)
_NO_DESKTOP = re.compile(r"Desktop is 0 x 0")
_NULL_DEVICE = re.compile(r"GraphicsDeviceType is Null")


def log_hints(lines: Sequence[str]) -> Iterator[str]:
    """Yield what a log says has gone wrong, at any stage."""
    library = _first_match(_MISSING_LIBRARY, lines)
    if library:
        yield (
            f"The library {library[1]} could not be loaded. If it is part of the build, copy "
            "the build's whole folder. Otherwise, install the package that provides it."
        )
    if failure := _first_match(_FAILED_COMMUNICATOR, lines):
        if "native library" in failure[1] and not library:
            yield (
                "gRPC's native library, grpc_csharp_ext, is missing from the build or made for "
                "another processor. Copy the build's whole folder, or build for x86-64."
            )
        yield f"The game threw a C# exception: {failure[1]}"
    elif not library and (exception := _first_match(CSHARP_EXCEPTION, lines)):
        yield f"The game threw a C# exception: {exception[1]}"
    if _first_match(_OTHER_VERSION, lines):
        yield "Its ML-Agents package has refused unity_gym's protocol version."
    if _first_match(NO_THREAD, lines):
        yield f"It could not start a thread. {process_shortage()}"
    if _first_match(_NULL_DEVICE, lines):
        yield (
            "It has a camera, which can crash a player that has no graphics. Pass "
            f"{option_name('graphics', True)}. On a server, install Xvfb too."
        )


def screen_hints(lines: Sequence[str], *, graphics: bool, lacks_screen: bool) -> Iterator[str]:
    """Yield why a player may have found nothing to draw with, as it started."""
    off = option_name("graphics", False)
    if lacks_screen:
        yield f"There is no display to draw on. {XVFB_ADVICE} Or pass {off}."
    elif _first_match(_NO_DISPLAY, lines):
        yield (
            "It could not open the display. Correct DISPLAY, unset it to have Xvfb started, "
            f"or pass {off}."
        )
    # Working players without graphics report an empty desktop too.
    elif _first_match(_NO_RENDERER, lines) or (graphics and _first_match(_NO_DESKTOP, lines)):
        yield (
            "It found no OpenGL to draw with. Install Mesa and Xvfb (`apt-get install "
            f"libgl1 libgl1-mesa-dri xvfb`) and unset DISPLAY, or pass {off}."
        )


def exit_hints(code: int | None, executable: Path | None, *, has_connected: bool) -> Iterator[str]:
    """Yield what an exit code suggests."""
    if is_code_lost(code):
        yield "Python was started with SIGCHLD ignored, so the system discards exit codes."
    elif code == 0 and not has_connected:
        yield "A wrapper script must wait for the game, not leave it in the background."
    elif code == -9 and sys.platform == "darwin" and executable and not has_connected:
        build = shlex.quote(str(bundle_of(executable) or executable.parent))
        yield (
            "macOS kills a downloaded build that is in quarantine. If you trust it, run: "
            f"xattr -dr com.apple.quarantine {build}"
        )
    elif code == -9:
        yield "Unless someone killed it, the machine probably ran out of memory."


def is_code_lost(code: int | None) -> bool:
    """Tell whether `code` is only the 0 that Python reports when it cannot know."""
    if sys.platform == "win32":
        return False
    return code == 0 and signal.getsignal(signal.SIGCHLD) is signal.SIG_IGN


def disk_hints(log: Path) -> Iterator[str]:
    """Yield that the log's disk is full, if it is."""
    try:
        usage = shutil.disk_usage(log.parent)
    except OSError:
        return
    if usage.total and usage.free < _FULL_DISK_BYTES:  # Some file systems report no size at all.
        yield f"The log's disk is full, so the log may be cut short. {disk_advice()}"


def data_folder_hints(executable: Path) -> Iterator[str]:
    """Yield that the build has lost its assets, if it has."""
    program = executable.resolve()
    if not (bundle_of(program) or find_data_folder(program)):
        yield (
            f"There is no {data_folder(program).name} folder beside it. A Unity build needs "
            "that folder, but a wrapper script does not. Copy the build's whole folder. If you "
            "rename the executable, rename the folder too."
        )


def _first_match(pattern: re.Pattern[str], lines: Sequence[str]) -> re.Match[str] | None:
    return next(filter(None, map(pattern.search, lines)), None)
