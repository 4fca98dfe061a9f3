"""Statistics that the game records with `Academy.Instance.StatsRecorder`."""

import uuid
from collections import defaultdict
from collections.abc import Callable
from enum import Enum

from unity_gym.errors import ProtocolError
from unity_gym.side_channels._channels import SideChannel
from unity_gym.side_channels._messages import IncomingMessage, require_more

STATS_ID = uuid.UUID("a1d8f7b7-cec8-50f9-b78b-d3e165a78520")


class StatsAggregationMethod(Enum):
    """How the values of a statistic should be summarized. The game chooses it."""

    AVERAGE = 0
    MOST_RECENT = 1
    SUM = 2
    HISTOGRAM = 3


Stats = dict[str, list[tuple[float, StatsAggregationMethod]]]
StatsListener = Callable[[str, float, StatsAggregationMethod], None]


class StatsSideChannel(SideChannel):
    """Collects the statistics that the game records with `Academy.Instance.StatsRecorder`.

    It keeps every value until you call `get_and_reset_stats`, so call that regularly. If you need
    only the values, use the env's `pop_stats()`, which needs no channel.
    """

    def __init__(self) -> None:
        super().__init__(STATS_ID)
        self.stats: Stats = defaultdict(list)

    def on_message_received(self, msg: IncomingMessage) -> None:
        """Add one value to `stats`."""
        key, value = read_stat(msg)
        method = read_aggregation(msg, key)
        self.stats[key].append((value, method))

    def get_and_reset_stats(self) -> Stats:
        """Take the statistics that have come since the last call.

        Returns:
            For the name of each statistic, its (value, aggregation method) pairs, oldest first.
        """
        stats, self.stats = self.stats, defaultdict(list)
        return stats


def read_stat(message: IncomingMessage) -> tuple[str, float]:
    key = message.read_string()
    require_more(message, f"the value of statistic {key!r}")
    return key, message.read_float32()


def read_aggregation(message: IncomingMessage, key: str) -> StatsAggregationMethod:
    number = message.read_int32()
    try:
        return StatsAggregationMethod(number)
    except ValueError:
        raise ProtocolError(
            f"Statistic {key!r} has the unknown aggregation method {number}."
        ) from None
