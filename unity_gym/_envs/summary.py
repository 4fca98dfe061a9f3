"""What a scene holds, as data and as a table in text or HTML."""

from collections.abc import Iterator
from dataclasses import dataclass
from html import escape
from typing import Any

from unity_gym._reporting import one_line
from unity_gym._specs import ActionSpec, BehaviorSpec, all_sensors

_HEADINGS = ("Behavior", "Agents", "Actions", "Sensor", "Kind", "Shape", "Type")
# No colors, so that the notebook's own theme applies.
_CELL = 'style="text-align: left; vertical-align: top"'


@dataclass(frozen=True)
class BehaviorSummary:
    """One behavior, its agents so far, and who controls them if the caller does not."""

    behavior: BehaviorSpec
    agents: int
    controller: str = ""


@dataclass(frozen=True)
class Summary:
    """One env's build, versions and behaviors."""

    title: str
    build: str | None
    protocol_version: str
    package_version: str
    players: int
    is_closed: bool
    behaviors: list[BehaviorSummary]

    def as_data(self) -> dict[str, Any]:
        """Return what JSON can hold."""
        return {
            "build": self.build,
            "protocol_version": self.protocol_version,
            "package_version": self.package_version,
            "behaviors": list(map(_data, self.behaviors)),
        }

    def as_text(self) -> str:
        """Return aligned lines that are safe to print."""
        rows = [list(map(one_line, row)) for row in (_HEADINGS, *self._rows())]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        return "\n".join([one_line(self._caption()), *lines])

    def as_html(self) -> str:
        """Return a table in which the game's names stay text."""

        def line(tag: str, cells: tuple[str, ...]) -> str:
            return "".join(f"<{tag} {_CELL}>{escape(one_line(cell))}</{tag}>" for cell in cells)

        body = "".join(f"<tr>{line('td', row)}</tr>" for row in self._rows())
        # The classes keep MathJax from reading dollar signs in a name.
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f"<p>{escape(one_line(self._caption()))}</p><table>"
            f"<thead><tr>{line('th', _HEADINGS)}</tr></thead><tbody>{body}</tbody></table></div>"
        )

    def _caption(self) -> str:
        facts = [f"protocol {self.protocol_version}"]
        facts += [f"package {self.package_version}"] if self.package_version else []
        facts += [f"{self.players} players"] if self.players > 1 else []
        facts += ["closed"] if self.is_closed else []
        return f"{self.title} on {self.build or 'an attached player'}: {', '.join(facts)}"

    def _rows(self) -> Iterator[tuple[str, ...]]:
        for entry in self.behaviors:
            behavior = entry.behavior
            agents = (
                f"{entry.agents} ({entry.controller})" if entry.controller else str(entry.agents)
            )
            head = behavior.key, agents, actions_in_words(behavior.actions)
            sensors = all_sensors(behavior)
            for sensor in sensors:
                dtype = sensor.dtype.name if sensor in behavior.sensors else "not decoded"
                yield *head, sensor.key, sensor.kind, "×".join(map(str, sensor.shape)) or "1", dtype
                head = "", "", ""
            if not sensors:
                yield *head, "none", "", "", ""


def actions_in_words(actions: ActionSpec) -> str:
    """Return, for example, "2 continuous, branches [3, 2]"."""
    parts = [f"{actions.continuous} continuous"] if actions.continuous else []
    parts += [f"branches {list(actions.branches)}"] if actions.branches else []
    return ", ".join(parts) or "none"


def _data(entry: BehaviorSummary) -> dict[str, Any]:
    behavior = entry.behavior
    return {
        "key": behavior.key,
        "name": behavior.name,
        "team": behavior.team,
        "agents": entry.agents,
        "continuous_actions": behavior.actions.continuous,
        "branches": list(behavior.actions.branches),
        "sensors": [
            {
                "key": sensor.key,
                "name": sensor.name,
                "kind": sensor.kind,
                "shape": list(sensor.shape),
                "dtype": sensor.dtype.name,
            }
            for sensor in behavior.sensors
        ],
    }
