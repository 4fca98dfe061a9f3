"""Read, write and record Unity's demonstrations (`.demo` files)."""

from unity_gym.demos._batch_recorders import AsyncRecorder, VectorRecorder
from unity_gym.demos._demo import Demo, Episode
from unity_gym.demos._minari import to_minari
from unity_gym.demos._reading import read
from unity_gym.demos._recorder import Recorder
from unity_gym.demos._transitions import Transitions, transitions
from unity_gym.demos._writing import write

__all__ = [
    "AsyncRecorder",
    "Demo",
    "Episode",
    "Recorder",
    "Transitions",
    "VectorRecorder",
    "read",
    "to_minari",
    "transitions",
    "write",
]

# A pickle names its class's module, and must still open after private modules have moved.
Demo.__module__ = Episode.__module__ = Recorder.__module__ = Transitions.__module__ = __name__
AsyncRecorder.__module__ = VectorRecorder.__module__ = __name__
