"""What a recurrent policy remembers about each agent between decisions."""

import numpy as np
from numpy.typing import ArrayLike, NDArray


class AgentMemories:
    """A vector of `size` floats for each slot, which is zero at the start of an episode."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._slots = np.empty(0, np.int64)  # sorted; a caller's own slots may be any integers
        self._memories = np.empty((0, size), np.float32)

    def recall(self, slots: ArrayLike, episode_starts: ArrayLike) -> NDArray[np.float32]:
        """Return a new array with a row for each slot."""
        rows = self._rows(slots)
        memories = self._memories[rows]
        memories[np.asarray(episode_starts, np.bool_)] = 0
        return memories

    def store(self, slots: ArrayLike, memories: ArrayLike) -> None:
        """Keep a copy of each slot's row, for its next decision."""
        rows = self._rows(slots)
        self._memories[rows] = memories

    def _rows(self, slots: ArrayLike) -> NDArray[np.intp]:
        """Return the slots' rows, after adding zeros for those that are new."""
        wanted = np.asarray(slots, np.int64)
        rows = self._slots.searchsorted(wanted)
        if (rows < len(self._slots)).all() and (self._slots[rows] == wanted).all():
            return rows
        new = np.setdiff1d(wanted, self._slots)
        places = self._slots.searchsorted(new)
        self._slots = np.insert(self._slots, places, new)
        self._memories = np.insert(self._memories, places, 0, axis=0)
        return self._slots.searchsorted(wanted)
