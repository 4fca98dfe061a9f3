"""Check that files written with "trainer" give our pairs in the loader of mlagents 1.1.0.

    tools/install_unitys_trainer.sh peer
    python -m tools.compare_demos peer/bin/python [FILE.demo ...]

It checks a demo with every kind of sensor, and then each file, read and written anew.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from tests.demos.samples import sample_demo
from unity_gym import demos
from unity_gym.demos._checks import checked

LOADER = Path(__file__).with_name("load_with_mlagents.py")


def columns_of(episode):
    """Return an episode's steps as the trainer's buffer should hold them."""
    steps = len(episode.rewards)
    columns = {
        "continuous": episode.actions.continuous,
        "discrete": episode.actions.discrete,
        "rewards": (episode.rewards - episode.group_rewards).astype(np.float32),
        "done": (np.arange(steps) == steps - 1) & (episode.terminated or episode.truncated),
    }
    columns = {name: values for name, values in columns.items() if values.size}
    for position, values in enumerate(episode.observations):
        columns[f"obs_{position}"] = (
            values[:-1].transpose(0, 3, 1, 2) if values.ndim == 4 else values[:-1]
        )
    return columns


def compare(python, demo, folder):
    """Return the number of pairs, or raise `AssertionError` if the loader's differ."""
    demos.write(folder / "a.demo", demo, "trainer")
    subprocess.run([python, LOADER, folder / "a.demo", folder / "a.npz"], check=True)
    with np.load(folder / "a.npz") as file:
        theirs = dict(file)
    behavior, episodes = checked(demo)
    np.testing.assert_array_equal(theirs.pop("branches"), behavior.actions.branches)
    start = 0
    for episode in episodes:
        stop, ours = start + len(episode.rewards), columns_of(episode)
        assert ours.keys() == theirs.keys()
        for name, values in ours.items():
            loaded = theirs[name][start:stop]
            if values.dtype == np.uint8:
                loaded = np.rint(loaded * 255)
            np.testing.assert_array_equal(loaded, values, name)
        start = stop + 1  # the loader also makes a pair of each final observation but the last
    assert len(theirs["done"]) == start - 1
    return start - len(episodes)


def main(python, *files):
    """Compare the sample and the files."""
    with tempfile.TemporaryDirectory() as folder:
        for file in [None, *files]:
            demo = demos.read(file) if file else sample_demo()
            name = Path(file or "every kind of sensor").name
            if demo.episodes:
                print(f"{name}: all {compare(python, demo, Path(folder))} pairs are equal")
            else:
                print(f"{name}: skipped, since it has no episodes")


if __name__ == "__main__":
    main(*sys.argv[1:])
