"""The released version, taken from git history."""

import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

RELEASE = "ca7e0c9"
ROOT = Path(__file__).resolve().parents[1]


@contextmanager
def unpacked_release():
    """Yield a temporary folder that holds the files of the release."""
    archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, capture_output=True)
    if archive.returncode:
        raise LookupError(
            f"The git history does not have {RELEASE}. In a shallow clone, run "
            f"`git fetch --unshallow`. {archive.stderr.decode().strip()}"
        )
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
        yield Path(folder)
