"""The driver's hold on a cluster: its connection to Ray, and an actor for each few players."""

import itertools
import math
import os
import sys
import threading
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import Any

import ray

from unity_gym._connection.process import is_builtin
from unity_gym._connection.session import PlayerEndpoint, PlayerSource
from unity_gym._options import Build, Options
from unity_gym._reporting import option_name
from unity_gym._version import __version__
from unity_gym.cluster._build_copy import BuildFiles
from unity_gym.cluster._endpoint import Placed, RemoteEndpoint, cause_of
from unity_gym.cluster._node_players import NodePlayers
from unity_gym.errors import LaunchError

_MOST_PLAYERS_AN_ACTOR, _ATTEMPTS = 8, 3
_QUIET_SECONDS = 5  # that Ray gets to place an actor, before the wait is announced


class ClusterSource(PlayerSource):
    """Supplies players that run in Ray's actors. An actor that is lost is asked for anew."""

    def __init__(self, build: Build) -> None:
        super().__init__(build)
        self._files = None if is_builtin(self.build) else BuildFiles.of(str(self.build))
        self._chunks: list[Any] = []
        self._actors: dict[int, tuple[Any, Future[Placed]]] = {}  # by their first player
        self._keys, self._process = itertools.count(), os.getpid()

    def start(self, address: str | None, players: int, cpus: float, options: Options) -> None:
        """Connect, and wait until each actor is placed and has the build."""
        _connect(address)
        if self._files:  # now, so that a node that joins later gets the same game
            self._chunks = list(map(ray.put, self._files.chunks()))
        self._players, self._cpus = players, cpus
        self._size = _players_an_actor(players, cpus)
        for _ in range(_ATTEMPTS):  # Ray may place an actor on a node that has just died
            placed = [self._placed(first) for first in range(0, players, self._size)]
            actors = [actor.__ray_ready__.remote() for actor, _ in self._actors.values()]
            if ray.wait(actors, num_returns=len(actors), timeout=options.player.timeout)[1]:
                raise LaunchError(
                    f"Ray had no room within {options.player.timeout:g} s. {self._shortage()} To "
                    f"wait longer, raise {option_name('timeout')}."
                )
            errors = [error for each in wait(placed).done if (error := each.exception())]
            if not errors:
                return
        raise LaunchError(f"A node cannot run players. {cause_of(errors[0])}")

    def open(self, options: Options, *, index: int, seed: int, graphics: bool) -> PlayerEndpoint:
        """Start a player, as soon as its actor is placed."""
        placed = self._placed(index - index % self._size)
        return RemoteEndpoint(placed, next(self._keys), options, index, seed, graphics)

    def close(self) -> None:
        """End the actors, and with them any player that is left."""
        actors, self._actors, self._chunks = self._actors, {}, []
        if self._process == os.getpid() and ray.is_initialized():
            for actor, _ in actors.values():
                ray.kill(actor)

    def _placed(self, first: int) -> "Future[Placed]":
        actor, placed = self._actors.get(first, (None, None))
        if placed and not (placed.done() and (placed.exception() or placed.result().is_lost)):
            return placed
        if actor:
            ray.kill(actor)
        count = min(self._size, self._players - first)
        needs = {"num_cpus": count * self._cpus, "max_concurrency": 3 * count + 1}
        actor = ray.remote(NodePlayers).options(**needs, scheduling_strategy="SPREAD").remote()
        self._actors[first] = actor, (placed := Future[Placed]())
        threading.Thread(target=self._prepare, args=(actor, placed, first), daemon=True).start()
        return placed

    def _prepare(self, actor: Any, placed: "Future[Placed]", first: int) -> None:
        """It has a thread, so that the other players go on meanwhile."""
        try:
            address = actor.address.remote(__version__)
            if ray.wait([address], timeout=_QUIET_SECONDS)[1]:
                with suppress(OSError):
                    print(
                        f"Player {first} waits for room in Ray. {self._shortage()}", file=sys.stderr
                    )
            address, build = ray.get(address), self.build
            if self._files and not (build := ray.get(actor.find_build.remote(self._files))):
                build = ray.get(actor.copy_build.remote(self._files, self._chunks))
            placed.set_result(Placed(actor, address, str(build)))
        except Exception as error:
            placed.set_exception(error)

    def _shortage(self) -> str:
        total = ray.cluster_resources().get("CPU", 0)
        return (
            f"{self._players} players need {self._players * self._cpus:g} CPUs, in parts of "
            f"{self._size * self._cpus:g} on one node. The cluster has {total:g}, for all its "
            f"jobs. Add a node, or lower {option_name('num_processes')} or "
            f"{option_name('cpus_per_player')}."
        )


def _connect(address: str | None) -> None:
    """It never starts a cluster, which would open ports to the network."""
    if ray.is_initialized():
        return
    os.environ.update(RAY_USAGE_STATS_ENABLED="0", RAY_USAGE_STATS_REPORT_URL="")
    if address == "local":
        raise ValueError("For players on this machine alone, leave Ray out.")
    try:
        ray.init(address or "auto", log_to_driver=False, logging_level="ERROR")
    except (ConnectionError, ValueError) as error:
        place = f"at {address!r}" if address else "on this machine"
        raise LaunchError(
            f"There is no Ray cluster {place}. Start one with `ray start --head`. {error}"
        ) from None


def _players_an_actor(players: int, cpus: float) -> int:
    """Return the most that fills each node without a rest, and still lets all nodes take part."""
    nodes = (node["Resources"].get("CPU", 0) for node in ray.nodes() if node["Alive"])
    rooms = [room for own in nodes if (room := int(own / cpus + 1e-6))] or [1]
    most = min(_MOST_PLAYERS_AN_ACTOR, -(-players // len(rooms)))
    return max(size for size in range(1, most + 1) if math.gcd(*rooms) % size == 0)
