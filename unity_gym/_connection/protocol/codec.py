"""The interface that the layers above use for the protocol of every generation."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

from unity_gym._options import DecodingOptions
from unity_gym._reporting import Warnings
from unity_gym._specs import BehaviorSpec, for_behavior
from unity_gym._ticks import Actions, Tick
from unity_gym.side_channels._engine import TRAINING, EngineConfig
from unity_gym.side_channels._messages import Message


@dataclass(frozen=True)
class InitConfig:
    """What a player is told before its first tick.

    The fields after `engine` are not sent.

    Attributes:
        parameter_names: The parameters that the caller set. Old builds refuse unknown ones.
        is_seed_chosen: Whether the caller gave a seed. Builds that take none cause a warning.
        has_channels: Whether the caller gave side channels. Builds without them cause a warning.
        defers_reset: Whether a player from 1.0.0 on waits for the caller's first reset. It then
            gets no engine settings, and an empty tick is returned instead of its first one.
    """

    seed: int
    num_areas: int
    messages: Sequence[Message]
    engine: EngineConfig = TRAINING
    parameter_names: Collection[str] = ()
    is_seed_chosen: bool = False
    has_channels: bool = False
    defers_reset: bool = False


@dataclass(frozen=True)
class Capabilities:
    """All that the layers above know of a player's generation. The defaults are today's.

    Attributes:
        reports_removals: Whether an agent that is disabled or destroyed reports an episode end.
        default_parameters: The game's own parameters, if it lists them.
        parameters_need_reset: Whether parameters can only be sent with a scene reset.
        action_extras: The keys that `Actions.extras` may have.
        reset_on_done: The option of that name, in the generations where it has an effect.
    """

    reports_removals: bool = True
    default_parameters: Mapping[str, float] | None = None
    parameters_need_reset: bool = False
    action_extras: Sequence[str] = ()
    reset_on_done: bool | Mapping[str, bool] = True

    def check_parameters(self, names: Collection[str]) -> None:
        """Raise `ValueError` if the game lists its parameters, and one of these is not there."""
        listed = self.default_parameters
        if listed is not None and (unknown := [name for name in names if name not in listed]):
            raise ValueError(f"This build has no parameter {unknown[0]!r}. It has {list(listed)}.")

    def restarts_agents(self, behavior: BehaviorSpec) -> bool:
        """Return False if the behavior's agents need a scene reset to start a new episode."""
        choices = self.reset_on_done
        return for_behavior(choices, behavior, True) if isinstance(choices, Mapping) else choices


class Codec(ABC):
    """One connection's protocol: `feed` until a tick comes, then `step` or `reset`, and so on.

    Attributes:
        protocol_version: As the player reports it; empty until it has.
        package_version: The ML-Agents package's; empty where the player does not say.
        capabilities: Final once the handshake is done.
        behaviors: Those that have reported so far, by key.
        inbox: The side-channel messages that the player has sent, until somebody takes them.
        is_handshake_done: Whether the handshake is over. The first tick may be still to come.
        is_mid_reply: The rest of a reply waits for the player's prompt, which `feed` must see.
        has_pending_parameters: Parameters are waiting here for the next `reset`.
        is_reset_deferred: The player waits for its first `reset`, and would not obey `quit`.
    """

    is_reset_deferred = False

    def __init__(
        self,
        send: Callable[[bytes], None],
        config: InitConfig,
        decoding: DecodingOptions,
        warnings: Warnings,
    ) -> None:
        self._send = send
        self._config = config
        self._decoding = decoding
        self._warnings = warnings
        self.inbox: list[Message] = []
        self.protocol_version = ""
        self.package_version = ""
        self.capabilities = Capabilities()
        self.behaviors: dict[str, BehaviorSpec] = {}
        self.is_handshake_done = self.is_mid_reply = self.has_pending_parameters = False

    def memory_size(self, key: str) -> int | None:
        """Return how many memories each agent of a behavior takes, where that is fixed."""
        return None

    def brains(self) -> dict[str, tuple[BehaviorSpec, int]]:
        """Return all brains of a build up to API-11, each with the frames in its vector."""
        return {}

    @abstractmethod
    def set_engine(self, engine: EngineConfig) -> None:
        """Change the engine's settings with the next `reset`."""

    @abstractmethod
    def feed(self, data: bytes | memoryview) -> Tick | None:
        """Take in what the player sent, and return the tick if that completes one.

        Raises `ProtocolError` if it is malformed, and `DisconnectedError` if the player closes.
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
