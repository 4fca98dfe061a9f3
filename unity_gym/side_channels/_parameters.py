"""Environment parameters: numbers, or samplers that give a new value at each read."""

import hashlib
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum

from unity_gym._checks import checked_ascii, checked_finite, checked_int32
from unity_gym.errors import ProtocolError
from unity_gym.side_channels._channels import SideChannel
from unity_gym.side_channels._messages import (
    IncomingMessage,
    Message,
    OutgoingMessage,
    require_more,
)


@dataclass(frozen=True)
class UniformSampler:
    """A parameter that gets a new random value from a range each time the game reads it.

    Args:
        min_value: The lowest value.
        max_value: The highest value.
        seed: The seed of the sampler. With None, each player gets its own, made from the env's
            seed.

    Raises:
        ValueError: If a value is not finite, or `min_value` is above `max_value`.
    """

    min_value: float
    max_value: float
    seed: int | None = None

    def __post_init__(self) -> None:
        low, high = _checked_range(self.min_value, self.max_value)
        _store_checked(self, min_value=low, max_value=high)


@dataclass(frozen=True)
class GaussianSampler:
    """A parameter that gets a new value from a normal distribution each time the game reads it.

    Args:
        mean: The mean of the distribution.
        st_dev: Its standard deviation.
        seed: As for `UniformSampler`.

    Raises:
        ValueError: If a value is not finite, or `st_dev` is negative.
    """

    mean: float
    st_dev: float
    seed: int | None = None

    def __post_init__(self) -> None:
        st_dev = checked_finite(self.st_dev, "st_dev")
        if st_dev < 0:
            raise ValueError(f"st_dev must not be negative, and is {st_dev}.")
        _store_checked(self, mean=checked_finite(self.mean, "mean"), st_dev=st_dev)


@dataclass(frozen=True)
class MultiRangeSampler:
    """A parameter that gets a new value from one of several ranges each time the game reads it.

    Args:
        intervals: The ranges, as (min, max) pairs. A range that is twice as wide is twice as
            likely.
        seed: As for `UniformSampler`.

    Raises:
        TypeError: If `intervals` does not hold pairs of numbers.
        ValueError: If a min is above its max, or no range is wider than zero.
    """

    intervals: Sequence[tuple[float, float]]
    seed: int | None = None

    def __post_init__(self) -> None:
        try:
            pairs = [(low, high) for low, high in self.intervals]
        except (TypeError, ValueError):
            raise TypeError(
                f"intervals must be (min, max) pairs, not {self.intervals!r}."
            ) from None
        intervals = tuple(_checked_range(low, high) for low, high in pairs)
        if not any(low < high for low, high in intervals):
            raise ValueError(f"One of the intervals must be wider than zero. Got {intervals}.")
        _store_checked(self, intervals=intervals)


Sampler = UniformSampler | GaussianSampler | MultiRangeSampler


def _checked_range(min_value: object, max_value: object) -> tuple[float, float]:
    low, high = checked_finite(min_value, "min_value"), checked_finite(max_value, "max_value")
    if low > high:
        raise ValueError(f"min_value {low} is above max_value {high}.")
    return low, high


def _store_checked(sampler: Sampler, **fields: object) -> None:
    """Check the seed, and store plain values, so that equal samplers compare and hash alike."""
    if sampler.seed is not None:
        fields["seed"] = checked_int32(sampler.seed, "seed")
    for name, value in fields.items():
        object.__setattr__(sampler, name, value)


PARAMETERS_ID = uuid.UUID("534c891e-810f-11ea-a9d0-822485860400")

Parameter = float | Sampler


