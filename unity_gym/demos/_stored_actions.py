"""The actions in a file's records, whichever fields hold them."""

from array import array
from collections.abc import Callable
from itertools import zip_longest
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unity_gym._connection.protocol.limits import checked_action_spec
from unity_gym._envs.summary import actions_in_words
from unity_gym._specs import ActionSpec
from unity_gym._ticks import Actions
from unity_gym.demos._container import Container
from unity_gym.errors import DemoError


class StoredActions:
    """The actions of a file, with one row for each record.

    Attributes:
        present: (records,) False where a record has no action. Its row is zeros.
        spec: The declared actions, or more of them if the records hold more.
        is_guessed: Whether the size of some branch is known only from the choices made.
    """

    def __init__(
        self,
        container: Container,
        declared: ActionSpec,
        check_size: Callable[[int], None],
    ) -> None:
        floats, choices, present = bytearray(), array("d"), bytearray()
        widths: set[tuple[int, int]] = set()
        for record in container.records():
            continuous, discrete = _parts(record, container.is_bare, declared)
            present.append(bool(continuous or discrete))
            if present[-1]:
                widths.add((len(continuous) // 4, len(discrete)))
                floats += continuous
                choices.extend(discrete)
            if len(widths) > 1:
                raise DemoError(f"It is damaged: its actions differ in length, {sorted(widths)}.")
        width, branches = widths.pop() if widths else (declared.continuous, len(declared.branches))
        if width < declared.continuous or branches < len(declared.branches):
            raise DemoError(
                f"Its actions have {width} continuous and {branches} discrete values, too few "
                f"for the actions of its behavior ({actions_in_words(declared)})."
            )
        check_size(4 * len(present) * (width + branches))
        self.present = np.frombuffer(present, np.bool_)
        discrete_values = np.frombuffer(choices, np.float64)
        if not (np.abs(discrete_values) < 2**31).all():
            raise DemoError("It is damaged: a discrete action is not a 32-bit number.")
        int_choices = discrete_values.astype(np.int32)  # rounded as Unity does
        self.rows = Actions(
            self._with_absent_rows(np.frombuffer(floats, "<f4"), width),
            self._with_absent_rows(int_choices, branches),
        )
        # Unity declares only the agent's own actions, and stores its actuator components' too.
        self.is_guessed = branches > len(declared.branches)
        sizes = declared.branches
        if self.is_guessed:
            seen = [highest + 1 for highest in self.rows.discrete.max(axis=0).tolist()]
            sizes = tuple(map(max, zip_longest(sizes, seen, fillvalue=1)))
        self.spec = checked_action_spec(container.brain.brain_name, ActionSpec(width, sizes))

    def _with_absent_rows(self, values: NDArray[Any], width: int) -> NDArray[Any]:
        rows = np.zeros((len(self.present), width), values.dtype)
        rows[self.present] = values.reshape(self.present.sum(), width)
        return rows


def _parts(record: Any, is_bare: bool, declared: ActionSpec) -> tuple[bytes, list[float]]:
    """Return a record's packed continuous actions, and its choices."""
    if not is_bare and (record.action.continuous or record.action.discrete):
        return _checked_floats(record.action.continuous), record.action.discrete[:]
    vector = _checked_floats(
        record.stored_vector_actions if is_bare else record.action.vector_actions
    )
    split = 4 * declared.continuous if declared.branches else len(vector)
    return vector[:split], np.frombuffer(vector[split:], "<f4").tolist()


def _checked_floats(floats: bytes) -> bytes:
    if len(floats) % 4:
        raise DemoError("It is damaged: an action ends in the middle of a number.")
    return floats
