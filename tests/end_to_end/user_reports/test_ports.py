"""Launching needs no particular port."""

import contextlib
import socket

from unity_gym import UnityEnv

USUAL_PORT = 5005  # where other clients put their first player


def test_twenty_launches_in_a_row_succeed_while_the_usual_port_is_taken():
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):  # taken already, which serves as well
            stack.enter_context(socket.create_server(("127.0.0.1", USUAL_PORT)))
        for _ in range(20):
            with UnityEnv("builtin:balance") as env:
                assert env.reset()[0] in env.observation_space
