"""The bytes that the ML-Agents runtime and its trainer were recorded sending."""

import base64
import json
from pathlib import Path

TRANSCRIPTS = Path(__file__).parents[1] / "players" / "transcripts"


def recorded(scene, side):
    """Return every "request" or every "response" of a scene."""
    lines = (TRANSCRIPTS / scene / "exchanges.jsonl").read_text().splitlines()
    return [base64.b64decode(json.loads(line)[side]) for line in lines]
