"""How the generations from 1.0.0 on differ, as data. `old/releases.py` has the earlier ones."""

import re
from dataclasses import dataclass

from unity_gym.errors import ProtocolError

NEWEST = "1.5.0"


@dataclass(frozen=True)
class Generation:
    """How one build's protocol differs from the others."""

    split_actions: bool  # continuous and discrete actions have a field each
    samplers: bool
    declares_channels_first: bool  # where a sensor's dimension properties do not tell
    sends_channels_first: bool  # packages 3.0.0-exp.1 to 4.0.0 declare it, but do not


BEFORE_1_0 = Generation(False, False, False, False)


def unknown_version(protocol_version: str, package_version: str) -> ProtocolError:
    """Return the error that names both sides' versions."""
    return ProtocolError(
        f"The player speaks ML-Agents protocol {protocol_version!r} (package {package_version!r}), "
        f"and unity_gym speaks API-1 to API-14, 0.15.0, 0.16.0 and 1.0.0 to {NEWEST}. Update "
        "unity_gym, or rebuild the game with a package that speaks one of those."
    )


def identify(protocol_version: str, package_version: str) -> Generation:
    """Return the generation that reports these versions, or raise `ProtocolError`."""
    protocol, package = _numbers(protocol_version), _numbers(package_version)
    # Within major version 1, Unity promises to use only the capabilities that Python declares.
    if protocol[:1] != (1,):
        raise unknown_version(protocol_version, package_version)
    return Generation(
        split_actions=protocol >= (1, 3),
        samplers=protocol > (1, 0, 0) or package >= (1, 2),
        declares_channels_first=package >= (3,),
        sends_channels_first=package > (4, 0, 0),
    )


def is_before_package(package_version: str, major: int) -> bool:
    """Return whether the package is older than that. The oldest builds report no version."""
    return _numbers(package_version) < (major,)


def _numbers(version: str) -> tuple[int, ...]:
    """Return (3, 0, 0) for "3.0.0-exp.1", and () for text that is not a version."""
    match = re.match(r"(\d{1,9})\.(\d{1,9})\.(\d{1,9})", version)
    return tuple(map(int, match.groups())) if match else ()
