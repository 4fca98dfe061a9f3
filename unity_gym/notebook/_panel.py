"""Playing by hand."""

import weakref
from collections.abc import Callable
from functools import partial
from html import escape
from typing import Any

import ipywidgets as widgets

from unity_gym._reporting import printable
from unity_gym.notebook._controls import Controls
from unity_gym.notebook._episode import Episode
from unity_gym.notebook._hosts import Agent, host_of
from unity_gym.notebook._tiles import brief, sensor_tiles
from unity_gym.notebook._views import png_of

_MOST_BUTTONS = 256
_REMEMBERED = 30  # moments whose range a plot covers, so that its scale does not jump at each step
_LABEL = {"width": "84px", "display": "flex", "justify_content": "flex-end"}
_GONE = (
    "This panel's env is gone, or has a newer panel. Keep the env in a variable, and call play()."
)


class Panel:
    """What `play` returns. It displays itself in a notebook.

    Attributes:
        widget: The whole panel, for a layout of your own.
    """

    def __init__(self, env: Any, agent: Agent | None, others: Any, seed: int | None) -> None:
        self.env, self._host, self._others = env, host_of(env), others
        self._episode = Episode(self._host, agent, others, seed)
        self._format = self._host.format(self._episode.agent)
        self._controls = Controls(self._host.spaces(self._episode.agent)[1], self._format.actions)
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
        self._host.core._panel = self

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
            self._episode.step(self._controls.action(values, self._choices))
            self._refresh()

    def _reset(self) -> None:
        self._episode = Episode(self._host, self._episode.agent, self._others, None)
        self._refresh()

    def _refresh(self) -> None:
        agent, moments = self._episode.agent, self._episode.moments
        now, total = moments[-1], sum(moment.reward for moment in moments)
        for moment in moments[-_REMEMBERED - 1 : -_REMEMBERED]:
            moment.observation = None  # only its reward is needed again
        self._view.value = png_of(sensor_tiles(self._format, moments[-_REMEMBERED:]))
        self._refresh_controls()
        facts = [agent] if isinstance(agent, str) else []
        facts += [f"step {len(moments) - 1}"]
        facts += [f"reward {brief(now.reward)}", f"return {brief(total)}"]
        facts += [f"{now.ending}: press Reset"] if now.ending else []
        _say(self._status, " · ".join(facts))

    def _refresh_controls(self) -> None:
        now = self._episode.moments[-1]
        for control in (self._step_button, *self._sliders):
            control.disabled = bool(now.ending)
        for branch, allowed in enumerate(self._controls.allowed(now.mask)):
            if not allowed[self._choices[branch]]:
                self._choices[branch] = int(allowed.argmax())
            for choice, button in enumerate(self._buttons[branch]):
                button.disabled = bool(now.ending) or not allowed[choice]
                button.button_style = "primary" if choice == self._choices[branch] else ""
                button.style.text_decoration = "none" if allowed[choice] else "line-through"


def play(
    env: Any, *, agent: Agent | None = None, others: Any = None, seed: int | None = None
) -> Panel:
    """Reset the env, and return a panel in which you play one agent. Masked choices are disabled.

    An env has one panel at a time, which works for as long as you hold the env.

    Args:
        agent: Your row or PettingZoo name; by default the first.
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
    if panel is None or panel._host.core._panel is not panel:
        _say(status, _GONE)
        return
    try:
        method(panel, *arguments)
    except (Exception, KeyboardInterrupt) as error:  # Jupyter hides a callback's errors in its log
        _say(status, f"{type(error).__name__}: {error}")


def _say(status: Any, text: str) -> None:
    # The classes keep MathJax from reading dollar signs in a name.
    status.value = (
        '<span class="tex2jax_ignore mathjax_ignore" style="white-space: pre-wrap; margin: 8px">'
        f"{escape(printable(text))}</span>"
    )


def _row(*children: Any) -> Any:
    return widgets.HBox(children, layout={"flex_flow": "row wrap"})
