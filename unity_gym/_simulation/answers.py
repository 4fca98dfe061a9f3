"""Checks what a caller of `Simulation.step` gives for one behavior."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unity_gym._actions import checked_choices, checked_floats, no_op
from unity_gym._protocol import Conversation
from unity_gym._ticks import Actions, Records

_EXTRAS = ("text", "memories", "values")


def parts_of(actions: object) -> Mapping[str, Any]:
    """Return the caller's arrays by name, or raise `TypeError`."""
    if isinstance(actions, Actions):
        extras = actions.extras or {}
        actions = {"continuous": actions.continuous, "discrete": actions.discrete, **extras}
    if isinstance(actions, Mapping) and actions.keys() <= {"continuous", "discrete", *_EXTRAS}:
        return actions
    raise TypeError(
        'A behavior\'s actions are an Actions, or a dict of "continuous" and "discrete". Old '
        f"builds also take {', '.join(map(repr, _EXTRAS))}."
    )


def checked_actions(actions: object, records: Records, conversation: Conversation) -> Actions:
    """Return an action for each record that asks, or raise `ValueError`. None is the no-op."""
    key, spec, masks = records.behavior.key, records.behavior.actions, records.masks[~records.done]
    if actions is None:
        return no_op(spec, masks)
    parts, absent = parts_of(actions), np.empty((len(masks), 0))
    sizes = np.array(spec.branches, np.int64)
    try:
        floats = checked_floats(parts.get("continuous", absent), (len(masks), spec.continuous))
        choices = checked_choices(parts.get("discrete", absent), (len(masks), len(sizes)), sizes)
        extras = {
            name: _checked_extra(name, parts[name], len(masks), key, conversation)
            for name in _EXTRAS
            if name in parts
        }
    except ValueError as error:
        raise ValueError(f"{key!r}: {error}") from None
    return Actions(floats, choices.astype(np.int32), extras)


def _checked_extra(
    name: str, given: Any, rows: int, key: str, conversation: Conversation
) -> NDArray[Any]:
    if name not in conversation.action_extras:
        raise ValueError(f"A build that speaks {conversation.protocol_version} takes no {name}.")
    if name == "text":
        texts = np.array(given, object)
        if texts.shape != (rows,) or not all(isinstance(text, str) for text in texts):
            raise ValueError(f"Expected text as a list of {rows} strings, got {given!r}.")
        return texts
    if name == "values":
        return checked_floats(given, (rows,), name)
    size = conversation.memory_size(key)
    return checked_floats(given, (rows, np.size(given) // rows if size is None else size), name)
