"""The errors for problems in Unity. A mistake in your own call is a `ValueError` or `TypeError`.

Each error holds only its message, so it can be pickled and sent to another process.
"""

__all__ = [
    "DemoError",
    "LaunchError",
    "PlayerExitedError",
    "PlayerTimeoutError",
    "ProtocolError",
    "SceneError",
    "UnityError",
    "UnityWarning",
]


class UnityError(Exception):
    """The base class of every error in this module."""


class LaunchError(UnityError):
    """The build could not be found or started, or the port could not be opened."""


class PlayerExitedError(UnityError):
    """The player quit, crashed or closed the connection."""


class PlayerTimeoutError(UnityError):
    """The player did not connect or answer within `timeout` seconds."""


class ProtocolError(UnityError):
    """The player sent a malformed message, or uses an unknown version of the protocol."""


class SceneError(UnityError):
    """The scene does not fit this kind of env."""


class DemoError(UnityError):
    """A demonstration file is incomplete, damaged, too large, or not a demonstration."""


class UnityWarning(UserWarning):
    """The category of every warning that unity_gym gives, for `warnings.filterwarnings`."""
