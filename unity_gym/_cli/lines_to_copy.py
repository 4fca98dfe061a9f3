"""A target as a line of Python and as a command, for the user to copy."""

import re
import shlex
import sys
from typing import Any

from unity_gym._cli.target import FLAGS, Target
from unity_gym._options import EDITOR


def python_line(build: str | None, target: Target, kind: type[Any], needs: dict[str, Any]) -> str:
    """Return the line that opens the build as a `kind`, with the target's options and `needs`."""
    keywords = [f"{name}={value!r}" for name, value in (target.keywords() | needs).items()]
    return f"env = unity_gym.{kind.__name__}({', '.join([repr(build), *keywords])})"


def train_line(build: str | None, target: Target) -> str:
    """Return the command that trains on the build, with the target's options."""
    words = ["unity-gym", "train", build or EDITOR]
    for name, given in vars(target).items():
        if isinstance(given, bool):
            words.append(FLAGS[name] if given else f"--no-{name}")
        elif name not in ("build", "args") and given is not None:
            for value in given if isinstance(given, list) else [given]:
                words += [FLAGS[name], str(value)]
    if target.args:
        words += ["--", *target.args]
    return " ".join(map(_for_windows if sys.platform == "win32" else shlex.quote, words))


def _for_windows(word: str) -> str:
    """Unlike `subprocess.list2cmdline`, it also quotes the special characters of cmd.exe."""
    if re.fullmatch(r"[\w./:\\-]+", word):
        return word
    return '"' + re.sub(r'(\\+)(?="|\Z)', r"\1\1", word).replace('"', '""') + '"'
