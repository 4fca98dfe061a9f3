"""Reads a config file as plain data. Nothing in it is executed."""

from collections import Counter
from pathlib import Path
from typing import Any

import yaml

_MAX_BYTES = 2**20
# Their values are text. YAML would make 8 of `010`, 1.1 of `1.10`, and a date of `2024-01-05`.
_TEXT_KEYS = {
    "behavior",
    "env_args",
    "init_path",
    "initialize_from",
    "name",
    "results_dir",
    "run_id",
}
_GUESSED_TAGS = {f"tag:yaml.org,2002:{kind}" for kind in ("bool", "float", "int", "timestamp")}


class _Loader(yaml.SafeLoader):
    def __init__(self, stream: bytes) -> None:
        super().__init__(stream)
        self.repeated_keys: list[str] = []

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """Keep keys and names as written: a behavior can be called 2048, or No."""
        keys = [key for key, _ in node.value if key.tag != "tag:yaml.org,2002:merge"]
        for key in keys:
            key.tag = "tag:yaml.org,2002:str"
        for key, value in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value in _TEXT_KEYS:
                for text in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    text.tag = "tag:yaml.org,2002:str" if text.tag in _GUESSED_TAGS else text.tag
        mapping = super().construct_mapping(node, deep)
        counts = Counter(key.value for key in keys)
        self.repeated_keys += [key for key, count in counts.items() if count > 1]
        return mapping


def _without_python_tag(loader: _Loader, tag: str, node: yaml.Node) -> Any:
    """Return the data of a value that Unity's trainer has saved with its Python type."""
    if isinstance(node, yaml.MappingNode):
        mapping = loader.construct_mapping(node, deep=True)
        return mapping.get("dictitems", {}) if "defaultdict" in tag else mapping
    if isinstance(node, yaml.SequenceNode):
        items = loader.construct_sequence(node, deep=True)
        return items[0] if tag.startswith("object/") and len(items) == 1 else items
    return node.value or None


_Loader.add_multi_constructor("tag:yaml.org,2002:python/", _without_python_tag)


def read_yaml(path: Path) -> tuple[Any, list[str]]:
    """Return a file's data, and the keys that it repeats. Raise `ValueError` if it is no YAML."""
    with path.open("rb") as file:
        data = file.read(_MAX_BYTES + 1)
    if len(data) > _MAX_BYTES:
        raise ValueError(f"{str(path)!r} is over 1 MB, so it is not a trainer's config file.")
    try:
        loader = _Loader(data)
        return loader.get_single_data(), loader.repeated_keys
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        cure = "Indent with spaces, not tabs" if r"'\t'" in str(error.problem) else "Correct it"
        problem = f"line {line} is not valid YAML: {error.problem}. {cure}"
    except yaml.YAMLError:
        problem = "it is not text in UTF-8. Save it again, with the encoding UTF-8"
    except RecursionError:
        problem = "its settings are nested too deeply"
    raise ValueError(f"{str(path)!r} cannot be read: {problem}.")
