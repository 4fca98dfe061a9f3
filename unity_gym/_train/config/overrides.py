"""Values that the command line gives to keys of the config, such as `--set max_steps=1000`."""

import re
from collections.abc import Mapping
from typing import Any

from unity_gym._reporting import did_you_mean
from unity_gym._specs import split_key
from unity_gym._train.config.keys import (
    BehaviorSettings,
    Network,
    PpoHyperparameters,
    SacHyperparameters,
)
from unity_gym._train.config.yaml_file import parse_yaml

_FIRST_KEYS = (
    *("behaviors", "default_settings", "environment_parameters", "debug"),
    *("env_settings", "engine_settings", "checkpoint_settings", "torch_settings"),
    *BehaviorSettings.model_fields,
)
_PARTS = {
    "hyperparameters": {*PpoHyperparameters.model_fields, *SacHyperparameters.model_fields},
    "network_settings": set(Network.model_fields),
}


def parsed_override(word: str) -> tuple[str, Any]:
    """Return the dotted key and the value of KEY=VALUE. The value is read as in the file."""
    key, has_sign, text = word.partition("=")
    if not (key.strip() and has_sign):
        raise ValueError(
            f"--set takes KEY=VALUE, such as hyperparameters.learning_rate=1e-3, not {word!r}."
        )
    if (first := key.strip().split(".")[0]) not in _FIRST_KEYS:
        raise ValueError(f"--set names {first!r}, and there is no such key.{_hint(first)}")
    return key.strip(), parse_yaml(text, f"--set {word!r}")[0]


def with_overrides(data: dict[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Return a config's data with the overrides. A behavior's own key holds for every behavior.

    With no behavior in the data, their keys are left to `behavior_overrides`.
    """
    behaviors = data.get("behaviors")
    sections = [["behaviors", name] for name in behaviors] if isinstance(behaviors, dict) else []
    sections += [["default_settings"]] * (data.get("default_settings") is not None)
    for key, value in overrides.items():
        first = key.split(".")[0]
        if first in BehaviorSettings.model_fields:
            for section in sections:
                data = _replaced(data, [*section, *key.split(".")], value)
        elif first == "environment_parameters":  # a name may have dots, and be new
            name, found, rest = key.partition(".")[2].partition(".curriculum.")
            name, *within = re.split(r"\.(?=sampler_)", name, maxsplit=1)
            parts = ["curriculum", *rest.split(".")] if found else ".".join(within).split(".")
            data = _replaced(data, [first, *filter(None, [name, *parts])], value)
        elif sections or first not in ("behaviors", "default_settings"):
            data = _replaced(data, key.split("."), value)
    return data


def behavior_overrides(overrides: Mapping[str, Any], name: str | None) -> dict[str, Any]:
    """Return those for a behavior that has no section, or for any if `name` is None."""
    own = {}
    for key, value in overrides.items():
        parts = key.split(".")
        at = next((i for i, part in enumerate(parts) if part in BehaviorSettings.model_fields), 0)
        if parts[0] in ("behaviors", "default_settings"):
            at = at or len(parts) - 1  # a misspelled key, which the checks will name
            whose = ".".join(parts[1:at])
            if not whose or name is None or whose in (name, split_key(name)[0]):
                own[".".join(parts[at:])] = value
        elif parts[0] in BehaviorSettings.model_fields:
            own[key] = value
    return own


def overridden(data: dict[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Return a copy of nested settings, with a value at each dotted key."""
    for key, value in overrides.items():
        data = _replaced(data, key.split("."), value)
    return data


def _hint(key: str) -> str:
    part = next((part for part, keys in _PARTS.items() if key in keys), None)
    return f" Write {part}.{key}." if part else did_you_mean(key, _FIRST_KEYS)


def _replaced(data: Any, path: list[str], value: Any) -> Any:
    """It copies what it changes, since a YAML alias makes two sections one object."""
    if not path:
        return value
    if isinstance(data, list) and path[0].isdecimal() and (at := int(path[0])) < len(data):
        return [*data[:at], _replaced(data[at], path[1:], value), *data[at + 1 :]]
    data = data if isinstance(data, dict) else {}
    # A name may have dots of its own.
    length = next((n for n in range(len(path), 1, -1) if ".".join(path[:n]) in data), 1)
    key = ".".join(path[:length])
    if key == "reward_signals" and path[1:] and not data.get(key):
        data = data | {key: {"extrinsic": {}}}  # which a list of signals would otherwise turn off
    return data | {key: _replaced(data.get(key), path[length:], value)}
