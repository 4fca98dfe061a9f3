"""What every class that owns players has in common."""

import copyreg
import inspect
import pkgutil
from abc import ABCMeta
from collections import Counter
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

from typing_extensions import Self

from unity_gym._envs.ipython_history import close_unreferenced_envs
from unity_gym._envs.summary import BehaviorSummary, Summary
from unity_gym._options import check_keywords
from unity_gym._runner.pool import PlayerPool, PoolState
from unity_gym.side_channels._parameters import Parameter


class _PublicName(NamedTuple):
    """Is unpickled as the class of this name. A pickle must open after private modules move."""

    name: str

    def __reduce__(self) -> tuple[Any, ...]:
        return pkgutil.resolve_name, (self.name,)

    def __call__(self) -> None:
        """`partial` takes only what can be called."""


class _OwnerType(ABCMeta):
    """Lets a class keep its `__module__`, by which `inspect` finds its source."""

    def _as_pickled(cls) -> Any:
        name = vars(cls).get("_public_name")
        return _PublicName(name) if name else cls


copyreg.pickle(
    _OwnerType, lambda x: x.__qualname__ if x._as_pickled() is x else x._as_pickled().__reduce__()
)


class PlayerOwner(metaclass=_OwnerType):
    """A context manager that is pickled as its arguments, so a copy starts its own players.

    In a notebook and at a prompt, it is shown as a table of its scene.
    """

    _arguments: tuple[tuple[Any, ...], dict[str, Any]]
    _pool: PlayerPool[Any]
    _public_name: str
    _warns_of_delayed_parameters = False

    def __init_subclass__(cls, public_in: str = "", **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        cls._public_name = public_in and f"{public_in}:{cls.__name__}"

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        owner = super().__new__(cls)
        owner._arguments = args, kwargs
        close_unreferenced_envs(owner)
        return owner

    def __reduce__(self) -> tuple[Any, ...]:
        args, kwargs = self._arguments
        if hasattr(self, "_pool"):  # The copy may be opened in another working directory.
            build, log_dir = self._pool.source.build, self._pool.options.player.log_dir
            if args and args[0] is self._pool.given_build:
                args = (_unless_relative(args[0], build), *args[1:])
            elif "build" in kwargs and kwargs["build"] is self._pool.given_build:
                kwargs = {**kwargs, "build": _unless_relative(kwargs["build"], build)}
            if "log_dir" in kwargs:
                kwargs = {**kwargs, "log_dir": _unless_relative(kwargs["log_dir"], log_dir)}
        return partial(type(self)._as_pickled(), *args, **kwargs), ()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> Literal[False]:
        self.close()
        return False

    def __repr__(self) -> str:
        summary = self._summary()
        return summary.as_text() if summary else f"<{type(self).__name__}, not started>"

    def _repr_html_(self) -> str | None:
        summary = self._summary()
        return summary.as_html() if summary else None

    def set_parameters(self, parameters: Mapping[str, Parameter]) -> None:
        """Set environment parameters, for example to follow a curriculum.

        They are sent to every player with the next step, and again to each new player. They do not
        reset the scene. Builds up to API-12 accept them only with the next reset.

        Args:
            parameters: A dict from names to numbers, or to samplers of `unity_gym.side_channels`.

        Raises:
            TypeError: A value is neither a number nor a sampler.
            ValueError: A name or a value cannot be sent to this build.
        """
        self._pool.set_parameters(parameters)
        is_delayed = parameters and self._pool.drivers[0].agents.capabilities.parameters_need_reset
        if is_delayed and self._warns_of_delayed_parameters:
            self._pool.warnings.once(
                "reset parameters",
                "This build takes parameters only when its scene is reset, so they have no effect "
                "until the next reset(). To set them and reset, call "
                'reset(options={"parameters": ...}).',
            )

    def pop_stats(self) -> dict[str, list[float]]:
        """Return the statistics that the game has sent since the last call.

        Each player keeps up to 1,000 names, and the newest 10,000 values of each.

        Returns:
            A dict from the name of each statistic to its values.
        """
        return self._pool.pop_stats()

    def close(self) -> None:
        """Stop the players that this object started. Calling it again does nothing.

        Another thread or a signal handler may call it. A step that is running then raises
        `ValueError`.
        """
        if hasattr(self, "_pool"):
            self._pool.close()

    def _summary(self) -> Summary | None:
        if not hasattr(self, "_pool") or self._pool.state is PoolState.OPENING:
            return None
        return summary_of(self._pool, type(self).__name__)


def _unless_relative(given: Any, absolute: object) -> Any:
    """Return a path as it was given, unless it depends on the working directory."""
    if given is None or absolute is None or Path(given).is_absolute() or str(given).startswith("~"):
        return given
    return str(absolute)


def check_options(constructor: Any, options: Mapping[str, Any], keywords: type) -> None:
    """Raise `TypeError` for an option that is not among `keywords`, with advice."""
    own = inspect.signature(constructor).parameters.keys() - {"self", "options"}
    check_keywords(options, own | keywords.__annotations__.keys())


def summary_of(pool: PlayerPool[Any], title: str) -> Summary:
    """Return the behaviors that have reported, with their agents in all players."""
    counts: Counter[str] = Counter()
    behaviors = {}
    for collector in pool.collectors:
        agents = collector.agents
        behaviors.update(agents.behaviors)
        if collector.follows_episodes:
            counts.update(state.behavior.key for state in agents.episodes.slots)
        else:
            counts.update({key: len(set(own.ids)) for key, own in agents.tick.records.items()})
    first = pool.drivers[0]
    return Summary(
        title,
        pool.source.build,
        first.codec.protocol_version,
        first.codec.package_version,
        pool.size,
        pool.is_closed,
        [
            BehaviorSummary(behavior, counts[key], first.agents.router.controller(behavior))
            for key, behavior in sorted(behaviors.items())
        ],
    )
