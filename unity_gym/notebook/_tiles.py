"""The tiles for an agent's timesteps: its sensors, its actions and its rewards."""

from collections.abc import Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from numpy.typing import NDArray

from unity_gym._spaces import BehaviorSpaces
from unity_gym.notebook._controls import Controls
from unity_gym.notebook._rollout import Timestep
from unity_gym.notebook._sensor_tiles import bars, sensor_tile
from unity_gym.notebook._sensors import readings
from unity_gym.notebook._sheet import (
    BLUE,
    CARD,
    FAINT,
    HEIGHT,
    LINE,
    ORANGE,
    TEXT,
    WELL,
    Tile,
    Update,
    number_sides,
)

_MASKED, _ALLOWED, _CHOSEN = range(3)
_MOST_NUMBERED = 24


def sensor_tiles(spaces: BehaviorSpaces, timesteps: Sequence[Timestep]) -> list[Tile]:
    """Return a tile for each sensor."""
    by_sensor = zip(
        *(readings(spaces, timestep.observation) for timestep in timesteps), strict=True
    )
    return [sensor_tile(own[0][0], np.stack([values for _, values in own])) for own in by_sensor]


def action_tiles(controls: Controls, timesteps: Sequence[Timestep]) -> list[Tile]:
    """Return tiles for the continuous actions, if any were taken, and for the branches."""
    acted = any(timestep.action is not None for timestep in timesteps)
    values = np.zeros((len(timesteps), len(controls.low)))
    cells = np.full(
        (len(timesteps), len(controls.branches), max(controls.branches, default=0)), np.nan
    )
    for index, timestep in enumerate(timesteps):
        for branch, allowed in enumerate(controls.allowed(timestep.mask)):
            cells[index, branch, : len(allowed)] = _MASKED if timestep.end else allowed
        if timestep.action is not None:
            values[index], choices = controls.parts(timestep.action)
            cells[index, range(len(choices)), choices] = _CHOSEN
    tiles = [bars("action", "continuous", values, ORANGE, limit=1)] if acted and values.size else []
    if controls.branches:
        words = ("action", "orange taken, dark masked") if acted else ("mask", "blue: allowed")
        tiles.append(_branches(*words, cells))
    return tiles


def reward_tile(timesteps: Sequence[Timestep]) -> Tile:
    """Return the rewards as bars and the return as a line, drawn as far as the timestep."""
    rewards = np.array([timestep.reward for timestep in timesteps])
    returns, steps = rewards.cumsum(), np.arange(len(timesteps))

    def draw(axes: Axes) -> Update:
        axes.vlines(steps, 0, rewards, color=FAINT, linewidth=min(3, 80 / len(steps)))
        axes.plot(steps, returns, color=LINE)
        (line,) = axes.plot(steps, returns, color=BLUE, marker="o", markersize=4, markevery=[-1])
        axes.margins(0.05, 0.1)
        low, high = axes.get_ylim()
        axes.set_ylim(low, high + (high - low) * 0.3)  # room for the words
        number_sides(axes)
        words = axes.text(0.03, 0.96, "", color=TEXT, va="top", transform=axes.transAxes)

        def update(timestep: int) -> Sequence[Artist]:
            line.set_data(steps[: timestep + 1], returns[: timestep + 1])
            step = f"step {timestep}  {timesteps[timestep].end}"
            earned = f"reward {brief(rewards[timestep])}  return {brief(returns[timestep])}"
            words.set_text(f"{step}\n{earned}")
            return [line, words]

        return update

    return Tile("return", "with each step's reward as a bar", draw, 210)


def _branches(title: str, note: str, cells: NDArray[np.float64]) -> Tile:
    _, rows, columns = cells.shape

    def draw(axes: Axes) -> Update:
        axes.set_axis_off()
        axes.set_ylim(rows, 0)
        is_numbered = columns <= _MOST_NUMBERED
        colors = ListedColormap([WELL, BLUE, ORANGE])
        mesh = axes.pcolormesh(cells[0], cmap=colors, vmin=0, vmax=2, ec=CARD, lw=2 * is_numbered)
        numbers = {
            (row, column): axes.text(column + 0.5, row + 0.53, column, ha="center", va="center")
            for row, column in np.argwhere(np.isfinite(cells[0]) & is_numbered)
        }

        def update(timestep: int) -> Sequence[Artist]:
            mesh.set_array(np.ma.masked_invalid(cells[timestep]))
            for (row, column), number in numbers.items():
                number.set_color(FAINT if cells[timestep, row, column] == _MASKED else CARD)
            return [mesh, *numbers.values()]

        return update

    width = int(np.clip(columns * 22, HEIGHT + 10, 530))
    return Tile(title, note, draw, width, min(rows * 32, HEIGHT), gutter=0)


def brief(reward: float) -> str:
    """Return a reward or a sum of them in a few digits, without float32's rounding errors."""
    return f"{round(reward, 6) + 0.0:.4g}"
