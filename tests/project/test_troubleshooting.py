"""The messages that the troubleshooting page quotes are those of the source."""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def strings_of(file):
    """Yield each string but the docstrings. An f-string gives the pieces between its fields."""
    nodes = list(ast.walk(ast.parse(file.read_text(encoding="utf-8"))))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    for node in nodes:
        if isinstance(node, ast.Constant) and node not in docstrings:
            yield str(node.value)


def test_every_quoted_message_is_in_the_source():
    page = (ROOT / "docs" / "guides" / "troubleshooting.md").read_text(encoding="utf-8")
    cells = re.findall(r"^\| (`.*?) \|", page, re.MULTILINE)
    quotes = re.findall(r"`([^`]+)`", " ".join(cells))
    fragments = [fragment.strip() for quote in quotes for fragment in quote.split("…")]
    files = (ROOT / "unity_gym").rglob("*.py")
    source = "\0".join(string for file in files for string in strings_of(file))
    assert fragments
    assert [fragment for fragment in fragments if fragment not in source] == []
