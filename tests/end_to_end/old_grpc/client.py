"""`client.py PORT PATH [OPTION=NUMBER]...` calls with gRPC core 1.10, on Python 3.6.

Each request is the last reply, reversed. It prints the version, and leaves at the reply `last`.
"""

import sys

import grpc
from grpc._grpcio_metadata import __version__

port, path, *settings = sys.argv[1:]
options = [(name, int(value)) for name, value in (word.split("=") for word in settings)]
options += [("grpc.max_receive_message_length", -1), ("grpc.enable_http_proxy", 0)]
call = grpc.insecure_channel(f"localhost:{port}", options).unary_unary(path)
print(__version__)
reply = call(b"first")
while reply != b"last":
    reply = call(reply[::-1])
