"""Moves whole messages between Python and a player, in the caller's thread.

`listener` finds the player among whatever connects, and `connection` owns its socket. `http2` turns
the bytes into gRPC messages without doing any I/O. For the oldest players, `plain_socket` is used
instead. Nothing here waits, except for `SocketSelector`.
"""

from unity_gym._connection.transport.connection import Connection
from unity_gym._connection.transport.listener import Listener
from unity_gym._connection.transport.sockets import SocketSelector
