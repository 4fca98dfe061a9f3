"""Finds the controls of a panel."""

from typing import Any

import ipywidgets as widgets


def within(widget: Any, kind: type) -> list[Any]:
    own = [widget] if isinstance(widget, kind) else []
    return own + [each for child in getattr(widget, "children", ()) for each in within(child, kind)]


def buttons(panel: Any) -> dict[str, Any]:
    return {button.description: button for button in within(panel.widget, widgets.Button)}


def status(panel: Any) -> str:
    return within(panel.widget, widgets.HTML)[0].value
