"""Playing by hand."""

import weakref
from collections.abc import Callable
from functools import partial
from html import escape
from typing import Any

import ipywidgets as widgets

from unity_gym._envs.base import Agent
from unity_gym._reporting import printable
from unity_gym.notebook._adapters import adapter_for
from unity_gym.notebook._controls import Controls
from unity_gym.notebook._rollout import Rollout
from unity_gym.notebook._tiles import brief, sensor_tiles
from unity_gym.notebook._views import png_of

_MOST_BUTTONS = 256
_PLOTTED_STEPS = 30  # a plot covers their range, so that its scale does not jump at each step
_LABEL = {"width": "84px", "display": "flex", "justify_content": "flex-end"}
_PANEL_KEY = "unity_gym.notebook.panel"  # in the env's __dict__, where no attribute can clash
_GONE = (
    "This panel's env is gone, or has a newer panel. Keep the env in a variable, and call play()."
)


class Panel:
    """What `play` returns. It displays itself in a notebook.

    Attributes:
        widget: The whole panel, for a layout of your own.
    """

    def __init__(self, env: Any, agent: Agent | None, others: Any, seed: int | None) -> None:
        self.env, self._adapter, self._others = env, adapter_for(env), others
        self._rollout = Rollout(self._adapter, agent, others, seed)
        self._controls = Controls(self._rollout.action_space, self._rollout.spaces.actions)
        if sum(self._controls.branches) > _MOST_BUTTONS:
            raise ValueError(
                f"The branches {self._controls.branches} are too many buttons. Make the env "
                "without flatten_branches, or use watch()."
            )
        self._choices = [0] * len(self._controls.branches)
        # With nothing else to set, a choice is the whole action.
        self._steps_on_choice = len(self._choices) == 1 and not len(self._controls.low)
        self.widget = self._build()
        self._refresh()
        # ipywidgets keeps every widget for good, so the env owns the panel, and they only know it.
        vars(self._adapter.core)[_PANEL_KEY] = self

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        # A stored notebook has no kernel, and shows the plain text.
        return {**self.widget._repr_mimebundle_(**options), "text/plain": repr(self)}

    def __repr__(self) -> str:
        return "<A panel to play by hand: run this cell in Jupyter to use it>"

    def _build(self) -> Any:
        self._view = widgets.Image(layout={"max_width": "100%", "align_self": "flex-start"})
        self._status = widgets.HTML()
        self._sliders = [
            widgets.FloatSlider(
                min=low, max=high, step=(high - low) / 40, description=f"value {index}"
            )
            for index, (low, high) in enumerate(
                zip(self._controls.low.tolist(), self._controls.high.tolist(), strict=True)
            )
        ]
        self._buttons = [
            [self._button(str(n), "44px", Panel._choose, branch, n) for n in range(size)]
            for branch, size in enumerate(self._controls.branches)
        ]
        self._step_button = self._button("Step", "92px", Panel._step)
        self._step_button.button_style = "success"
        rows = [
            _row(widgets.Label(f"branch {branch}", layout=_LABEL), *buttons)
            for branch, buttons in enumerate(self._buttons)
        ]
        commands = _row(
            self._step_button, self._button("Reset", "92px", Panel._reset), self._status
        )
        return widgets.VBox([self._view, *self._sliders, *rows, commands])

    def _button(self, label: str, width: str, method: Callable[..., None], *arguments: int) -> Any:
        button = widgets.Button(description=label, layout={"width": width, "padding": "0"})
        button.on_click(partial(_click, weakref.ref(self), self._status, method, arguments))
        return button

    def _choose(self, branch: int, choice: int) -> None:
        # A quick second click can arrive before the browser has disabled the button.
        if not self._buttons[branch][choice].disabled:
            self._choices[branch] = choice
            if self._steps_on_choice:
                self._step()
            else:
                self._refresh_controls()

    def _step(self) -> None:
        if not self._step_button.disabled:
            values = [slider.value for slider in self._sliders]
            self._rollout.step(self._controls.action(values, self._choices))
            self._refresh()

    def _reset(self) -> None:
        self._rollout = Rollout(self._adapter, self._rollout.agent, self._others, None)
        self._refresh()

    def _refresh(self) -> None:
        agent, timesteps = self._rollout.agent, self._rollout.timesteps
        now, total = timesteps[-1], sum(timestep.reward for timestep in timesteps)
        for timestep in timesteps[-_PLOTTED_STEPS - 1 : -_PLOTTED_STEPS]:
            timestep.observation = None  # only its reward is needed again
        self._view.value = png_of(sensor_tiles(self._rollout.spaces, timesteps[-_PLOTTED_STEPS:]))
        self._refresh_controls()
        facts = [agent] if isinstance(agent, str) else []
        facts += [f"step {len(timesteps) - 1}"]
        facts += [f"reward {brief(now.reward)}", f"return {brief(total)}"]
        facts += [f"{now.end}: press Reset"] if now.end else []
        _set_status(self._status, " · ".join(facts))

    def _refresh_controls(self) -> None:
        now = self._rollout.timesteps[-1]
        for control in (self._step_button, *self._sliders):
            control.disabled = bool(now.end)
        for branch, allowed in enumerate(self._controls.allowed(now.mask)):
            if not allowed[self._choices[branch]]:
                self._choices[branch] = int(allowed.argmax())
            for choice, button in enumerate(self._buttons[branch]):
                button.disabled = bool(now.end) or not allowed[choice]
                button.button_style = "primary" if choice == self._choices[branch] else ""
                button.style.text_decoration = "none" if allowed[choice] else "line-through"


def play(
    env: Any, *, agent: Agent | None = None, others: Any = None, seed: int | None = None
) -> Panel:
    """Reset the env, and return a panel in which you play one agent. Masked choices are disabled.

    An env has one panel at a time, which works for as long as you hold the env.

    Args:
        agent: Your row, name or slot; by default the first.
        others: The policy of the other agents, as for `watch`. By default they act at random.
        seed: For the first reset.
    """
    return Panel(env, agent, others, seed)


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


def _set_status(status: Any, text: str) -> None:
    # The classes keep MathJax from reading dollar signs in a name.
    status.value = (
        '<span class="tex2jax_ignore mathjax_ignore" style="white-space: pre-wrap; margin: 8px">'
        f"{escape(printable(text))}</span>"
    )


def _row(*children: Any) -> Any:
    return widgets.HBox(children, layout={"flex_flow": "row wrap"})
