"""The exceptions that code for `mlagents_envs` catches. Their cause is unity_gym's error."""


class UnityException(Exception):
    """The base class of this module's exceptions."""


class UnityEnvironmentException(UnityException):
    """The player could not be started, has left, or is closed."""


class UnityCommunicationException(UnityException):
    """The player sent something malformed, or speaks an unknown version."""


class UnityCommunicatorStoppedException(UnityException):
    """The player has left."""


class UnityActionException(UnityException):
    """An action or a behavior's name is wrong."""


class UnityTimeOutException(UnityException):
    """The player did not answer within `timeout_wait` seconds."""


class UnityWorkerInUseException(UnityException):
    """The port that the caller chose is taken."""


class UnityObservationException(UnityException):
    """For imports only: a malformed observation is a `UnityCommunicationException`."""


class UnitySideChannelException(UnityException):
    """For the caller's own channels. The built-in ones raise `ValueError`."""


class UnityPolicyException(UnityException):
    """For the caller's own policies."""


class PlayerLeftException(UnityCommunicatorStoppedException, UnityEnvironmentException):
    """The player has quit or crashed. Code that catches either base class catches this."""
