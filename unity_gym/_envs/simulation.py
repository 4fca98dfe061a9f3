"""The lowest public layer: a player's ticks as they come."""

from collections.abc import Mapping
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray
from typing_extensions import Unpack

from unity_gym._connection.protocol import Codec
from unity_gym._envs.option_help import shows_options
from unity_gym._envs.player_owner import PlayerOwner, check_options
from unity_gym._options import Build, EnvKeywords, SimulationKeywords
from unity_gym._runner.collectors.event_collector import TickCollector
from unity_gym._runner.driver import PlayerState
from unity_gym._runner.pool import PlayerPool
from unity_gym._spaces.actions import no_op
from unity_gym._spaces.numbers import as_numbers, checked_choices, checked_floats
from unity_gym._specs import BehaviorSpec, check_behavior_names
from unity_gym._ticks import Actions, Tick

_EXTRAS = ("text", "memories", "values")


@shows_options(SimulationKeywords)
class Simulation(PlayerOwner, public_in="unity_gym"):
    """Low-level access to one player: every tick as Unity sent it.

    It applies none of the envs' rules about episodes and rewards. The constructor starts the player
    and reads its first tick.

        with Simulation("builtin:balance") as simulation:
            tick = simulation.reset()
            tick = simulation.step({"Balance?team=0": {"continuous": [[0.5, -0.5]]}})

    Args:
        build: The path of a Unity build, `"builtin:NAME"` for a built-in scene, or None to wait for
            Play in the Unity Editor.
        **options: The player options and the decoding options. See `docs/reference/options.md`.

    Raises:
        LaunchError: The build could not be found or started.
    """

    _noted: Tick | None = None

    def __init__(self, build: Build, **options: Unpack[SimulationKeywords]) -> None:
        check_options(Simulation.__init__, options, SimulationKeywords)
        self._open(build, options)

    @property
    def tick(self) -> Tick:
        """The latest tick, which the next `step` answers."""
        return self._note_tick()

    @property
    def behaviors(self) -> Mapping[str, BehaviorSpec]:
        """The behaviors that have reported so far, by key. More can appear in any tick."""
        return dict(self._driver.codec.behaviors)

    @property
    def protocol_version(self) -> str:
        """The communication version that the player reports, such as `"1.5.0"`."""
        return self._driver.codec.protocol_version

    @property
    def package_version(self) -> str:
        """The version of the build's ML-Agents package. It is empty if the build reports none."""
        return self._driver.codec.package_version

    @property
    def default_parameters(self) -> dict[str, float] | None:
        """The parameters of a build up to API-12, with their defaults. None for later builds."""
        listed = self._driver.codec.capabilities.default_parameters
        return None if listed is None else dict(listed)

    def reset(self, *, seed: int | None = None) -> Tick:
        """Reset the scene. If the player has crashed, this starts a new one.

        Args:
            seed: The seed of the game's random numbers. Unity accepts a seed only when it starts,
                so this starts a new player.

        Returns:
            The next tick. If nothing has happened since the constructor, it is the tick that the
            constructor read.

        Raises:
            UnityError: The player crashed, stopped answering or sent a bad message.
        """
        self._pool.reset(seed)
        self._pool.receive()
        return self.tick

    def step(self, actions: Mapping[str, Actions | Mapping[str, Any]] | None = None) -> Tick:
        """Send the actions for the latest tick, and wait for the next tick.

        Args:
            actions: A dict from behavior keys to `Actions`, or to dicts with `"continuous"`,
                `"discrete"` or both. Each array has a row for each of that behavior's records that
                is not `done`, in order. A behavior that you leave out gets zeros, and the first
                allowed choice of each branch. Old builds also accept the keys of `Actions.extras`.

        Returns:
            The next tick.

        Raises:
            ValueError: An action is invalid, or a behavior is unknown. Nothing is sent.
            UnityError: The player crashed, stopped answering or sent a bad message.
        """
        self._pool.check_open()
        if self._driver.state is not PlayerState.WAITING:
            raise ValueError("The last step did not finish. Call reset() before stepping again.")
        if actions is None:
            actions = {}
        elif not isinstance(actions, Mapping):
            raise TypeError(f"actions must map behavior keys to their actions, not {actions!r}.")
        behaviors, codec = self.behaviors, self._driver.codec
        check_behavior_names(actions, behaviors)
        self._note_tick()
        checked = {
            key: _checked_actions(actions.get(key), behaviors[key], masks, codec)
            for key, masks in self._masks.items()
        }
        for key in actions.keys() - checked.keys():
            if any(np.size(part) for part in _parts_of(actions[key]).values()):
                raise ValueError(f"No agent of {key!r} requests a decision in this tick.")
        self._pool.send({0: checked})
        self._pool.receive()
        return self.tick

    def _open(self, build: Build, options: Mapping[str, Any]) -> None:
        self._pool = PlayerPool(build, cast(EnvKeywords, {**options, "scene_reset": "always"}))
        with self._pool.opened(TickCollector):
            (self._driver,) = self._pool.drivers

    def _note_tick(self) -> Tick:
        """Keep what the next step needs of the latest tick, before the caller can change it."""
        if (tick := self._driver.agents.tick) is not self._noted:
            self._masks = {
                key: records.masks[~records.done]
                for key, records in tick.records.items()
                if not records.done.all()
            }
            self._noted = tick
        return tick


def _parts_of(actions: object) -> Mapping[str, Any]:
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


def _checked_actions(
    actions: object, behavior: BehaviorSpec, masks: NDArray[np.bool_], codec: Codec
) -> Actions:
    """Return an action for each row of `masks`, or raise `ValueError`. None is the no-op."""
    key, spec = behavior.key, behavior.actions
    if actions is None:
        return no_op(spec, masks)
    parts, absent = _parts_of(actions), np.empty((len(masks), 0))
    sizes = np.array(spec.branches, np.int64)
    try:
        floats = checked_floats(parts.get("continuous", absent), (len(masks), spec.continuous))
        choices = checked_choices(parts.get("discrete", absent), (len(masks), len(sizes)), sizes)
        extras = {
            name: _checked_extra(name, parts[name], len(masks), key, codec)
            for name in _EXTRAS
            if name in parts
        }
    except ValueError as error:
        raise ValueError(f"{key!r}: {error}") from None
    return Actions(floats, choices.astype(np.int32), extras)


def _checked_extra(name: str, given: Any, rows: int, key: str, codec: Codec) -> NDArray[Any]:
    if name not in codec.capabilities.action_extras:
        raise ValueError(f"A build with protocol {codec.protocol_version} takes no {name}.")
    if name == "text":
        texts = np.array(given, object)
        if texts.shape != (rows,) or not all(isinstance(text, str) for text in texts):
            raise ValueError(f"Expected text as a list of {rows} strings, got {given!r}.")
        return texts
    if name == "values":
        return checked_floats(given, (rows,), name)
    size = codec.memory_size(key)
    given = as_numbers(given, name)
    return checked_floats(given, (rows, given.size // rows if size is None else size), name)
