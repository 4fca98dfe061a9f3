"""Compare the settings that we read from config files with those of Unity's loader.

It takes the files of tests/train/config/unitys_loader.py, and all in a folder. It prints each
difference, and exits with 1 if there is one.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from tests.train.config import unitys_loader

# Runs in Unity's environment. Its loader keeps the last file's defaults in a class attribute.
LOAD = """
import json, sys
from mlagents.trainers import learn, settings
learn.register_trainer_plugins()
loaded = {}
for name, path in json.load(sys.stdin).items():
    settings.TrainerSettings.default_override = None
    try:
        loaded[name] = settings.RunOptions.from_argparse(learn.parser.parse_args([path])).as_dict()
    except Exception as error:
        loaded[name] = repr(error)
print("\\n" + json.dumps(loaded))
"""


def main():
    """Compare, and with `--record` write the digests that the tests compare with."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", type=Path, help="what tools/install_unitys_trainer.sh made")
    parser.add_argument("configs", type=Path, help="a folder of .yaml files")
    parser.add_argument("--record", action="store_true", help="replace the tests' digests")
    arguments = parser.parse_args()
    files = unitys_loader.published_files(arguments.configs)
    with tempfile.TemporaryDirectory() as folder:
        for name, text in unitys_loader.OUR_FILES.items():
            files[name] = Path(folder, name)
            files[name].write_text(text, encoding="utf-8")
        theirs = unitys_settings(arguments.peer, files)
        equal = sum(is_equal(name, files[name], values) for name, values in theirs.items())
    print(f"Unity accepts {len(theirs)} of {len(files)} files, and {equal} have equal settings.")
    if arguments.record:
        digests = {name: unitys_loader.digest(values) for name, values in theirs.items()}
        unitys_loader.DIGESTS.write_text(json.dumps(digests, indent=2) + "\n", encoding="utf-8")
    sys.exit(equal < len(theirs))


def unitys_settings(peer, files):
    """Return the settings of each file that Unity's loader accepts."""
    done = subprocess.run(
        [peer / "bin/python", "-c", LOAD],
        input=json.dumps(files, default=str),
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    accepted = {}
    for name, loaded in json.loads(done.stdout.splitlines()[-1]).items():
        if isinstance(loaded, str):
            print(f"{name}: Unity refuses it with {loaded}")
        else:
            accepted[name] = unitys_loader.comparable(loaded)
    return accepted


def is_equal(name, path, theirs):
    """Print how our settings differ from Unity's, and return whether they do not."""
    try:
        ours = unitys_loader.our_settings(path)
    except ValueError as error:
        print(f"{name}: we refuse it. {error}")
        return False
    for key in sorted(ours.keys() | theirs.keys()):
        if ours.get(key) != theirs.get(key):
            print(f"{name}: {key} is {ours.get(key)!r}, and {theirs.get(key)!r} in Unity")
    return ours == theirs


if __name__ == "__main__":
    main()
