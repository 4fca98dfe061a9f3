"""One run of the player."""

from contextlib import closing

from tests.players.old.academy import Academy, luck_of
from tests.players.old.generations import CURRENT
from tests.players.old.grpc_link import GrpcLink
from tests.players.old.scenes import SCENES
from tests.players.old.socket_link import SocketLink
from unity_gym import _builtin
from unity_gym._builtin.communicator import GrpcCommunicator
from unity_gym._builtin.grpc_client import GrpcClient
from unity_gym._builtin.messages import TrainerLeft

LINKS = {"socket": SocketLink, "grpc": GrpcLink}


def play(generation, scene, port, note, *, seed=0, areas=1, **link_options):
    """Dial once and play until the trainer leaves. `note(event, **facts)` keeps the journal."""
    academy = Academy(generation, SCENES[scene], areas)
    if generation.seed == "flag":
        academy.seed(seed)
    with closing(LINKS[generation.transport](academy, port, note, **link_options)) as link:
        try:
            link.handshake()
            academy.run(link.exchange)
        except TrainerLeft as reason:
            note("quit", reason=str(reason))
        except Exception as error:
            note("failed", reason=repr(error))
            raise


def play_current(scene, port, note):
    """Play one of our scenes on the built-in player's own academy and protocol."""
    with closing(GrpcClient(port)) as client:
        try:
            academy = _builtin.Academy(GrpcCommunicator(client.call))
            academy.generation, academy.luck = CURRENT, luck_of(academy.random)
            SCENES[scene](academy)
            while True:
                academy.step()
        except TrainerLeft as reason:
            note("quit", reason=str(reason))
