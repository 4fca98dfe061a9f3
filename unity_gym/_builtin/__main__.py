"""`python -m unity_gym._builtin NAME [a build's arguments]` plays one of the built-in scenes."""

import argparse
import sys

from unity_gym._builtin.player import play
from unity_gym._builtin.scenes import SCENES

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m unity_gym._builtin")
    parser.add_argument("scene", choices=SCENES)
    play(SCENES[parser.parse_args(sys.argv[1:2]).scene], sys.argv[2:])