class EnvironmentParametersChannel(SideChannel):
    """Sets the values that the game reads from `Academy.Instance.EnvironmentParameters`.

    The `parameters` option and `set_parameters` of an env are simpler. They do the same, and they
    also send the values again when the player is relaunched.

    A value stays until you replace it. Unity gives no error for a name that the game never reads.
    The methods raise `TypeError` or `ValueError` for a name that is not an ASCII string, and for a
    number that is not finite.
    """

    class EnvironmentDataTypes(IntEnum):
        """What follows the key in a message."""

        FLOAT = 0
        SAMPLER = 1

    class SamplerTypes(IntEnum):
        """What follows a sampler's seed."""

        UNIFORM = 0
        GAUSSIAN = 1
        MULTIRANGEUNIFORM = 2

    def __init__(self) -> None:
        super().__init__(PARAMETERS_ID)

    def on_message_received(self, msg: IncomingMessage) -> None:
        """Raise `ProtocolError`, because the game never sends on this channel."""
        raise ProtocolError("The player sent a message on the one-way parameters channel.")

    def set_float_parameter(self, key: str, value: float) -> None:
        """Set a parameter to a number.

        Args:
            key: The name of the parameter.
            value: Its new value.
        """
        self._set(key, value)

    def set_uniform_sampler_parameters(
        self, key: str, min_value: float, max_value: float, seed: int
    ) -> None:
        """Set a parameter to a `UniformSampler`.

        Args:
            key: The name of the parameter.
            min_value: The lowest value.
            max_value: The highest value.
            seed: The seed of the sampler.
        """
        self._set(key, UniformSampler(min_value, max_value, seed))

    def set_gaussian_sampler_parameters(
        self, key: str, mean: float, st_dev: float, seed: int
    ) -> None:
        """Set a parameter to a `GaussianSampler`.

        Args:
            key: The name of the parameter.
            mean: The mean of the distribution.
            st_dev: Its standard deviation.
            seed: The seed of the sampler.
        """
        self._set(key, GaussianSampler(mean, st_dev, seed))

    def set_multirangeuniform_sampler_parameters(
        self, key: str, intervals: Sequence[tuple[float, float]], seed: int
    ) -> None:
        """Set a parameter to a `MultiRangeSampler`.

        Args:
            key: The name of the parameter.
            intervals: The ranges, as (min, max) pairs.
            seed: The seed of the sampler.
        """
        self._set(key, MultiRangeSampler(intervals, seed))

    def _set(self, key: str, value: Parameter) -> None:
        self.queue_message_to_send(_encode(key, _checked(key, value), seed=0))


_Kind = EnvironmentParametersChannel.EnvironmentDataTypes
_Distribution = EnvironmentParametersChannel.SamplerTypes


def checked_parameters(parameters: Mapping[str, object]) -> dict[str, Parameter]:
    """Return a copy with plain floats, or raise a `TypeError` or `ValueError` naming the key."""
    if not isinstance(parameters, Mapping):
        raise TypeError(f"parameters must map names to numbers or samplers. Got {parameters!r}.")
    return {key: _checked(key, value) for key, value in parameters.items()}


def parameter_messages(parameters: Mapping[str, Parameter], seed: int) -> list[Message]:
    """Encode checked parameters. A sampler without a seed gets one from `seed` and its key."""
    return [
        Message(PARAMETERS_ID, bytes(_encode(key, value, seed).buffer))
        for key, value in parameters.items()
    ]


def read_parameter(payload: bytes) -> tuple[str, float | None]:
    """Return the key of a message and its constant, or None if it sets a sampler."""
    message = IncomingMessage(payload)
    key = message.read_string()
    kind = message.read_int32()
    require_more(message, f"the value of parameter {key!r}")
    if kind == _Kind.FLOAT:
        return key, message.read_float32()
    if kind == _Kind.SAMPLER:
        return key, None
    raise ProtocolError(f"Parameter {key!r} is of the unknown kind {kind}.")


def _checked(key: object, value: object) -> Parameter:
    checked_ascii(key, "A parameter's name")
    return value if isinstance(value, Sampler) else checked_finite(value, f"Parameter {key!r}")


def _encode(key: str, value: Parameter, seed: int) -> OutgoingMessage:
    message = OutgoingMessage()
    message.write_string(key)
    if not isinstance(value, Sampler):
        message.write_int32(_Kind.FLOAT)
        message.write_float32(value)
        return message
    message.write_int32(_Kind.SAMPLER)
    message.write_int32(_derived_seed(seed, key) if value.seed is None else value.seed)
    match value:
        case UniformSampler(min_value, max_value):
            message.write_int32(_Distribution.UNIFORM)
            message.write_float32(min_value)
            message.write_float32(max_value)
        case GaussianSampler(mean, st_dev):
            message.write_int32(_Distribution.GAUSSIAN)
            message.write_float32(mean)
            message.write_float32(st_dev)
        case MultiRangeSampler(intervals):
            message.write_int32(_Distribution.MULTIRANGEUNIFORM)
            message.write_float32_list(bound for interval in intervals for bound in interval)
    return message


def _derived_seed(seed: int, key: str) -> int:
    # .NET draws related sequences from related seeds, and `hash` differs between processes.
    digest = hashlib.sha256(f"{seed}:{key}".encode()).digest()
    return int.from_bytes(digest[:4], "little") >> 1
