"""Environment parameters: numbers, or samplers that Unity draws from at each read."""

import hashlib
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum

from unity_gym.errors import ProtocolError
from unity_gym.side_channels._channels import SideChannel
from unity_gym.side_channels._messages import (
    IncomingMessage,
    Message,
    OutgoingMessage,
    checked_ascii,
    checked_finite,
    checked_int32,
    require_more,
)


@dataclass(frozen=True)
class UniformSampler:
    """Any value from `min_value` to `max_value`.

    Without a `seed`, each player draws its own sequence, which follows from the env's seed.
    """

    min_value: float
    max_value: float
    seed: int | None = None

    def __post_init__(self) -> None:
        low, high = _checked_range(self.min_value, self.max_value)
        _settle(self, min_value=low, max_value=high)


@dataclass(frozen=True)
class GaussianSampler:
    """A normal distribution. For `seed`, see `UniformSampler`."""

    mean: float
    st_dev: float
    seed: int | None = None

    def __post_init__(self) -> None:
        st_dev = checked_finite(self.st_dev, "st_dev")
        if st_dev < 0:
            raise ValueError(f"st_dev must not be negative, and is {st_dev}.")
        _settle(self, mean=checked_finite(self.mean, "mean"), st_dev=st_dev)


@dataclass(frozen=True)
class MultiRangeSampler:
    """Any value in one of the (min, max) `intervals`, each as likely as it is wide.

    For `seed`, see `UniformSampler`.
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
            raise ValueError(f"intervals must include one wider than zero, unlike {intervals}.")
        _settle(self, intervals=intervals)


Sampler = UniformSampler | GaussianSampler | MultiRangeSampler


def _checked_range(min_value: object, max_value: object) -> tuple[float, float]:
    low, high = checked_finite(min_value, "min_value"), checked_finite(max_value, "max_value")
    if low > high:
        raise ValueError(f"min_value {low} is above max_value {high}.")
    return low, high


def _settle(sampler: Sampler, **fields: object) -> None:
    """Check the seed, and store plain values, so that equal samplers compare and hash alike."""
    if sampler.seed is not None:
        fields["seed"] = checked_int32(sampler.seed, "seed")
    for name, value in fields.items():
        object.__setattr__(sampler, name, value)


PARAMETERS_ID = uuid.UUID("534c891e-810f-11ea-a9d0-822485860400")

Parameter = float | UniformSampler | GaussianSampler | MultiRangeSampler


class EnvironmentParametersChannel(SideChannel):
    """Sets what the game reads from `Academy.Instance.EnvironmentParameters`.

    The envs' `parameters` option and `set_parameters` do the same, and also survive a relaunch.
    A value holds until it is replaced. Unity does not report keys that the game never reads.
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
        """Raise `ProtocolError`: this channel only leads to Unity."""
        raise ProtocolError("The player sent a message on the one-way parameters channel.")

    def set_float_parameter(self, key: str, value: float) -> None:
        """Give `key` a constant, finite value."""
        self._set(key, value)

    def set_uniform_sampler_parameters(
        self, key: str, min_value: float, max_value: float, seed: int
    ) -> None:
        """Have `key` drawn from a `UniformSampler`."""
        self._set(key, UniformSampler(min_value, max_value, seed))

    def set_gaussian_sampler_parameters(
        self, key: str, mean: float, st_dev: float, seed: int
    ) -> None:
        """Have `key` drawn from a `GaussianSampler`."""
        self._set(key, GaussianSampler(mean, st_dev, seed))

    def set_multirangeuniform_sampler_parameters(
        self, key: str, intervals: Sequence[tuple[float, float]], seed: int
    ) -> None:
        """Have `key` drawn from a `MultiRangeSampler`."""
        self._set(key, MultiRangeSampler(intervals, seed))

    def _set(self, key: str, value: Parameter) -> None:
        self.queue_message_to_send(_encode(key, _checked(key, value), seed=0))


_Kind = EnvironmentParametersChannel.EnvironmentDataTypes
_Distribution = EnvironmentParametersChannel.SamplerTypes


def checked_parameters(parameters: Mapping[str, object]) -> dict[str, Parameter]:
    """Return a copy with plain floats, or raise a `TypeError` or `ValueError` naming the key."""
    if not isinstance(parameters, Mapping):
        raise TypeError(f"parameters must map names to numbers or samplers, unlike {parameters!r}.")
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
