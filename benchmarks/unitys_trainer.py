"""Unity's `mlagents-learn`, for training_cost.py to run in the peer's environment.

Two things are changed, and neither is part of its training: it listens on loopback, not on every
address, and it exports with the exporter that torch had when it was written.
"""

import sys
from functools import partial

# Importing this package fetches a list of games from the internet. Now the import would fail.
sys.modules["mlagents_envs.envs"] = None


def loopback_server(make_server, *args, **keywords):
    server = make_server(*args, **keywords)
    add_port = server.add_insecure_port
    server.add_insecure_port = lambda address: add_port(address.replace("[::]", "127.0.0.1"))
    return server


def main():
    import grpc
    from mlagents.torch_utils import torch
    from mlagents.trainers import learn

    grpc.server = partial(loopback_server, grpc.server)  # its workers are forked, and inherit this
    torch.onnx.export = partial(torch.onnx.export, dynamo=False)
    learn.main()


if __name__ == "__main__":
    main()
