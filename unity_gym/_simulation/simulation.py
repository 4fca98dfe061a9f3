"""The lowest public layer: a player's ticks as they come."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from unity_gym._options import Build, Options, checked_integer
from unity_gym._simulation.answers import checked_actions, parts_of
from unity_gym._simulation.resource import Resource
from unity_gym._simulation.session import Session
from unity_gym._specs import BehaviorSpec, check_sensor_choices
from unity_gym._summary import Cast, Summary
from unity_gym._ticks import Actions, Tick
from unity_gym._warnings import Warnings
from unity_gym.side_channels._parameters import Parameter, checked_parameters


class Simulation(Resource, public=True):
    """One player's ticks, with nothing hidden and no rules applied.

    The constructor starts the player and reads its first tick. It takes the player and decoding
    options of `docs/options.md`.

        with Simulation("builtin:balance") as simulation:
            tick = simulation.reset()
            tick = simulation.step({"Balance?team=0": {"continuous": [[0.5, -0.5]]}})
    """

    def __init__(self, build: Build, **options: Any) -> None:
        self._options = Options(build, options, env=False)
        self._session = Session(self._options, Warnings())
        self._unused = True
        try:
            self._session.receive()
            check_sensor_choices(self._options.decoding.sensors, self.behaviors.values())
        except BaseException:
            self.close()
            raise

    @property
    def tick(self) -> Tick:
        """The latest tick, which the next `step` answers."""
        return self._session.tick

    @property
    def behaviors(self) -> Mapping[str, BehaviorSpec]:
        """The behaviors that have reported so far, by key. More can appear in any tick."""
        return dict(self._session.conversation.behaviors)

    @property
    def protocol_version(self) -> str:
        """The communication version that the player reports, such as `"1.5.0"`."""
        return self._session.conversation.protocol_version

    @property
    def package_version(self) -> str:
        """The version of the build's ML-Agents package; empty where it does not say."""
        return self._session.conversation.package_version

    @property
    def default_parameters(self) -> dict[str, float] | None:
        """The parameters that a build up to API-12 has, with their defaults; else None."""
        listed = self._session.conversation.default_parameters
        return None if listed is None else dict(listed)

    def reset(self, *, seed: int | None = None) -> Tick:
        """Reset the scene and return the next tick. The first call returns the first tick.

        Unity takes a seed only as it starts, so a `seed` relaunches the player. So does a reset
        after the player has died.
        """
        session = self._session
        if seed is not None:
            seed = checked_integer("seed", seed, 0)
            if self._options.build is None:
                session.warn_of_unused_seed(seed, is_unused=self._unused)
                seed = None
        session.settle()
        unused, self._unused = self._unused and not session.has_mail, False
        if unused and seed in (None, session.seed):
            return self.tick
        if seed is None and session.is_answerable:
            session.reset()
        else:
            session.relaunch(seed)
        return session.receive()

    def step(self, actions: Mapping[str, Actions | Mapping[str, Any]] | None = None) -> Tick:
        """Answer the latest tick, and return the next.

        `actions` maps behavior keys to `Actions`, or to dicts with `"continuous"`, `"discrete"` or
        both. Each array has a row for each of that behavior's records that is not `done`, in
        order. A behavior that is left out gets zeros, and each branch's first allowed choice.
        Old builds also take the keys of `Actions.extras`.
        """
        self._session.check_open()
        if actions is None:
            actions = {}
        elif not isinstance(actions, Mapping):
            raise TypeError(f"actions must map behavior keys to their actions, not {actions!r}.")
        if unknown := actions.keys() - self.behaviors.keys():
            raise ValueError(
                f"No behavior is called {unknown.pop()!r}: {list(self.behaviors)} are."
            )
        checked = {}
        for key, records in self.tick.records.items():
            if not records.done.all():
                checked[key] = checked_actions(
                    actions.get(key), records, self._session.conversation
                )
        for key in actions.keys() - checked.keys():
            if any(np.size(part) for part in parts_of(actions[key]).values()):
                raise ValueError(f"No agent of {key!r} asks for an action in this tick.")
        self._unused = False
        self._session.step(checked)
        return self._session.receive()

    def set_parameters(self, parameters: Mapping[str, Parameter]) -> None:
        """Set environment parameters. They travel with the next step, or up to API-12 reset."""
        self._session.set_parameters(checked_parameters(parameters))

    def pop_stats(self) -> dict[str, list[float]]:
        """Return the statistics that the game has sent since the last call, by name."""
        return self._session.pop_stats()

    def close(self) -> None:
        """End the player. Calling it again does nothing."""
        self._session.close()

    def _summary(self) -> Summary | None:
        if not hasattr(getattr(self, "_session", None), "tick"):
            return None
        reporting = {key: len(set(records.ids)) for key, records in self.tick.records.items()}
        casts = [Cast(spec, reporting.get(key, 0)) for key, spec in self.behaviors.items()]
        return self._session.summary(type(self).__name__, casts)
