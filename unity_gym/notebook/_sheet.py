"""Lays tiles out on one card, and draws it once for each timestep."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib import style
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from unity_gym._reporting import one_line

# The card brings its own background, so that it reads the same in light and dark themes.
CARD, WELL, LINE, TEXT, FAINT = "#1e2430", "#2a3242", "#465068", "#e6eaf2", "#a3adc2"
BLUE, ORANGE = "#62a8ff", "#ffb347"

HEIGHT, WIDEST = 150, 660  # of a tile, in pixels
_WIDEST_CARD = 840
_MARGIN, _TITLE, _TICKS, _CHARACTER = 14, 36, 18, 7
_STYLE = {
    "text.parse_math": False,  # a dollar sign in a game's name is a dollar sign
    "font.size": 8,
    "axes.facecolor": WELL,
    "axes.linewidth": 0,
    "xtick.color": FAINT,
    "ytick.color": FAINT,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
}

Update = Callable[[int], Sequence[Artist]]  # sets the artists that change to a timestep


@dataclass(frozen=True)
class Tile:
    """One plot: `draw` draws what stays, and returns what moves it to a timestep."""

    title: str
    note: str
    draw: Callable[[Axes], Update]
    width: int = 170
    height: int = HEIGHT
    gutter: int = 30  # for the numbers on its left


def frames(tiles: Sequence[Tile], timesteps: Iterable[int]) -> Iterator[NDArray[np.uint8]]:
    """Yield the card as RGB for each timestep. Only what changes is drawn again."""
    places, width, height = _layout(tiles)
    with style.context(["default", _STYLE]):
        figure = Figure((width / 100, height / 100), dpi=100, facecolor=CARD)
        canvas: Any = FigureCanvasAgg(figure)
        updates = []
        for tile, (left, top) in zip(tiles, places, strict=True):
            x, y = (left + tile.gutter) / width, 1 - (top + _TITLE + tile.height) / height
            axes = figure.add_axes((x, y, tile.width / width, tile.height / height))
            updates.append(tile.draw(axes))
            room = max(tile.width, HEIGHT) // _CHARACTER
            title, note = _cut(tile.title, room), _cut(tile.note, room * 5 // 4)
            figure.text(x, 1 - (top + 12) / height, title, color=TEXT, size=9)
            figure.text(x, 1 - (top + 28) / height, note, color=FAINT, size=7.5)
        for update in updates:
            for artist in update(0):
                artist.set_animated(True)
        canvas.draw()
        background = canvas.copy_from_bbox(figure.bbox)
    for timestep in timesteps:
        canvas.restore_region(background)
        for update in updates:
            for artist in update(timestep):
                figure.draw_artist(artist)
        yield np.array(canvas.buffer_rgba())[..., :3]


def number_sides(axes: Axes) -> None:
    """Put a few whole numbers along the bottom, and a few short ones up the side."""
    axes.xaxis.set_major_locator(MaxNLocator(7, integer=True, min_n_ticks=1))
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(lambda y, _: f"{y:.3g}".replace("e+0", "e").replace("e-0", "e-"))


def _layout(tiles: Sequence[Tile]) -> tuple[list[tuple[int, int]], int, int]:
    places = []
    left = top = right = bottom = _MARGIN
    for tile in tiles:
        width = tile.gutter + max(tile.width, HEIGHT)
        if left > _MARGIN and left + width > _WIDEST_CARD:
            left, top = _MARGIN, bottom + _MARGIN // 2
        places.append((left, top))
        left += width + _MARGIN
        right, bottom = max(right, left), max(bottom, top + _TITLE + tile.height + _TICKS)
    return places, right + 4, bottom + _MARGIN // 2


def _cut(text: str, room: int) -> str:
    """Return one line of at most `room` characters. Sensors' names differ at their ends."""
    line = one_line(text)
    return line if len(line) <= room else f"{line[: room // 3]}…{line[room // 3 - room + 1 :]}"
