"""What the layers above may ask of any generation's protocol."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

from unity_gym._options import DecodingOptions
from unity_gym._specs import BehaviorSpec
from unity_gym._ticks import Actions, Tick
from unity_gym._warnings import Warnings
from unity_gym.side_channels._engine import TRAINING, EngineConfig
from unity_gym.side_channels._framing import Message


@dataclass(frozen=True)
class Greeting:
    """What a player is told before its first tick.

    The last three say what the caller relies on, for a generation that lacks it to object.
    """

    seed: int
    num_areas: int
    messages: Sequence[Message]
    engine: EngineConfig = TRAINING
    parameter_names: Collection[str] = ()
    is_seed_chosen: bool = False
    has_channels: bool = False


class Conversation(ABC):
    """One connection's dialogue: `feed` until a tick comes, then `step` or `reset`, and so on.

    Attributes:
        protocol_version: As the player reports it; empty until it has.
        package_version: The ML-Agents package's; empty where the player does not say.
        behaviors: Those that have reported so far, by key.
        inbox: Side-channel messages from the player, for the reader to clear.
        has_shaken_hands: Whether only the first tick remains to come, or has come.
        is_mid_answer: The rest of an answer waits for the player's prompt, which `feed` must see.
        default_parameters: The game's own, where it lists them. Then they travel only in RESET.
        holds_mail: Parameters are waiting here for the next `reset`.
        reports_removals: Whether an agent that is disabled or destroyed sends an ending.
        action_extras: The keys that `Actions.extras` may have.
    """

    def __init__(
        self,
        send: Callable[[bytes], None],
        greeting: Greeting,
        decoding: DecodingOptions,
        warnings: Warnings,
    ) -> None:
        self._send = send
        self._greeting = greeting
        self._decoding = decoding
        self._warnings = warnings
        self.protocol_version = ""
        self.package_version = ""
        self.behaviors: dict[str, BehaviorSpec] = {}
        self.inbox: list[Message] = []
        self.has_shaken_hands = self.is_mid_answer = self.holds_mail = False
        self.default_parameters: dict[str, float] | None = None
        self.reports_removals = True
        self.action_extras: Sequence[str] = ()

    def check_parameters(self, names: Collection[str]) -> None:
        """Raise `ValueError` if the game lists its parameters, and one of these is not there."""
        listed = self.default_parameters
        if listed is not None and (unknown := [name for name in names if name not in listed]):
            raise ValueError(f"This build has no parameter {unknown[0]!r}. It has {list(listed)}.")

    def restarts_agents(self, behavior: BehaviorSpec) -> bool:
        """Return False if the behavior's ended agents are known to stay away until a reset."""
        return True

    def memory_size(self, key: str) -> int | None:
        """Return how many memories each agent of a behavior takes, where that is fixed."""
        return None

    @abstractmethod
    def feed(self, data: bytes | memoryview) -> Tick | None:
        """Take in what the player sent, and return the tick if that completes one.

        Raises `ProtocolError` if it is malformed, and `ConnectionError` if it says goodbye.
        """

    @abstractmethod
    def step(self, actions: Mapping[str, Actions], messages: Sequence[Message]) -> None:
        """Answer the last tick with an action for each of its decisions."""

    @abstractmethod
    def reset(self, messages: Sequence[Message]) -> None:
        """Answer the last tick by resetting the scene."""

    @abstractmethod
    def quit(self) -> None:
        """Answer the last tick by asking the player to exit."""
