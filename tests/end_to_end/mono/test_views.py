"""The pixels of the notebook's views, against each scene's own account of what its agent saw."""

import io
from collections.abc import Callable
from typing import Any

import numpy as np
import pytest
from numpy.typing import NDArray
from PIL import Image, ImageSequence

from tests.end_to_end.mono.recording import VERSIONS, RecordedBuild
from unity_gym import UnityEnv, UnityParallelEnv

notebook = pytest.importorskip("unity_gym.notebook")
Array = NDArray[Any]
Recorded = Callable[..., RecordedBuild]

CARD, ZERO = np.array([30, 36, 48]), np.array([42, 50, 66])
POSITIVE, NEGATIVE = np.array([98, 168, 255]), np.array([255, 179, 71])
TOP, LEFT, LEFT_OF_PLOT = 50, 14, 44  # of the first tile. A plot has numbers on its left
ROUNDING, GIF_PALETTE = 2, 16  # how far a color may be off


def pixels_of(image: Image.Image) -> Array:
    return np.array(image.convert("RGB"), int)


def shown(
    recorded: Recorded, scene: str, version: str, key: str, agent: str, steps: int = 2
) -> tuple[Array, Any]:
    """Return the view of one sensor of the first agent, and that agent's true values."""
    build = recorded(scene, version)
    with UnityParallelEnv(build, sensors=[key], graphics=True) as env:
        observations, _ = env.reset()
        for _ in range(steps):
            actions = {each: env.action_space(each).sample() for each in env.agents}
            observations, *_ = env.step(actions)
        picture = notebook.show(env, observations, agent=env.possible_agents[0])
    report = [report for report in build.truth().reports if report.agent == agent][-1]
    return pixels_of(Image.open(io.BytesIO(picture.png))), report.observation


def heat(values: Array, limit: float = 0) -> Array:
    """Blue for positive and orange for negative, at full strength for the largest magnitude."""
    share = values[..., None] / (limit or np.abs(values).max())
    return ZERO + np.abs(share) * (np.where(share > 0, POSITIVE, NEGATIVE) - ZERO)


def side_by_side(parts: list[Array], axis: int = 1) -> Array:
    gap = np.broadcast_to(CARD, parts[0].take([0], axis).shape)
    return np.concatenate([each for part in parts for each in (gap, part)][1:], axis)


def squares(grid: Array, stack: int, limit: float = 0) -> Array:
    """A square for each channel, in a row for each stacked frame."""
    channels = np.moveaxis(heat(grid.astype(float), limit), 2, 0)
    return side_by_side([side_by_side(list(row)) for row in np.split(channels, stack)], axis=0)


def assert_image(pixels: Array, cells: Array, tolerance: int = ROUNDING) -> None:
    """Every pixel of the first tile is that of `cells`, enlarged by a whole number."""
    scale = int((np.abs(pixels[TOP:, LEFT] - CARD).max(axis=1) > 4).argmin())
    first_gap = np.append((cells[:, 0] == CARD).all(axis=1), True).argmax()
    scale //= first_gap
    assert scale >= 4
    expected = cells.repeat(scale, axis=0).repeat(scale, axis=1)
    drawn = pixels[TOP : TOP + expected.shape[0], LEFT : LEFT + expected.shape[1]]
    np.testing.assert_allclose(drawn, expected, atol=tolerance)


def assert_heat_map(pixels: Array, table: Array) -> None:
    rows, columns = (
        (start + (np.arange(count) + 0.5) * size / count).astype(int)
        for start, size, count in zip((TOP, LEFT_OF_PLOT), (150, 250), table.shape, strict=True)
    )
    np.testing.assert_allclose(pixels[np.ix_(rows, columns)], heat(table), atol=ROUNDING)


@pytest.mark.parametrize(
    ("scene", "version", "key", "position", "stack"),
    [
        ("grid_nonsquare", "4.0.0", "grid_png", 0, 1),
        ("grid_stacked", "3.0.0", "StackingSensor_size2_grid_png", 0, 2),
        ("visual", "2.0.1", "grid_mapped_png", 4, 1),
        ("visual", "4.0.0", "volume", 12, 1),  # floats, some of them negative
    ],
)
def test_a_grid_has_a_square_for_each_channel(
    recorded: Recorded, scene: str, version: str, key: str, position: int, stack: int
) -> None:
    pixels, truth = shown(recorded, scene, version, key, "eye")
    assert_image(pixels, squares(truth[position], stack))


@pytest.mark.parametrize(
    ("version", "key", "position", "stack"),
    [
        ("4.0.0", "StackingSensor_size2_rgb_float", 8, 2),
        ("2.0.1", "StackingSensor_size2_rgb_png", 9, 2),
        ("3.0.0", "StackingSensor_size3_gray_png", 10, 3),  # three channels, but not RGB
    ],
)
def test_a_stacked_camera_is_a_strip_with_the_oldest_frame_first(
    recorded: Recorded, version: str, key: str, position: int, stack: int
) -> None:
    pixels, truth = shown(recorded, "visual", version, key, "eye")
    frames = truth[position] * (255.0 if "float" in key else 1.0)
    parts = [np.broadcast_to(frame, (4, 6, 3)) for frame in np.split(frames, stack, axis=-1)]
    assert_image(pixels, side_by_side(parts))


def test_a_stacked_vector_has_the_oldest_row_on_top(recorded: Recorded) -> None:
    key = "StackingSensor_size2_VectorSensor_size5"
    pixels, (stack,) = shown(recorded, "reset_mid_episode", "4.0.0", key, "a", steps=1)
    assert stack[2] < stack[7]  # the number of actions so far
    assert_heat_map(pixels, stack.reshape(2, 5))


@pytest.mark.parametrize("version", VERSIONS)
def test_entities_have_a_row_each(recorded: Recorded, version: str) -> None:
    pixels, (entities, *_) = shown(recorded, "visual", version, "buffer", "eye")
    assert entities.min() < 0 < entities.max()
    assert not entities[-1].any()  # padding
    assert_heat_map(pixels, entities)


def test_rays_are_bars(recorded: Recorded) -> None:
    pixels, (rays, _) = shown(recorded, "like_soccer", "4.0.0", "BlueRays", "Blue0")
    heights = (pixels[TOP:] == POSITIVE).all(axis=-1).sum(axis=0)
    (columns,) = heights.nonzero()
    bars = np.split(columns, np.flatnonzero(np.diff(columns) > 1) + 1)
    drawn = np.array([heights[bar].max() for bar in bars])
    assert drawn.max() > 100
    np.testing.assert_allclose(drawn, rays / rays.max() * drawn.max(), atol=2)


def test_each_frame_of_an_episode_has_its_own_grid_on_one_scale(recorded: Recorded) -> None:
    build = recorded("grid_stacked")
    with UnityEnv(build, sensors=["StackingSensor_size2_grid_png"], graphics=True) as env:
        animation = notebook.watch(env)
    episode = [each for each in build.truth().episodes()["eye"] if each.ending][-1]
    grids = np.array([report.observation[0] for report in episode.reports])
    frames = ImageSequence.all_frames(Image.open(io.BytesIO(animation.gif)))
    for frame, grid in zip(frames, grids, strict=True):
        assert_image(pixels_of(frame), squares(grid, 2, grids.max()), GIF_PALETTE)
