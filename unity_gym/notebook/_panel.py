"""Playing by hand."""

import math
import weakref
from collections.abc import Callable, Sequence
from functools import partial
from html import escape
from typing import Any

import ipywidgets as widgets
import numpy as np
from gymnasium.error import ResetNeeded

from unity_gym._envs.interface import Agent
from unity_gym._reporting import printable
from unity_gym._runner.group_rewards import game_result
from unity_gym._specs import split_key
from unity_gym.notebook._adapters import adapter_for
from unity_gym.notebook._controls import Controls
from unity_gym.notebook._encoding import png_of, readable_width
from unity_gym.notebook._rollout import Rollout, Timestep
from unity_gym.notebook._tiles import brief, sensor_tiles

_MOST_BUTTONS = 256
_PLOTTED_STEPS = 30  # a plot covers their range, so that its scale does not jump at each step
_LABEL = {"width": "72px", "flex": "none"}
_BUTTON = {"width": "auto", "min_width": "44px", "max_width": "100%", "padding": "0 10px"}
_PANEL_KEY = "unity_gym.notebook.panel"  # in the env's __dict__, where no attribute can clash
_GONE = (
    "This panel no longer works: its env was deleted, or has a newer panel. Keep the env in a "
    "variable, and call play() again."
)
_SAME = "The game has kept this episode, because nobody has played it. Make a move first."
_RESULTS: dict[float | None, str] = {1: "You win.", 0: "You lose."}
_CHANGED = "The env was reset or stepped after this picture was drawn. Press Reset."


