"""The brains and records of API-4 to API-11."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unity_gym import _schema as schema
from unity_gym._connection.protocol import image_files
from unity_gym._connection.protocol.columns import allowed_choices
from unity_gym._connection.protocol.envelope import parsed
from unity_gym._connection.protocol.limits import check_padded_bytes
from unity_gym._connection.protocol.old.brains import Brain, BrainReader
from unity_gym._ticks import Records
from unity_gym.errors import ProtocolError

_EXTERNAL = 2  # as a brain type


def brain_of(data: bytes, release: int) -> Brain:
    """Return the brain in one release's kind of `BrainParameters`."""
    brain = parsed(schema.OLD_BRAIN_PARAMETERS[min(release, 6)], data)
    state_type = getattr(brain, "vector_observation_space_type", schema.CONTINUOUS)
    is_external = (
        brain.brain_type == _EXTERNAL if hasattr(brain, "brain_type") else brain.is_training
    )
    return Brain(
        name=brain.brain_name,
        is_external=is_external,
        vector_size=brain.vector_observation_size,
        stack=brain.num_stacked_vector_observations,
        has_discrete_state=state_type == schema.DISCRETE,
        cameras=tuple(
            (camera.height, camera.width, 1 if camera.gray_scale else 3)
            for camera in brain.camera_resolutions
        ),
        action_sizes=tuple(np.ravel(brain.vector_action_size).tolist()),  # API-4 has just one
        has_discrete_actions=brain.vector_action_space_type == schema.DISCRETE,
    )


def cameras_of(record: Any) -> tuple[tuple[int, int, int], ...]:
    """Return the shapes of an API-11 record's images. It declares their sides swapped."""
    try:
        return tuple(
            (*image_files.size(image.data), 1 if image.shape[-1:] == [1] else 3)
            for image in record.compressed_observations
        )
    except image_files.BadImageError as error:
        raise ProtocolError(f"The player sent a bad image: {error}") from None


def records_of(reader: BrainReader, records: Sequence[Any]) -> Records:
    """Return the columns of some `AgentInfo` messages."""
    count, name = len(records), reader.brain.name
    files = [
        [*record.visual_observations, *(image.data for image in record.compressed_observations)]
        for record in records
    ]
    if set(map(len, files)) != {len(reader.brain.cameras)}:
        raise ProtocolError(
            f"Agents of {name!r} do not all have {len(reader.brain.cameras)} images."
        )
    vectors = [record.stacked_vector_observation for record in records]
    if len(set(map(len, vectors))) > 1:
        raise ProtocolError(f"Agents of {name!r} sent vectors of different lengths.")

    def column(field: str, dtype: type) -> NDArray[Any]:
        return np.array([getattr(record, field) for record in records], dtype)

    return Records(
        reader.behavior,
        column("id", np.int32),
        reader.observations(count, _padded(vectors), list(zip(*files, strict=True))),
        column("reward", np.float64),
        np.zeros(count),
        np.zeros(count, np.int32),
        column("done", np.bool_),
        column("max_step_reached", np.bool_),
        allowed_choices(records, sum(reader.behavior.actions.branches)),
        {
            "text": column("text_observation", object),
            "previous_text": column("stored_text_actions", object),
            "previous_actions": _padded([record.stored_vector_actions for record in records]),
            "memories": _padded([record.memories for record in records]),
        },
    )


def _padded(rows: Sequence[bytes]) -> NDArray[np.float32]:
    """Return each agent's packed floats as a row, filled with zeros to the longest."""
    if any(len(row) % 4 for row in rows):
        raise ProtocolError("The player sent a list of floats that ends in the middle of one.")
    width = max(map(len, rows))
    check_padded_bytes("lists of floats", len(rows), width)
    floats = bytearray().join(row.ljust(width, b"\0") for row in rows)
    return np.ndarray((len(rows), width // 4), "<f4", floats)
