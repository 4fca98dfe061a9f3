"""What each generation does, as the changes from the one before."""

from dataclasses import dataclass, replace


class Violation(Exception):
    """The trainer did something that would make Unity throw, hang or fall out of step."""


def require(condition, complaint):
    if not condition:
        raise Violation(complaint)


@dataclass(frozen=True)
class Generation:
    version: str
    number: int  # of the toolkit, for the ranges in the field tables

    # Launching
    transport: str = "socket"
    port_flag: str = "--port"
    seed: str | None = None  # "flag" or "handshake"

    # The wire
    hello_is_acknowledged: bool = True
    frames_states: bool = False
    frames_actions: bool = False  # and the end marker
    service: str = "UnityToExternal"
    image_format: str = "PNG"
    describes: str = "at once"  # "when registered" or "with a record"
    team_suffix: str = ""
    channel_ids: str | None = None  # "int" or "guid"
    loses_first_parameters: bool = False
    reset_needs_parameters: bool = False

    # Features
    broadcasts: bool = False
    truncation: bool = False
    masks: bool = False  # and several branches
    discrete_states: bool = True
    stacking: bool = False
    scene_done: bool = True
    stats: bool = False

    # The life cycle
    lockstep: bool = True  # done agents stop acting but stay in the reports; RESET clears them
    ending: str = "flag"  # "stale record" (and a new id) or "final record"
    resets_at_once: bool = False
    repeats_missing_actions: bool = True


_CHANGES = {
    "API-2": {"hello_is_acknowledged": False, "frames_states": True, "broadcasts": True},
    "API-3": {
        "seed": "flag",
        "frames_actions": True,
        "truncation": True,
        "stacking": True,
        "lockstep": False,
    },
    "API-4": {
        "transport": "grpc",
        "seed": "handshake",
        "image_format": "JPEG",
        "loses_first_parameters": True,
    },
    "API-5": {
        "image_format": "PNG",
        "loses_first_parameters": False,
        "masks": True,
        "discrete_states": False,
    },
    "API-6": {},
    "API-7": {},
    "API-8": {},
    "API-9": {},
    "API-10": {"scene_done": False},
    "API-11": {
        "service": "UnityToExternalProto",
        "describes": "when registered",
        "loses_first_parameters": True,
        "reset_needs_parameters": True,
        "broadcasts": False,
        "resets_at_once": True,
    },
    "API-12": {},
    "API-13": {
        "team_suffix": "?team=0",
        "channel_ids": "int",
        "loses_first_parameters": False,
        "reset_needs_parameters": False,
    },
    "API-14": {"ending": "stale record", "repeats_missing_actions": False},
    "0.15.0": {"port_flag": "--mlagents-port", "channel_ids": "guid"},
    "0.16.0": {"describes": "with a record", "ending": "final record", "stats": True},
}


def _history():
    generation = Generation("API-1", 1)
    yield generation
    for version, changes in _CHANGES.items():
        generation = replace(generation, version=version, number=generation.number + 1, **changes)
        yield generation


GENERATIONS = {generation.version: generation for generation in _history()}
# The built-in player speaks this one. It runs the same scenes, unstacked and all in colour.
CURRENT = replace(GENERATIONS["0.16.0"], version="1.5.0", number=17, stacking=False)