class Panel:
    """The panel that `play` returns. A notebook displays it.

    Attributes:
        env: The env that it plays.
        widget: The whole panel as an ipywidgets widget, to put in your own layout.
    """

    def __init__(
        self,
        env: Any,
        agent: Agent | None,
        others: Any,
        seed: int | None,
        labels: Sequence[str] | None = None,
    ) -> None:
        self.env, self._adapter, self._others = env, adapter_for(env), others
        self._rollout = Rollout(self._adapter, agent, others, seed)
        self._controls = self._rollout.controls
        if sum(self._controls.branches) > _MOST_BUTTONS:
            raise ValueError(
                f"The branches {self._controls.branches} need more than {_MOST_BUTTONS} buttons. "
                "Make the env without flatten_branches, or use watch()."
            )
        self._choices: dict[int, int] = {}  # by branch, where one was clicked
        # With nothing else to set, a choice is the whole action.
        self._steps_on_choice = len(self._controls.branches) == 1 and not len(self._controls.low)
        self.widget = self._build(_checked_labels(labels, self._controls))
        self._refresh()
        # ipywidgets never frees a widget. So the env holds the panel, and widgets hold it weakly.
        vars(self._adapter.core)[_PANEL_KEY] = self

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        # A stored notebook has no kernel, and shows the plain text.
        return {**self.widget._repr_mimebundle_(**options), "text/plain": repr(self)}

    def __repr__(self) -> str:
        return "<A panel to play by hand: run this cell in Jupyter to use it>"

    def _build(self, labels: list[str]) -> Any:
        controls, names = self._controls, iter(labels)
        self._view = widgets.Image(layout={"max_width": "100%", "align_self": "flex-start"})
        self._status = widgets.HTML()
        label_width = max(map(len, labels[: len(controls.low)]), default=0) + 1
        self._sliders = [
            widgets.FloatSlider(
                min=low,
                max=high,
                step=(high - low) / 40,
                description=next(names),
                style={"description_width": f"min({label_width}ch, 100% - 170px)"},
                layout={"width": f"calc({label_width}ch + 230px)", "max_width": "calc(100% - 4px)"},
            )
            for low, high in zip(controls.low.tolist(), controls.high.tolist(), strict=True)
        ]
        self._buttons = [
            [self._button(next(names), Panel._choose, branch, choice) for choice in range(size)]
            for branch, size in enumerate(controls.branches)
        ]
        self._step_button = self._button("Step", Panel._step)
        self._step_button.button_style = "success"
        self._reset_button = self._button("Reset", Panel._reset)
        if self._steps_on_choice:
            buttons, width = self._buttons[0], self._buttons_in_a_row()
            rows = [_row(*buttons[at : at + width]) for at in range(0, len(buttons), width)]
            rows.append(_row(self._reset_button))
        else:
            rows = [
                _row(widgets.Label(f"branch {branch}", layout=_LABEL), *buttons)
                for branch, buttons in enumerate(self._buttons)
            ]
            rows.append(_row(self._step_button, self._reset_button))
        scrolling_view = widgets.Box([self._view], layout={"overflow": "auto"})
        return widgets.VBox([scrolling_view, *self._sliders, *rows, self._status])

    def _buttons_in_a_row(self) -> int:
        """A square number of choices, with a sensor's value for each, is a board."""
        (choices,), sensors = self._controls.branches, self._rollout.spaces.behavior.sensors
        side, sizes = math.isqrt(choices), {math.prod(sensor.shape) for sensor in sensors}
        return side if side > 2 and side**2 == choices and choices in sizes else choices

    def _button(self, label: str, method: Callable[..., None], *arguments: int) -> Any:
        button = widgets.Button(description=label, layout=_BUTTON)
        button.on_click(partial(_click, weakref.ref(self), self._status, method, arguments))
        return button

    def _choose(self, branch: int, choice: int) -> None:
        # A quick second click can arrive before the browser has disabled the button.
        if self._buttons[branch][choice].disabled:
            return
        if self._steps_on_choice:
            self._send([choice])
        else:
            self._choices[branch] = choice
            self._refresh_controls()

    def _step(self) -> None:
        if not self._step_button.disabled:
            masks = enumerate(self._controls.allowed(self._rollout.timesteps[-1].mask))
            self._send([self._choices.get(branch, int(mask.argmax())) for branch, mask in masks])

    def _send(self, choices: list[int]) -> None:
        if self._env_state() != self._drawn_state:
            self._needs_reset = True
            self._refresh_controls()
            _set_status(self._status, _CHANGED)
            return
        values = [slider.value for slider in self._sliders]
        self._rollout.step(self._controls.action(values, choices))
        self._refresh()
        self._rollout.policies.check_names()

    def _reset(self) -> None:
        before, was_unplayed = self._view.value, len(self._rollout.timesteps) == 1
        self._rollout = Rollout(self._adapter, self._rollout.agent, self._others, None)
        self._choices.clear()
        for slider in self._sliders:
            slider.value = min(max(0, slider.min), slider.max)
        self._refresh()
        if was_unplayed and self._view.value == before:
            _set_status(self._status, _SAME)

    def _env_state(self) -> object:
        """Return a value that changes when the env is reset, or its agents see something new."""
        try:
            return [
                (player, resets, own.slots, [a.tobytes() for a in (*own.observations, own.masks)])
                for interface in self._adapter.interfaces
                for player, resets, own in interface.pending()
            ]
        except ResetNeeded:
            return None

    def _refresh(self) -> None:
        agent, timesteps = self._rollout.agent, self._rollout.timesteps
        now, total = timesteps[-1], sum(timestep.reward for timestep in timesteps)
        self._drawn_state, self._needs_reset = self._env_state(), bool(now.end)
        for timestep in timesteps[-_PLOTTED_STEPS - 1 : -_PLOTTED_STEPS]:
            timestep.observation = None  # only its reward is needed again
        self._view.value = png_of(sensor_tiles(self._rollout.spaces, timesteps[-_PLOTTED_STEPS:]))
        self._view.layout.min_width = readable_width(self._view.value)
        self._refresh_controls()
        who = agent if isinstance(agent, str) else f"agent {agent} of {self._rollout.behavior_key}"
        facts = f"step {len(timesteps) - 1} · reward {brief(now.reward)} · return {brief(total)}"
        ending = [self._ending(now)] if now.end else []
        _set_status(self._status, f"You play {who}", facts, *ending)

    def _ending(self, last: Timestep) -> str:
        end = f"The episode is {last.end}, with a last reward of {brief(last.reward)}. Press Reset."
        if len({split_key(key)[1] for key in self._adapter.behavior_keys()}) < 2:
            return end
        result = game_result([last.reward], [last.end == "truncated"])
        return f"{_RESULTS.get(result, 'It is a draw.')} {end}"

    def _refresh_controls(self) -> None:
        for control in (self._step_button, *self._sliders):
            control.disabled = self._needs_reset
        for branch, allowed in enumerate(self._controls.allowed(self._rollout.timesteps[-1].mask)):
            if branch in self._choices and not allowed[self._choices[branch]]:
                del self._choices[branch]
            for choice, button in enumerate(self._buttons[branch]):
                button.disabled = self._needs_reset or not allowed[choice]
                button.button_style = "primary" if choice == self._choices.get(branch) else ""
                button.style.text_decoration = "none" if allowed[choice] else "line-through"

    def _keep_focus(self, clicked: Any) -> None:
        """A browser takes the keyboard focus from a disabled button, so give it to the next one."""
        if clicked.disabled:
            row = next((row for row in self._buttons if clicked in row), [clicked])
            after = row[row.index(clicked) :] + row
            next((button for button in after if not button.disabled), self._reset_button).focus()


