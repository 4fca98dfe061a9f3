"""How model format 2 differs, as Unity's PyTorch trainer wrote it for the packages below 2."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from unity_gym._specs import ActionSpec

VECTORS = "vector_observation"
SENSOR_INPUT = re.compile(rf"{VECTORS}|(visual_observation|obs)_\d+")


def input_names(shapes: Sequence[tuple[int, ...]]) -> list[str]:
    """Return the input that each of a behavior's sensors goes into. All vectors share one."""
    images = iter(range(len(shapes)))
    return [
        f"visual_observation_{next(images)}"
        if len(shape) == 3
        else (f"obs_{position}" if len(shape) == 2 else VECTORS)
        for position, shape in enumerate(shapes)
    ]


def input_shapes(shapes: Sequence[tuple[int, ...]]) -> dict[str, tuple[int, ...]]:
    """Return the shape of each input that sensors of these shapes fill."""
    joined = (sum(shape[0] for shape in shapes if len(shape) == 1),)
    return without_empty(dict(zip(input_names(shapes), shapes, strict=True)) | {VECTORS: joined})


def without_empty(shapes: Mapping[str, tuple[int, ...]]) -> dict[str, tuple[int, ...]]:
    """Leave out the inputs of size 0, which a file may or may not declare."""
    return {name: shape for name, shape in shapes.items() if all(shape)}


def inputs_of(sensors: Sequence[NDArray[np.float32]]) -> dict[str, NDArray[np.float32]]:
    """Return a batch of all of a behavior's sensors, by input."""
    feed = dict(zip(input_names([sensor.shape[1:] for sensor in sensors]), sensors, strict=True))
    if vectors := [sensor for sensor in sensors if sensor.ndim == 2]:
        feed[VECTORS] = np.hstack(vectors)
    return feed


def choices_from(
    log_probabilities: NDArray[np.float32],
    spec: ActionSpec,
    masks: NDArray[np.bool_],
    random: np.random.Generator | None,
) -> NDArray[np.int32]:
    """Sample each branch as Unity does. Without `random`, take the most likely choice."""
    noise = random.gumbel(size=masks.shape) if random else 0
    scores = np.where(masks, log_probabilities + noise, -np.inf)
    best = [scores[:, branch].argmax(axis=1) for branch in spec.branch_slices]
    return np.stack(best, axis=1).astype(np.int32)
