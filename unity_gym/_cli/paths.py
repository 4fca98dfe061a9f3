"""The files and runs that words of a command name."""

from pathlib import Path

from unity_gym._files import expanded_path


def output_file(flag: str, path: Path) -> Path:
    """Return the file that `flag` names, or raise `ValueError` if its folder does not exist."""
    file = expanded_path(path)
    if not file.parent.is_dir():
        raise ValueError(f"{flag}: there is no folder {str(file.parent)!r}. Create it first.")
    return file


def run_at(word: str) -> Path:
    """Return the path that a word names. A run's name is enough if it is in `results`."""
    path = expanded_path(word)
    return "results" / path if not path.exists() and ("results" / path).is_dir() else path
