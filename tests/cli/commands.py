"""Calling the command line in this process."""

import json

import pytest
from typer.testing import CliRunner

from unity_gym._cli import app


def invoke(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)


def reported(command, *words):
    """Return the exit code, and all of stdout read as strict JSON."""
    result = invoke(command, "--json", *words)
    return result.exit_code, json.loads(result.stdout, parse_constant=pytest.fail)
