"""Reads a config file as plain data. Nothing in it is executed."""

import codecs
import re
from collections import Counter
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from unity_gym._train.config.section import NOT_DECIMAL, THOUSANDS_AFTER_A_POINT

_MAX_BYTES = 2**20
# Their values are text. YAML would make 8 of `010`, 1.1 of `1.10`, and a date of `2024-01-05`.
_TEXT_KEYS = {
    "behavior",
    "demo_path",
    "env_args",
    "env_path",
    "init_path",
    "initialize_from",
    "name",
    "results_dir",
    "run_id",
}
_TEXT = "tag:yaml.org,2002:str"
_GUESSED_TAGS = {f"tag:yaml.org,2002:{kind}" for kind in ("bool", "float", "int", "timestamp")}
_NOT_UTF_8 = "it is not text in UTF-8. Save it again, with the encoding UTF-8"
_INDENT = re.compile(r"^[ \t\xa0]+(?=[^\s#])", re.MULTILINE)
_INDENT_OR_QUOTE_OR_TAB = re.compile(r"""^[ \t\xa0]+|"[^"\n]*"|'[^'\n]*'|\t""", re.MULTILINE)


class _Loader(yaml.SafeLoader):
    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.repeated_keys: list[str] = []

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        """Leave `500.000` and `0100` as text. Only their key can tell what they mean."""
        if value and "\N{REPLACEMENT CHARACTER}" in value:
            raise ValueError(_NOT_UTF_8)
        if value and (THOUSANDS_AFTER_A_POINT.fullmatch(value) or NOT_DECIMAL.fullmatch(value)):
            return _TEXT
        return super().resolve(kind, value, implicit)  # type: ignore[no-untyped-call]

    def construct_document(self, node: yaml.Node) -> Any:
        """Refuse aliases that multiply, before anything walks through them."""

        @cache
        def size(node: yaml.Node) -> int:
            if isinstance(node, yaml.MappingNode):
                return 1 + sum(size(key) + size(value) for key, value in node.value)
            is_list = isinstance(node, yaml.SequenceNode)
            return 1 + (sum(map(size, node.value)) if is_list else len(node.value))

        if size(node) > _MAX_BYTES:
            raise ValueError("it is over 1 MB when its aliases (*name) are written out. Use fewer")
        return super().construct_document(node)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """Keep keys and names as written: a behavior can be called 2048, or No."""
        keys = [key for key, _ in node.value if key.tag != "tag:yaml.org,2002:merge"]
        for key in keys:
            key.tag = _TEXT
        for key, value in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value in _TEXT_KEYS:
                for text in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    text.tag = _TEXT if text.tag in _GUESSED_TAGS else text.tag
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
    is_utf_16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    # A comment may be in any encoding. Only in a key or a value is a replaced character refused.
    text = data.decode("utf-16" if is_utf_16 else "utf-8-sig", errors="replace")
    return parse_yaml(text, repr(str(path)))


def parse_yaml(text: str, source: str) -> tuple[Any, list[str]]:
    """Return what `read_yaml` does, for text. An error begins with `source`."""
    try:
        loader = _Loader(_with_plain_spaces(text))
        return loader.get_single_data(), loader.repeated_keys
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        problem = f"line {line} is not valid YAML: {error.problem}. Correct it"
    except yaml.YAMLError:
        problem = _NOT_UTF_8
    except RecursionError:
        problem = "its settings are nested too deeply, or contain themselves"
    except (ValueError, LookupError, AttributeError, TypeError) as error:  # a value against its tag
        problem = str(error)[:200]
    raise ValueError(f"{source} cannot be read: {problem}.")


def _with_plain_spaces(text: str) -> str:
    """Replace an editor's tabs, and a web page's no-break spaces. PyYAML takes neither."""
    indents = list(_INDENT.finditer(text))
    tabbed = next((indent for indent in indents if "\t" in indent[0]), None)
    if tabbed and any(indent[0].strip("\t") for indent in indents):  # a tab's width would matter
        line = text.count("\n", 0, tabbed.start()) + 1
        raise ValueError(f"line {line} is indented with a tab. Indent with spaces, not tabs")
    return _INDENT_OR_QUOTE_OR_TAB.sub(
        lambda found: (
            found[0] if found[0].strip() else found[0].replace("\t", "  ").replace("\xa0", " ")
        ),
        text,
    )