def play(
    env: Any,
    *,
    agent: Agent | None = None,
    others: Any = None,
    seed: int | None = None,
    labels: Sequence[str] | None = None,
) -> Panel:
    """Reset the env, and return a panel in which you control one agent.

    The panel has a slider for each continuous action, and a button for each discrete choice.
    Masked choices are disabled. An env has one panel at a time, which works while a variable
    holds the env.

    Args:
        env: Any unity_gym env except `Simulation`. It may be inside wrappers.
        agent: The row, name or slot of your agent. The default is the first.
        others: What controls the other agents, like `policy` in `watch`. By default they take
            random actions that their masks allow.
        seed: The seed of the first reset.
        labels: A text for each slider and then for each button, branch after branch, such as
            `["up", "down", "left", "right"]`. By default they are numbered.

    Returns:
        A panel, which a notebook displays.

    Raises:
        TypeError: `env` is not a unity_gym env, or a policy is not a function or a model.
        ValueError: The agent never requests a decision, the number of labels is wrong, or the
            action needs more than 256 buttons.
    """
    return Panel(env, agent, others, seed, labels)


def _checked_labels(labels: Sequence[str] | None, controls: Controls) -> list[str]:
    numbered = [f"value {index}" for index in range(len(controls.low))]
    numbered += [str(choice) for size in controls.branches for choice in range(size)]
    if labels is None:
        return numbered
    texts = [label for label in labels if isinstance(label, str)] if np.iterable(labels) else []
    if isinstance(labels, str) or not len(numbered) == len(texts) == len(labels):
        raise ValueError(
            f"labels must be one list of {len(numbered)} texts, in place of {numbered}. "
            f"It is {labels!r}. Leave it out to get those numbers."
        )
    return texts


def _click(
    owner: "weakref.ref[Panel]",
    status: Any,
    method: Callable[..., None],
    arguments: tuple[int, ...],
    button: Any,
) -> None:
    panel = owner()
    if panel is None or vars(panel._adapter.core)[_PANEL_KEY] is not panel:
        _set_status(status, _GONE)
        return
    try:
        method(panel, *arguments)
    except (Exception, KeyboardInterrupt) as error:  # Jupyter hides a callback's errors in its log
        _set_status(status, f"{type(error).__name__}: {error}")
    panel._keep_focus(button)


def _set_status(status: Any, *lines: str) -> None:
    # The classes keep MathJax from reading dollar signs in a name.
    status.value = (
        '<div class="tex2jax_ignore mathjax_ignore" '
        'style="white-space: pre-wrap; overflow-wrap: anywhere; line-height: 1.5">'
        f"{'<br>'.join(escape(printable(line)) for line in lines)}</div>"
    )


def _row(*children: Any) -> Any:
    return widgets.HBox(children, layout={"flex_flow": "row wrap"})
