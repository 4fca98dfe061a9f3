"""The player's process: its command line, its log and its exit code."""

import argparse
import logging
import sys
from collections.abc import Callable, Sequence
from contextlib import closing

from unity_gym._builtin.academy import Academy
from unity_gym._builtin.communicator import GrpcCommunicator
from unity_gym._builtin.grpc_client import GrpcClient
from unity_gym._builtin.messages import TrainerLeft

logger = logging.getLogger(__name__)


def play(build_scene: Callable[[Academy], object], argv: Sequence[str]) -> None:
    """Connect to the port in a build's arguments, and run a scene until the trainer leaves.

    `build_scene` is called once, after the handshake. A failure is logged and exits with code 1.
    """
    arguments = _parse(argv)
    _start_log(arguments.log_file)
    logger.info("This is unity_gym's built-in player, written in Python. It is not Unity.")
    try:
        with closing(GrpcClient(arguments.mlagents_port)) as client:
            academy = Academy(GrpcCommunicator(client.call))
            build_scene(academy)
            while True:
                academy.step()
    except TrainerLeft as reason:
        logger.info("Quitting: %s.", reason)
    except Exception:
        logger.exception("The player failed.")
        sys.exit(1)


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--mlagents-port", type=int, required=True)
    parser.add_argument("-logFile", "-logfile", dest="log_file", default="-")
    arguments, _meant_for_unity = parser.parse_known_args(argv)
    return arguments


def _start_log(path: str) -> None:
    handler = (
        logging.StreamHandler(sys.stdout)
        if path == "-"
        else logging.FileHandler(path, encoding="utf-8")
    )
    logging.basicConfig(handlers=[handler], format="%(message)s", level=logging.INFO)
