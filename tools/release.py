"""The released version, taken from git history."""

import io
import subprocess
import tarfile
import tempfile
from contextlib import contextmanager
from pathlib import Path

VERSION = "0.2.0"
COMMIT = "637392a"
ROOT = Path(__file__).resolve().parents[1]


def released_files(*patterns):
    """Return the bytes of each file of the release by its path, or of those that match."""
    try:
        done = subprocess.run(["git", "archive", COMMIT, *patterns], cwd=ROOT, capture_output=True)
    except FileNotFoundError:
        raise LookupError(f"Reading release {VERSION} needs git.") from None
    if done.returncode:
        raise LookupError(
            f"The git history does not have {COMMIT}. In a shallow clone, run "
            f"`git fetch --unshallow`. {done.stderr.decode().strip()}"
        )
    with tarfile.open(fileobj=io.BytesIO(done.stdout)) as archive:
        return {each.name: archive.extractfile(each).read() for each in archive if each.isfile()}


@contextmanager
def unpacked_release():
    """Yield a temporary folder that holds the release's `unity_gym` package."""
    with tempfile.TemporaryDirectory() as folder:
        for name, content in released_files("unity_gym").items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_bytes(content)
        yield Path(folder)
