"""The exceptions that code for `mlagents_envs` catches. Each has our own error as its cause."""


class UnityException(Exception):
    """The base of the others."""


class UnityEnvironmentException(UnityException):
    """The player could not be started, has left, or is closed."""


class UnityCommunicationException(UnityException):
    """The player sent something malformed, or speaks an unknown version."""


class UnityCommunicatorStoppedException(UnityException):
    """The player has left."""


class UnityActionException(UnityException):
    """An action or a behavior's name is wrong."""


class UnityTimeOutException(UnityException):
    """The player was silent for `timeout_wait` seconds."""


class UnityWorkerInUseException(UnityException):
    """The port that the caller chose is taken."""


class UnityObservationException(UnityException):
    """For imports only: a malformed observation is a `UnityCommunicationException`."""


class UnitySideChannelException(UnityException):
    """For the caller's own channels. Ours raise `ValueError`."""


class UnityPolicyException(UnityException):
    """For the caller's own policies."""


class PlayerLeftException(UnityCommunicatorStoppedException, UnityEnvironmentException):
    """Unity's client raises the first after a quit and the second after a crash. This is both."""
