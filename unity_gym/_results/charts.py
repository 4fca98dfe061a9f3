"""Line charts as SVG. They need no script, and take their text's color from the page."""

import math
from collections.abc import Mapping
from html import escape

import numpy as np
from numpy.typing import NDArray

from unity_gym._results.run_record import Curve

# After Okabe and Ito, for all kinds of color vision. Each shows on white and on black.
_COLORS = ("#2a8fd4", "#e08a00", "#009e73", "#cc79a7", "#d55e00", "#8c8c8c")
_DASHES = ("none", "6 3", "2 3")
_WIDTH, _HEIGHT, _LEFT, _RIGHT, _TOP, _BOTTOM = 360, 190, 56, 344, 10, 166
_MOST_POINTS = 300
_TICKS = 4


def line_style(index: int) -> str:
    """Return the SVG attributes of the line of the run with this index."""
    dashes = _DASHES[index // len(_COLORS) % len(_DASHES)]
    return f'stroke="{_COLORS[index % len(_COLORS)]}" stroke-dasharray="{dashes}"'


def line_chart(title: str, curves: Mapping[int, Curve]) -> str:
    """Return a figure with a line for each run's index, or "" if they have no finite value."""
    lines = {index: own for index, each in curves.items() if len((own := _thinned(*each))[0])}
    if not lines:
        return ""
    steps, values = (np.concatenate(each) for each in zip(*lines.values(), strict=True))
    last, levels = max(1.0, steps.max()), _levels(values.min(), values.max())

    def x(at: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.interp(at, [0, last], [_LEFT, _RIGHT])

    def y(at: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.interp(at, levels[[0, -1]], [_BOTTOM, _TOP])

    parts = []
    for level, at in zip(levels, y(levels), strict=True):
        parts.append(f'<path d="M{_LEFT} {at:.0f}H{_RIGHT}" stroke="currentColor" opacity=".15"/>')
        parts.append(
            f'<text x="{_LEFT - 6}" y="{at + 4:.0f}" text-anchor="end">{_short(level)}</text>'
        )
    marks = np.array([level for level in _levels(0, last) if level <= last])
    for level, at in zip(marks, x(marks), strict=True):
        parts.append(
            f'<text x="{at:.0f}" y="{_HEIGHT - 6}" text-anchor="middle">{_short(level)}</text>'
        )
    for index, (own_steps, own_values) in lines.items():
        points = [f"{a:.1f} {b:.1f}" for a, b in zip(x(own_steps), y(own_values), strict=True)]
        width = 2 if len(points) > 1 else 6  # a single value is a dot
        parts.append(
            f'<path d="M{points[0]}L{" ".join(points)}" fill="none" {line_style(index)} '
            f'stroke-width="{width}" stroke-linecap="round" stroke-linejoin="round"/>'
        )
    return (
        f'<figure><figcaption>{escape(title)}</figcaption><svg viewBox="0 0 {_WIDTH} {_HEIGHT}" '
        f'role="img" aria-label="{escape(title)} by steps" font-size="11" fill="currentColor">'
        f"{''.join(parts)}</svg></figure>"
    )


def _thinned(
    steps: NDArray[np.int64], values: NDArray[np.float64]
) -> tuple[NDArray[np.float64], ...]:
    """Return the finite points, with neighbors averaged if there are many."""
    points = np.array([steps, values])[:, np.abs(values) < 1e300]
    if points.shape[1] > _MOST_POINTS:
        points = np.array([part.mean(1) for part in np.array_split(points, _MOST_POINTS, 1)]).T
    return tuple(points)


def _levels(low: float, high: float) -> NDArray[np.float64]:
    """Return round numbers, from below the values to above them."""
    if high - low <= 1e-4 * abs(high) + 1e-30:
        margin = abs(high) / 10 or 1
        low, high = low - margin, high + margin
    unit = 10.0 ** math.floor(math.log10((high - low) / _TICKS))
    step = next(n * unit for n in (1, 2, 5, 10, 20) if n * unit * (_TICKS + 1) >= high - low)
    return np.arange(math.floor(low / step), math.ceil(high / step) + 1, dtype=np.float64) * step


def _short(number: float) -> str:
    for size, letter in ((1e6, "M"), (1e3, "k")):
        if size <= abs(number) < 1000 * size:
            return f"{number / size:.5g}{letter}"
    return f"{number:.5g}"
