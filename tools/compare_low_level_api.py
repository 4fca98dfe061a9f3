"""Run one script under Unity's client and under `compat.install()`, and compare what it prints.

    python -m venv peer && peer/bin/pip install numpy pillow protobuf grpcio packaging
    peer/bin/pip install --no-deps --ignore-requires-python mlagents-envs-aai==1.0.0
    python tools/compare_low_level_api.py peer/bin/python [BUILD...]

By default the builds are the Mono players' scenes. The run fails at any difference but those
that `docs/guides/migrating.md` lists.
"""

import itertools
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[1]
SCRIPT = ROOT / "tools" / "drive_low_level_api.py"
OURS = "import unity_gym.compat; unity_gym.compat.install()"
# Unity's client would listen on every interface.
THEIRS = """
from grpc._server import _Server
listen = _Server.add_insecure_port
_Server.add_insecure_port = lambda self, to: listen(self, "127.0.0.1:" + to.rpartition(":")[2])
"""
LEFT_OUT = {"empty", "nan", "mixed_agents"}  # two never answer, and one observes its process id


def lines_of(python, prelude, build):
    """Return what the script prints. If it fails, the last line says how."""
    program = f"{prelude}\nimport runpy; runpy.run_path({str(SCRIPT)!r}, run_name='__main__')"
    done = subprocess.run([python, "-c", program, build], capture_output=True, text=True)
    lines = [json.loads(line) for line in done.stdout.splitlines() if line.startswith('{"what"')]
    if done.returncode:
        lines.append({"what": "exception", "kinds": [], "text": done.stderr.splitlines()[-1]})
    return lines


def sensor_difference(their, our, name):
    """Return the known way in which two unequal arrays differ, or raise `AssertionError`."""
    np.testing.assert_equal((their.ndim, their.shape), (4, our.shape), name)
    np.testing.assert_array_equal(their.ravel(), our.transpose(0, 2, 3, 1).ravel(), name)
    return "theirs scrambles uncompressed images"


def compare(theirs, ours):
    """Return the known differences that occur. Raise `AssertionError` at any other."""
    known, sensors = set(), {}
    for their, our in itertools.zip_longest(theirs, ours, fillvalue={"what": "the end"}):
        if their["what"] == our["what"] == "exception":
            np.testing.assert_equal(their["kinds"][0] in our["kinds"], True, f"{their} {our}")
            continue
        if "UnityObservationException" in their.get("kinds", ()):
            np.testing.assert_equal(ours[-1]["what"], "endings")
            return known | {"theirs refuses the images"}
        rest = [{field: line[field] for field in line if field != "obs"} for line in (their, our)]
        np.testing.assert_equal(*rest)
        if our["what"] == "spec":
            sensors[our["behavior"]] = [name for name, *_ in our["sensors"]]
        elif "obs" in our:
            for *pair, name in zip(their["obs"], our["obs"], sensors[our["behavior"]], strict=True):
                if pair[0] != pair[1]:
                    known.add(sensor_difference(*map(np.array, pair), name))
    return known


def main(python, *builds):
    """Print a line for each build, and fail if any differs."""
    folder = Path(os.environ.get("UNITY_GYM_REAL_PLAYER") or ROOT / "build" / "mono")
    scenes = [build for build in folder.glob("*/*.x86_64") if build.stem not in LEFT_OUT]
    failed = not (builds or scenes)
    for build in builds or sorted(scenes):
        theirs, ours = lines_of(python, THEIRS, build), lines_of(sys.executable, OURS, build)
        try:
            np.testing.assert_equal(ours[0]["what"], "before the reset", str(ours[0]))
            result = "; ".join(sorted(compare(theirs, ours))) or f"{len(ours)} lines agree"
        except AssertionError as error:
            failed, result = True, f"FAILED: {error}"
        print(f"{build}: {result}", flush=True)
    sys.exit(failed)


if __name__ == "__main__":
    main(*sys.argv[1:])
