"""A tile for each kind of sensor. It gets all timesteps at once, so that its scale is fixed."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from unity_gym._envs.rendering import picture
from unity_gym._specs import SensorSpec
from unity_gym.notebook._sheet import (
    BLUE,
    CARD,
    HEIGHT,
    LINE,
    ORANGE,
    WELL,
    WIDEST,
    Tile,
    Update,
    number_sides,
)

_SIGNED = LinearSegmentedColormap.from_list("signed", [ORANGE, WELL, BLUE], 255)


def sensor_tile(sensor: SensorSpec, values: NDArray[Any]) -> Tile:
    """Return the tile for one sensor's values, which have an axis of timesteps in front."""
    note = f"{sensor.kind}, {'×'.join(map(str, sensor.shape)) or 1}"
    if not np.isfinite(values).all():
        note = f"NaN or inf! {note}"
        values = np.where(np.isfinite(values), values, 0)
    if sensor.is_picture:
        return _camera(sensor, note, values)
    if values.ndim == 4:
        return _grid(sensor, note, values)
    if values.ndim == 3:
        return _table(sensor.key, note, values)
    if sensor.stack > 1 and values[0].size % sensor.stack == 0:
        return _table(sensor.key, note, values.reshape(len(values), sensor.stack, -1))
    return bars(sensor.key, note, values.reshape(len(values), -1))


def bars(title: str, note: str, values: NDArray[Any], color: str = BLUE, limit: float = 0) -> Tile:
    """Return a bar for each column, in front of the range that it covers over the timesteps."""
    count = values.shape[1]
    width = int(np.clip(count * 8, HEIGHT, 320))
    columns, thickness = np.arange(count), np.clip(0.5 * width / max(count, 1), 0.5, 16)

    def draw(axes: Axes) -> Update:
        lows, highs = values.min(axis=0, initial=0), values.max(axis=0, initial=0)
        axes.vlines(columns, lows, highs, color=LINE, linewidth=thickness)
        axes.axhline(0, color=LINE, linewidth=0.8)
        lines = axes.vlines(columns, 0, 0, color=color, linewidth=thickness)
        low, high = float(lows.min(initial=-limit)), float(highs.max(initial=limit))
        pad = (high - low) * 0.06 or 1
        axes.set(xlim=(-0.6, count - 0.4), ylim=(low - pad, high + pad))
        number_sides(axes)

        def update(timestep: int) -> Sequence[Artist]:
            lines.set_segments([[(x, 0), (x, y)] for x, y in enumerate(values[timestep])])
            return [lines]

        return update

    return Tile(title, note, draw, width)


def _camera(sensor: SensorSpec, note: str, values: NDArray[Any]) -> Tile:
    one = SensorSpec("", "", 0, (*sensor.shape[:2], sensor.shape[2] // sensor.stack), sensor.dtype)
    strip = [picture(one, frame) for frame in np.split(values, sensor.stack, axis=-1)]
    card = np.frombuffer(bytes.fromhex(CARD[1:]), np.uint8)
    return _image(sensor.key, note, _mosaic(strip, len(strip), card))


def _grid(sensor: SensorSpec, note: str, values: NDArray[Any]) -> Tile:
    channels = list(np.moveaxis(values.astype(np.float32), -1, 0))
    # A row for each stacked frame, if that fits.
    columns = min(max(len(channels) // sensor.stack, 1), 8)
    limit = _largest_magnitude(values)
    mosaic = _mosaic(channels, columns, np.nan)
    note = f"{note}, by channel, up to {limit:.3g}"
    return _image(sensor.key, note, mosaic, cmap=_SIGNED, vmin=-limit, vmax=limit)


def _table(title: str, note: str, values: NDArray[Any]) -> Tile:
    limit = _largest_magnitude(values)

    def draw(axes: Axes) -> Update:
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
        axes.yaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
        return _draw_image(axes, values, cmap=_SIGNED, vmin=-limit, vmax=limit)

    return Tile(title, f"{note}, up to {limit:.3g}", draw, 250)


def _image(title: str, note: str, pixels: NDArray[Any], **colors: Any) -> Tile:
    height, width = pixels.shape[1:3]
    scale = min(WIDEST / width, (HEIGHT + 18) / height)
    scale = math.floor(scale) or scale  # whole pixels, where there is room

    def draw(axes: Axes) -> Update:
        axes.set_axis_off()
        return _draw_image(axes, pixels, **colors)

    return Tile(title, note, draw, math.ceil(width * scale), math.ceil(height * scale), gutter=0)


def _draw_image(axes: Axes, values: NDArray[Any], **colors: Any) -> Update:
    image = axes.imshow(values[0], aspect="auto", interpolation="nearest", **colors)

    def update(timestep: int) -> Sequence[Artist]:
        image.set_data(values[timestep])
        return [image]

    return update


def _mosaic(parts: list[NDArray[Any]], columns: int, gap: Any) -> NDArray[Any]:
    timesteps, height, width, *color = parts[0].shape
    rows = math.ceil(len(parts) / columns)
    shape = timesteps, rows * (height + 1) - 1, columns * (width + 1) - 1, *color
    mosaic = np.full(shape, gap, parts[0].dtype)
    for index, part in enumerate(parts):
        top, left = index // columns * (height + 1), index % columns * (width + 1)
        mosaic[:, top : top + height, left : left + width] = part
    return mosaic


def _largest_magnitude(values: NDArray[Any]) -> float:
    return float(np.abs(values).max(initial=0)) or 1.0
