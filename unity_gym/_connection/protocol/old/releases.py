"""How the old releases differ, as data. Release N is toolkit 0.N, whose protocol is API-N."""

import re

from unity_gym._reporting import Warnings


def _span(first: int, last: int) -> range:
    return range(first, last + 1)


SOCKET = _span(1, 3)
GRPC = _span(4, 16)

# The socket
WANTS_HELLO_ACKNOWLEDGED = (1,)
FRAMES_STATES = (2, 3)
FRAMES_EVERYTHING = (3,)  # actions and the end marker too
REPORTS_EVERY_BRAIN = (1, 2)
STAYS_DONE_UNTIL_RESET = (1, 2)

# gRPC
HAS_OBSERVATION_MESSAGES = _span(12, 16)
DESCRIBES_CAMERAS_IN_RECORDS = (11,)
LOSES_FIRST_PARAMETERS = (4, 11, 12)
TAKES_VERSIONS = (15, 16)

# Episodes
DONE_SHOWS_NEXT_EPISODE = _span(1, 13)  # and a removed agent reports nothing
WANTS_ACTIONS_FOR_DONE_RECORDS = _span(1, 15)

# Settings
TAKES_SEED = _span(3, 16)
SWITCHES_PRESETS = _span(1, 10)
HAS_SIDE_CHANNELS = _span(13, 16)  # before them, parameters travel in RESET
NUMBERS_SIDE_CHANNELS = (13, 14)

TAKES_EXTRA = {"text": _span(3, 11), "memories": _span(1, 11), "values": (1, 2, *_span(5, 16))}

_BETWEEN_RELEASES = {"API-14-dev0": 14, "API-15-dev0": 14, "0.17.0": 16}


def release_of(version: str, warnings: Warnings) -> int | None:
    """Return the old release that reports this version, or None if none does."""
    if release := _BETWEEN_RELEASES.get(version):
        warnings.once(
            "version",
            f"The build reports {version}, so it was made between two releases of ML-Agents. It is "
            f"treated as release 0.{release}. Check that its episode ends and parameters work.",
        )
        return release
    match = re.fullmatch(r"API-([1-9]|1[0-4])|0\.(1[56])\.\d+", version)
    return int(match[1] or match[2]) if match else None
