"""`UnityClusterEnv`."""

from typing import Any

from typing_extensions import Unpack

from unity_gym._checks import checked_integer, optional_integer, optional_positive
from unity_gym._envs.async_env import UnityAsyncEnv
from unity_gym._envs.player_owner import check_options
from unity_gym._options import Build, EnvKeywords, Options
from unity_gym.cluster._source import ClusterSource

_MAX_RESTARTS = 10


class UnityClusterEnv(UnityAsyncEnv, public_in="unity_gym.cluster"):
    """A `UnityAsyncEnv` whose players run on the nodes of a Ray cluster.

    It has the same calls and gives the same batches. A node that lacks the build gets a copy of
    the build's folder. If a node is lost, `recv` goes on without its players, until Ray has room
    for them again. Their open episodes then end as truncated.

    Args:
        build: The path of a Unity build on this machine, or `"builtin:NAME"`.
        num_processes: How many players run, over all nodes.
        address: The cluster's, such as `"10.0.0.1:6379"`. The default is the cluster that this
            program is connected to, or else the one that runs on this machine.
        min_players: How many players `recv` waits for. By default it waits for all that run.
        cpus_per_player: How many of Ray's CPUs each player takes. It may be a fraction.
        **options: The options that all envs share, but for `host`. `max_restarts` is 10 by
            default, and counts only players that fail by themselves.

    Raises:
        LaunchError: There is no such cluster, it had no room within `timeout`, or the build could
            not be found or started.
    """

    def __init__(
        self,
        build: Build,
        num_processes: int,
        *,
        address: str | None = None,
        min_players: int | None = None,
        cpus_per_player: float = 1,
        **options: Unpack[EnvKeywords],
    ) -> None:
        check_options(UnityClusterEnv.__init__, options, EnvKeywords)
        if build is None or options.get("host"):
            raise ValueError(
                "A cluster starts its own players, and talks to each over its node's loopback. "
                "So it needs a build, and takes neither the Editor nor a host."
            )
        players = checked_integer("num_processes", num_processes, 1)
        optional_integer("min_players", min_players, 1, players)
        cpus = optional_positive("cpus_per_player", cpus_per_player) or 1
        options.setdefault("max_restarts", _MAX_RESTARTS)
        source: Any = ClusterSource(build)
        try:
            source.start(address, players, cpus, Options(options, source.default_timeout))
            super().__init__(source, players, min_players=min_players, **options)
        except BaseException:
            source.close()
            raise
        self._pool.given_build = build
