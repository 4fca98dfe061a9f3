"""Rewrites the library's errors and warnings to name flags instead of Python keywords."""

import re
from collections.abc import Iterable

_NO_FLAG = "The command line cannot raise this limit."
_QUOTED = r"""(?:'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*")"""
_OPTIONS = "seed|time_scale|num_areas|timeout|port"

# Patterns of the library's own words. In a replacement, `--\1` is the flag for that option.
REPLACEMENTS = {
    rf"\A({_OPTIONS}) must be ": r"--\1 must be ",
    rf", and has no ({_OPTIONS})(?=\.| or real time)": r", and has no --\1",
    r" Use num_processes for more agents\.": "",
    r"pass graphics=False\.": "pass --no-graphics.",
    r"([Pp]ass) graphics=True\.": r"\1 --graphics.",
    r"raise `timeout`\.": "raise --timeout.",
    r"folder as log_dir\.": "folder as --log-dir.",
    r"`host` must be an address of this machine, and `port` one": "--port must be one",
    r"another `port`\. For a build, leave `port` out": "another --port. For a build, leave it out",
    r"Check the name in behavior=\.": "Check the name after --behavior.",
    r"behavior with behavior=\.": "behavior with --behavior.",
    r"are not chosen by behavior= and have no policy,": "are not chosen by --behavior,",
    rf"add them to behavior=, or pass policies=\{{{_QUOTED}: function\}}": (
        "add a --behavior for each"
    ),
    r"which sensors= leaves out": "which --sensor leaves out",
    r"raise timeout\. If the game has removed them, use UnityParallelEnv, [^.]*\.": (
        "raise --timeout."
    ),
    r' Pass scene_reset="always" to reset the scene after every episode\.': "",
    r" Set expected_agents to the number of agents that one player always has\.": "",
    r"If that is right, raise max_image_bytes from [\d,]+\.": "Leave it out with --sensor.",
    r"If that is (?:right|intended), raise `?max_(?:message_)?bytes`?(?: from [\d,]+)?\.": _NO_FLAG,
    r"which is a quarter of max_message_bytes\. If that is right, raise the option\.": (
        "and the command line cannot raise this limit."
    ),
    r' Pass float_image_order="hwc" for those, and "chw" for a later package\.': "",
    r' Pass alignment="trainer"\.': "",
    r" The next reset\(\) waits for Play\. If you set max_restarts, [^.]*\.": "",
    r" Pass the env's action_space\.": "",
}
# A game's names are quoted. A command, a log and what a program printed end their message.
_OTHERS_TEXT = (
    rf"(?<!\w){_QUOTED}",
    r"The game threw a C# exception: .*",
    r"(?:\nCommand: |It printed:\n)(?s:.*)",
)


def with_flags(message: object, paths: Iterable[str] = ()) -> str:
    """Return the message for the command line. A game's text and `paths` stay as they are."""
    own_words = "|".join(REPLACEMENTS)
    parts = {part for path in paths for part in re.split(r"[/\\]", path)}
    kept = [*_OTHERS_TEXT, *(re.escape(part) for part in parts if re.search(own_words, part))]
    return re.sub(f"(?P<kept>{'|'.join(kept)})|{own_words}", _replacement, str(message))


def _replacement(found: re.Match[str]) -> str:
    if found["kept"] is None:
        for pattern, replacement in REPLACEMENTS.items():
            if own := re.compile(pattern).match(found.string, found.start()):
                return own.expand(replacement).replace("_", "-")
    return found[0]
