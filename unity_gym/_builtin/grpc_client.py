"""A blocking gRPC client for the one method that ML-Agents calls."""

import socket
import struct

from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.events import ConnectionTerminated, DataReceived, StreamEnded, StreamReset
from h2.exceptions import ProtocolError

from unity_gym._builtin.messages import TrainerLeft
from unity_gym._schema import EXCHANGE_PATH

_PREFIX = struct.Struct(">?I")  # whether the message is compressed, and its length


class GrpcClient:
    """A connection to a trainer on this machine. Like Unity, it never retries or times out."""

    def __init__(self, port: int, path: str = EXCHANGE_PATH) -> None:
        self._socket = socket.create_connection(("localhost", port))
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._headers = [
            (":method", "POST"),
            (":scheme", "http"),
            (":path", path),
            (":authority", f"localhost:{port}"),
            ("te", "trailers"),
            ("content-type", "application/grpc"),
        ]
        # Our headers never change, so checking them on every call would only cost time.
        self._http = H2Connection(
            H2Configuration(validate_outbound_headers=False, normalize_outbound_headers=False)
        )
        self._http.initiate_connection()
        self._response = bytearray()
        self._answered = False

    def call(self, request: bytes) -> bytes:
        """Return the reply to a request. Raise `TrainerLeft` if the call or connection fails."""
        self._response.clear()
        self._answered = False
        try:
            self._send(_PREFIX.pack(False, len(request)) + request)
            while not self._answered:
                self._flush_and_receive()
        except ConnectionError as error:
            raise TrainerLeft("the connection closed") from error
        except ProtocolError as error:
            # A server that is stopping may send frames after its GOAWAY, and h2 refuses those.
            raise TrainerLeft(f"the connection broke ({error})") from error
        if not self._response:
            raise TrainerLeft("the call ended without a reply")
        return bytes(self._response[_PREFIX.size :])

    def close(self) -> None:
        """Disconnect. Unity sends no GOAWAY either."""
        self._socket.close()

    def _send(self, body: bytes) -> None:
        stream = self._http.get_next_available_stream_id()
        self._http.send_headers(stream, self._headers)
        unsent = memoryview(body)
        while unsent and not self._answered:
            window = self._http.local_flow_control_window(stream)
            room = min(window, self._http.max_outbound_frame_size)
            if room > 0:
                frame, unsent = unsent[:room], unsent[room:]
                self._http.send_data(stream, bytes(frame), end_stream=not unsent)
            else:
                self._flush_and_receive()

    def _flush_and_receive(self) -> None:
        self._socket.sendall(self._http.data_to_send())
        data = self._socket.recv(65536)
        if not data:
            raise TrainerLeft("the connection closed")
        for event in self._http.receive_data(data):
            if isinstance(event, DataReceived):
                self._response += event.data
                self._http.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
            elif isinstance(event, StreamEnded | StreamReset):
                self._answered = True
            elif isinstance(event, ConnectionTerminated):
                raise TrainerLeft("the connection closed")
