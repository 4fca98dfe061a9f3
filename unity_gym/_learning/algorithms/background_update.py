"""An update that a copy of a learner makes in a thread, while the learner itself plays on."""

import copy
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from typing import Generic, TypeVar

from torch import Tensor

from unity_gym._learning.algorithms.torch_learner import TorchLearner

_Learner = TypeVar("_Learner", bound=TorchLearner)
_FROM_PLAY = ("normalizer.", "most_members")  # the state that play changes, and no update does


class BackgroundUpdate(Generic[_Learner]):
    """The two share nothing that changes, so the result does not depend on which is faster."""

    def __init__(self, learner: _Learner, update: Callable[[_Learner], None]) -> None:
        owners = [*learner.signals.learned.values(), learner.cloner]
        shared = (getattr(each, "demonstration", None) for each in owners)
        self._learner = learner
        self._copy = copy.deepcopy(learner, {id(each): each for each in shared})
        self._copy.values.take()
        self._result = Future[None]()
        threading.Thread(target=self._run, args=[update], daemon=True).start()

    def finish(self) -> _Learner:
        """Wait for the update, give the learner what has come of it, and return the copy."""
        self._result.result()
        own, new = self._learner.state(), self._copy.state()
        new["steps"], new["weights"] = own["steps"], _merged(own["weights"], new["weights"])
        for name, signal in new["signals"].items():
            signal["weights"] = _merged(own["signals"][name]["weights"], signal["weights"])
        self._learner.load_state(new)
        for tag, value in self._copy.values.take().items():
            self._learner.values.add(tag, value)
        self._learner.has_updated = True
        return self._copy

    def _run(self, update: Callable[[_Learner], None]) -> None:
        try:
            update(self._copy)
            self._result.set_result(None)
        except BaseException as error:
            self._result.set_exception(error)


def _merged(played: Mapping[str, Tensor], updated: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {
        name: played[name] if any(part in name for part in _FROM_PLAY) else tensor
        for name, tensor in updated.items()
    }
