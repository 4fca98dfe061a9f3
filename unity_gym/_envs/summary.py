"""What a scene holds, as data and as a table in text or HTML."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from html import escape
from typing import Any

from unity_gym._reporting import one_line
from unity_gym._specs import ActionSpec, BehaviorSpec, all_sensors

_HEADINGS = ("Behavior", "Agents", "Actions", "Sensor", "Kind", "Shape", "Type")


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
        from rich.console import Console  # late, because importing an env must stay quick
        from rich.table import Table

        table = Table(*_HEADINGS, box=None, pad_edge=False)
        for row in self._rows():
            table.add_row(*map(one_line, row))
        console = Console(width=sys.maxsize, markup=False, emoji=False)
        lines = "".join(segment.text for segment in console.render(table)).splitlines()
        return "\n".join([one_line(self._caption()), *map(str.rstrip, lines)])

    def as_html(self) -> str:
        """Return the same lines for a notebook, which scrolls them and does not wrap them."""
        return f'<pre style="white-space: pre; overflow-x: auto">{escape(self.as_text())}</pre>'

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
