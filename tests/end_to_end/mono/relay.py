"""A loopback relay that hands bytes on in small, odd pieces."""

import select
import socket
import threading
import time
from contextlib import contextmanager, suppress
from itertools import cycle

PAUSE = 0.0001  # lets the receiver read each piece by itself


@contextmanager
def splitting_relay(target_port, sizes):
    """Yield a port whose first connection leads to `target_port`, cut to `sizes` in turn."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(30)
        thread = threading.Thread(target=serve, args=(listener, target_port, sizes), daemon=True)
        thread.start()
        yield listener.getsockname()[1]
        thread.join(30)


def serve(listener, target_port, sizes):
    with listener.accept()[0] as near, socket.create_connection(("127.0.0.1", target_port)) as far:
        other_end = {near: far, far: near}
        sizes_from = {end: cycle(sizes) for end in other_end}
        for end in other_end:
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with suppress(ConnectionError):
            while True:
                for end in select.select(list(other_end), [], [])[0]:
                    piece = end.recv(next(sizes_from[end]))
                    if not piece:
                        return
                    other_end[end].sendall(piece)
                    time.sleep(PAUSE)
