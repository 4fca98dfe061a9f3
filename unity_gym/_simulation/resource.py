"""What every class that owns players has in common."""

from abc import ABC, abstractmethod
from functools import partial
from typing import Any, Literal, TypeVar

from unity_gym._simulation.ipython import make_room_for
from unity_gym._summary import Summary

_Self = TypeVar("_Self", bound="Resource")


class Resource(ABC):
    """A context manager that pickles as its arguments: a copy starts players of its own.

    It shows itself as a table of its scene, in a notebook and at a prompt.
    """

    _arguments: tuple[tuple[Any, ...], dict[str, Any]]

    def __init_subclass__(cls, public: bool = False, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        # A pickle names its class's module, and must still open after private modules have moved.
        if public:
            cls.__module__ = "unity_gym"

    def __new__(cls: type[_Self], *args: Any, **kwargs: Any) -> _Self:
        resource = super().__new__(cls)
        resource._arguments = args, kwargs
        make_room_for(resource)
        return resource

    def __reduce__(self) -> tuple[Any, ...]:
        args, kwargs = self._arguments
        return partial(type(self), *args, **kwargs), ()

    def __enter__(self: _Self) -> _Self:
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

    @abstractmethod
    def _summary(self) -> Summary | None:
        """Return what the scene holds, or None in a constructor that has not got that far."""

    @abstractmethod
    def close(self) -> None:
        """End the players that this object started. Calling it again does nothing."""
