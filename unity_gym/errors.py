"""What goes wrong on Unity's side. A caller's own mistake is a `ValueError` or `TypeError`.

Every error carries only its message, so it crosses process boundaries whole.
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
    """The base of every error in this module."""


class LaunchError(UnityError):
    """The build could not be found or started, or the port could not be opened."""


class PlayerExitedError(UnityError):
    """The player quit, crashed or dropped the connection."""


class PlayerTimeoutError(UnityError):
    """The player did not connect or answer within `timeout` seconds."""


class ProtocolError(UnityError):
    """The player sent something malformed, or speaks an unknown version."""


class SceneError(UnityError):
    """The scene does not fit this kind of env."""


class DemoError(UnityError):
    """A demonstration file is cut short, damaged, too large, or no demonstration at all."""


class UnityWarning(UserWarning):
    """The category of every warning that unity_gym gives, for `warnings.filterwarnings`."""
