"""The player's command line: ours first, then whatever a build is given."""

import argparse
import json
import os
import sys

from tests.players.old.generations import GENERATIONS
from tests.players.old.player import play
from tests.players.old.scenes import SCENES


def main():
    generation = GENERATIONS[sys.argv[1]]
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("scene", choices=SCENES)
    parser.add_argument("--journal", type=argparse.FileType("a"), default=sys.stdout)
    parser.add_argument("--areas", type=int, default=argparse.SUPPRESS)
    parser.add_argument("--fault", type=lambda text: text.split(":"), default=argparse.SUPPRESS)
    parser.add_argument(generation.port_flag, dest="port", type=int, required=True)
    if generation.seed == "flag":
        parser.add_argument("--seed", type=int, required=True)
    options = vars(parser.parse_known_args(sys.argv[2:])[0])
    journal = options.pop("journal")

    def note(event, **facts):
        print(json.dumps({"event": event, **facts}), file=journal, flush=True)

    note("start", pid=os.getpid())
    play(generation, note=note, **options)


if __name__ == "__main__":
    main()
