"""What the old socket and gRPC protocols have in common."""

from collections.abc import Iterable, Mapping
from typing import Any

from numpy.typing import NDArray

from unity_gym._connection.protocol.codec import Capabilities, Codec
from unity_gym._connection.protocol.generations import unknown_version
from unity_gym._connection.protocol.old import releases
from unity_gym._connection.protocol.old.brains import Brain, BrainReader
from unity_gym._connection.protocol.old.dones import DoneSplitter, pad_actions
from unity_gym._connection.protocol.old.setting_messages import LegacySettings
from unity_gym._specs import BehaviorSpec
from unity_gym._ticks import Actions, Records, Tick
from unity_gym.errors import ProtocolError
from unity_gym.side_channels._engine import EngineConfig


class OldCodec(Codec):
    """Turns the wire's lists of records into ticks, and actions into a row for each record."""

    _release: int
    _settings: LegacySettings
    _readers: dict[str, BrainReader]
    _splitter: DoneSplitter
    _unanswered: dict[str, tuple[BehaviorSpec, NDArray[Any]]]  # and which rows need actions

    def brains(self) -> dict[str, tuple[BehaviorSpec, int]]:
        """Return them in the player's order."""
        return {name: (own.behavior, own.brain.stack) for name, own in self._readers.items()}

    def set_engine(self, engine: EngineConfig) -> None:
        """Keep the settings, or the preset that is nearest to them, for the next reset."""
        self._settings.set_engine(engine)
        self.has_pending_parameters = True

    def _identify(self, version: str, among: range, defaults: dict[str, float]) -> None:
        release = releases.release_of(version, self._warnings)
        if release is None or release not in among:
            raise unknown_version(version, self.package_version)
        self._release, self.protocol_version = release, version
        reports_removals = release not in releases.DONE_SHOWS_NEXT_EPISODE
        has_channels = release in releases.HAS_SIDE_CHANNELS
        self.capabilities = Capabilities(
            reports_removals,
            default_parameters=None if has_channels else defaults,
            parameters_need_reset=not has_channels,
            action_extras=[name for name, has in releases.TAKES_EXTRA.items() if release in has],
            reset_on_done=reports_removals or self._decoding.reset_on_done,
        )
        self.capabilities.check_parameters(self._config.parameter_names)
        self._settings = LegacySettings(
            release, version, self._config, self.capabilities.default_parameters, self._warnings
        )
        self._readers, self._unanswered = {}, {}
        self._splitter = DoneSplitter(self.capabilities.restarts_agents)

    def _learn(self, brain: Brain) -> None:
        if (known := self._readers.get(brain.name)) and known.brain != brain:
            raise ProtocolError(f"The player changed a brain from {known.brain} to {brain}.")
        reader = self._readers[brain.name] = BrainReader(brain, self._decoding)
        if brain.is_external:
            self.behaviors[brain.name] = reader.behavior

    def _reader(self, name: object) -> BrainReader:
        if not isinstance(name, str) or name not in self._readers:
            raise ProtocolError(f"The player sent agents of {name!r}, but not that brain.")
        return self._readers[name]

    def _tick(self, lists: Iterable[Records], keys: Iterable[str], scene_done: bool) -> Tick:
        controlled: dict[str, Records] = {}
        reports: dict[str, Records] = {}
        self._unanswered = {}
        for records in lists:
            behavior, deciding = records.behavior, ~records.done
            if self._release in releases.DONE_SHOWS_NEXT_EPISODE:
                deciding = self._splitter.deciding(records)
                records = self._splitter.split(records)
            elif self._release not in releases.WANTS_ACTIONS_FOR_DONE_RECORDS:
                deciding = deciding[deciding]
            if is_external := behavior.key in self.behaviors:
                self._unanswered[behavior.key] = behavior, deciding
            if len(records):
                (controlled if is_external else reports)[behavior.key] = records
        return Tick(controlled, tuple(keys), reports, scene_done)

    def _answers(self, actions: Mapping[str, Actions]) -> dict[str, dict[str, NDArray[Any]]]:
        self.has_pending_parameters = bool(self._settings.reset_parameters)
        return {
            key: pad_actions(behavior, actions.get(key), deciding)
            for key, (behavior, deciding) in self._unanswered.items()
            if len(deciding)
        }

    def _reset_parameters(self) -> dict[str, float]:
        self.has_pending_parameters = False
        return self._settings.take_reset_parameters()
