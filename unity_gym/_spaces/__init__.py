"""Gymnasium spaces, each beside its conversion. No I/O."""

from unity_gym._spaces.actions import ActionFormat, no_op, random_actions
from unity_gym._spaces.batching import batched_space, stacked_space
from unity_gym._spaces.behaviors import BehaviorSpaces, SpaceCache, SpacesFactory, default_spaces
from unity_gym._spaces.observations import ObservationFormat
from unity_gym._spaces.state import StateFormat

__all__ = [
    "ActionFormat",
    "BehaviorSpaces",
    "ObservationFormat",
    "SpaceCache",
    "SpacesFactory",
    "StateFormat",
    "batched_space",
    "default_spaces",
    "no_op",
    "random_actions",
    "stacked_space",
]
