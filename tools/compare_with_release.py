"""Check that every env class gives the same steps as the release, on seeded random scenes.

    python -m tools.compare_with_release [TREE] [--env UnityEnv] [--scenes 100] [--only 17]

Both trees play the scenes of `record_random_scenes.py` on their own in-memory player. All that a
call returns is compared, with the types of its errors and all that the players receive during it.
Messages of errors and warnings are not.

Four differences are intended. Two are with `idle="repeat"`: a returning agent's first decision is
shown, and an episode's end is delivered even if its slot does not ask again soon. So with that
option the agents have different periods, but none is disabled and none gets a new id.

The third is in a PettingZoo env's reset that gave fewer than `expected_agents` in the release: it
may wait longer, for agents that had only just ended. The scene is compared up to that wait.

The fourth is that a first launch which dies before its first tick is tried again with graphics. So
such a scene has `graphics=False`.

The order in which several players are served is free. So such a scene stops at its first error
from a player, and what the players received in that call is not compared.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import zip_longest
from pathlib import Path

from tools.release import RELEASE, ROOT, unpacked_release

ENVS = [
    "UnityEnv",
    "UnityVectorEnv",
    "UnityVecEnv",
    "UnityParallelEnv",
    "UnityAECEnv",
    "Simulation",
]
NAMED_ENVS = ["UnityParallelEnv", "UnityAECEnv"]
RELEASED_ERRORS = [
    "LaunchError",
    "PlayerExitedError",
    "PlayerTimeoutError",
    "ProtocolError",
    "SceneError",
    "UnityError",
]
ABSENT = "(absent)"


def recordings(tree, release, envs, scenes):
    """Play the scenes in `tree`, and return a recording of each."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        recorder = shutil.copy(Path(__file__).with_name("record_random_scenes.py"), folder)
        shutil.copy(release / "tests" / "world.py", folder)
        output = folder / "recordings.jsonl"
        request = {"envs": envs, "scenes": scenes, "errors": RELEASED_ERRORS, "output": str(output)}
        variables = {
            "PYTHONPATH": os.pathsep.join([str(tree), name]),
            "UNITY_GYM_RECORDING": json.dumps(request),
        }
        command = [sys.executable, "-m", "pytest", "-q", "--tb=short", "-p", "tests.conftest"]
        run = subprocess.run(
            [*command, recorder],
            cwd=tree,
            env=os.environ | variables,
            capture_output=True,
            text=True,
        )
        if run.returncode:
            sys.exit(f"The scenes could not be played in {tree}:\n{run.stdout}{run.stderr}")
        return list(map(json.loads, output.read_text(encoding="utf-8").splitlines()))


def first_difference(old, new, path=""):
    """Return where two pieces of JSON data first differ and their values there, or None."""
    if isinstance(old, list) and isinstance(new, list):
        old, new = dict(enumerate(old)), dict(enumerate(new))
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return None if type(old) is type(new) and old == new else (path, old, new)
    for key in old | new:
        values = old.get(key, ABSENT), new.get(key, ABSENT)
        if difference := first_difference(*values, f"{path}[{key!r}]"):
            return difference
    return None


def describe_difference(old, new):
    """Return the first difference between two recordings of a scene as text, or None."""
    for index, calls in enumerate(zip_longest(old["calls"], new["calls"], fillvalue={})):
        compared = [{key: call[key] for key in call if key != "message"} for call in calls]
        if difference := first_difference(*compared):
            if waits_for_more_agents(old, new, index):
                return None
            path, old_value, new_value = difference
            earlier = [call for call in old["calls"][:index] if call["call"] != "state"]
            return "\n".join(
                [
                    f"Call {index} ({calls[0].get('call')}) differs at {path}",
                    f"  release: {old_value}",
                    f"  tree:    {new_value}",
                    "The scene:",
                    *as_lines(old["scene"]),
                    f"The calls before it: {', '.join(map(call_summary, earlier))}",
                    *(["The last of them:", *as_lines(earlier[-1])] if earlier else []),
                    "The call in the release:",
                    *as_lines(calls[0]),
                    "The call in the tree:",
                    *as_lines(calls[1]),
                ]
            )
    return None


def waits_for_more_agents(old, new, index):
    """Whether this call is a reset that left agents out in the release, and goes on in the tree."""
    scene, before, after = old["scene"], old["calls"][index : index + 2], new["calls"][index:]
    calls = [call["call"] for call in before + after[:1]]
    if scene["env"] not in NAMED_ENVS or calls != ["reset", "state", "reset"]:
        return False
    agents = before[1]["returned"][0]
    sent, sent_now = before[0]["received"], after[0]["received"]
    return (
        len(agents) < scene["options"].get("expected_agents", 1)
        and sent != sent_now
        and all(sent_now.get(key, [])[: len(replies)] == replies for key, replies in sent.items())
    )


def call_summary(call):
    """Return the name of a call, with the arguments of a reset and the type of an error."""
    arguments = call["arguments"] if call["call"] == "reset" and call["arguments"] else ""
    return f"{call['call']}{arguments}" + (f" raised {call['raised']}" if "raised" in call else "")


def as_lines(data):
    """Return an indented line for each item."""
    return [f"  {key}: {value}" for key, value in data.items()]


def main():
    """Print a line for each env class, and fail with the first difference."""
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("tree", nargs="?", default=ROOT, type=lambda path: Path(path).resolve())
    parser.add_argument("--env", action="append", choices=ENVS, help="default: all")
    parser.add_argument("--scenes", type=int, default=100, help="how many for each env class")
    parser.add_argument("--only", type=int, help="the number of one scene to play")
    options = parser.parse_args()
    if options.scenes < 1:
        parser.error("--scenes must be at least 1")
    envs = options.env or ENVS
    scenes = list(range(options.scenes)) if options.only is None else [options.only]
    with unpacked_release() as release, ThreadPoolExecutor() as pool:
        old, new = pool.map(
            lambda tree: recordings(tree, release, envs, scenes), [release, options.tree]
        )
    differences, counts = {name: {} for name in envs}, Counter()
    for before, after in zip(old, new, strict=True):
        name, number = before["scene"]["env"], before["scene"]["number"]
        counts[name] += sum(
            call["call"].startswith("step") and "returned" in call for call in before["calls"]
        )
        if text := describe_difference(before, after):
            differences[name][number] = text
    for name, texts in differences.items():
        verdict = f"scenes {list(texts)} differ from" if texts else "the same as"
        print(
            f"{name}: {len(scenes)} scenes, {counts[name]} steps, {verdict} {RELEASE}", flush=True
        )
    for name, texts in differences.items():
        for number, text in texts.items():
            sys.exit(f"\nThe first difference is in --env {name} --only {number}\n{text}")


if __name__ == "__main__":
    main()
