"""Play the test player with Unity's old clients and with ours, and compare every record.

    python -m tools.compare_clients OLD_PYTHON CLIENT...

Each CLIENT is an unpacked release, in a folder named like `mlagents_envs-0.13.1`. CONTRIBUTING.md
says how to get them and OLD_PYTHON.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from tests.players.old import GENERATIONS, executable, journal
from tools import drive_with_old_client as plan
from unity_gym import Simulation

HALF_A_LEVEL = 0.5 / 255  # we round gray to a byte, and Unity's clients keep the mean


def their_rounds(python, client, release, build):
    """Return what Unity's client saw."""
    source = next(client.glob("**/environment.py")).relative_to(client)
    module, output = ".".join(source.with_suffix("").parts), build.with_suffix(".json")
    command = [python, plan.__file__, module, str(release), build.stem, output]
    variables = {**os.environ, "PYTHONPATH": str(client)}
    subprocess.run(command, cwd=build.parent, env=variables, check=True, timeout=60)
    return json.loads(output.read_text())


def our_rounds(release, build):
    """Yield what `Simulation` sees under the same plan."""
    seed = plan.SEED if release >= 3 else None
    with Simulation(build, seed=seed, graphics=False) as simulation:
        for parameters in ({}, plan.PARAMETERS):
            simulation.set_parameters(parameters)
            tick = simulation.reset()
            for step in range(plan.STEPS + 1):
                everyone = {**tick.records, **tick.reports}
                yield {key: as_on_the_wire(own, release) for key, own in everyone.items()}
                if step < plan.STEPS:
                    tick = simulation.step(actions_for(tick, step))


def actions_for(tick, step):
    """Return the plan's actions for a tick."""
    actions = {}
    for key, records in tick.records.items():
        if asking := records.ids[~records.done].tolist():
            kind = "discrete" if records.behavior.actions.branches else "continuous"
            actions[key] = {kind: [plan.action(step, key, agent) for agent in asking]}
    return actions


def as_on_the_wire(records, release):
    """Up to API-13, an ending and the decision that follows it are one record."""
    found = []
    for row, agent in enumerate(records.ids):
        if release <= 13 and records.done[row]:
            continue
        first = records.ids.tolist().index(agent) if release <= 13 else row
        outcome = records.rewards[first], records.done[first], records.truncated[first]
        sensors = [s[row] / 255 if s.dtype == np.uint8 else s[row] for s in records.observations]
        found.append(plan.record(agent, sensors, *outcome, records.masks[row]))
    return found


def compare(theirs, ours):
    """Raise `AssertionError` at the first difference, or return the number of records."""
    count = 0
    for number, (their_round, our_round) in enumerate(zip(theirs, ours, strict=True)):
        np.testing.assert_equal({key for key, own in their_round.items() if own}, set(our_round))
        for key, records in our_round.items():
            for their, our in zip(their_round[key], records, strict=True):
                where = f"round {number}, {key}"
                np.testing.assert_equal(our["flags"], their["flags"], where)
                if our["allowed"] and their["allowed"]:
                    np.testing.assert_equal(our["allowed"], their["allowed"], where)
                for their_sensor, sensor in zip(their["sensors"], our["sensors"], strict=True):
                    margin = HALF_A_LEVEL if np.shape(sensor)[2:] == (1,) else 1e-6
                    np.testing.assert_allclose(sensor, their_sensor, 0, margin, err_msg=where)
                count += 1
    return count


def main(python, *clients):
    """Print a line for each client, and fail if any differs."""
    failed = False
    for client in (Path(client).resolve() for client in clients):
        release = int(client.name.partition("-")[2].split(".")[1])
        version = list(GENERATIONS)[release - 1]
        with tempfile.TemporaryDirectory() as folder:
            build = executable(folder, version, "contract")
            try:
                theirs = their_rounds(Path(python).absolute(), client, release, build)
                count = compare(theirs, list(our_rounds(release, build)))
                faults = [note for note in journal(build) if note["event"] == "failed"]
                np.testing.assert_equal(faults, [])
                print(f"{client.name} on {version}: {count} records agree")
            except (AssertionError, ValueError, subprocess.SubprocessError) as error:
                failed = True
                print(f"{client.name} on {version}: FAILED: {error}")
    sys.exit(failed)


if __name__ == "__main__":
    main(*sys.argv[1:])
