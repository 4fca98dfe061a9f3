"""Routes messages between one player and its channels."""

import reprlib
import uuid
from collections import OrderedDict, deque
from collections.abc import Iterable, Mapping

from unity_gym._connection.protocol.limits import MAX_REPLY_BYTES, most_reply_bytes
from unity_gym._connection.protocol.side_channel_frames import FRAME_BYTES
from unity_gym._ticks import Actions
from unity_gym.side_channels._channels import SideChannel
from unity_gym.side_channels._messages import IncomingMessage, Message
from unity_gym.side_channels._stats import STATS_ID, StatsListener, read_aggregation, read_stat

# Most programs never collect the statistics, and may run for days.
MAX_STAT_KEYS = 1_000
MAX_VALUES_PER_STAT = 10_000


class SideChannelManager:
    """One player's channels, and the statistics that it has sent."""

    has_sent: bool
    """Whether `take` has ever returned a message."""

    def __init__(self, channels: Iterable[SideChannel]) -> None:
        self._stats: OrderedDict[str, deque[float]] = OrderedDict()  # Least recent first.
        self._held_stats: list[bytes] | None = None
        self.stats_listener: StatsListener | None = None
        self.has_sent = False
        self.replace(channels)

    def replace(self, channels: Iterable[SideChannel]) -> None:
        """Serve these channels from now on. The statistics stay."""
        self._channels: dict[uuid.UUID, SideChannel] = {}
        for channel in channels:
            self._add(channel)

    @property
    def has_pending_messages(self) -> bool:
        """Whether some channel has queued a message."""
        return any(channel.message_queue for channel in self._channels.values())

    def drop_oversized_messages(
        self, actions: Mapping[str, Actions], others: Iterable[Message]
    ) -> None:
        """If the queues do not fit in a reply with these, drop the largest and raise `ValueError`.

        Of messages of one size, the newest go first.
        """
        taken = most_reply_bytes(actions) + sum(FRAME_BYTES + len(m.payload) for m in others)
        room = max(MAX_REPLY_BYTES - taken, 0)
        queues = [channel.message_queue for channel in self._channels.values()]
        waiting = [
            (len(message), number, place)
            for number, queue in enumerate(queues)
            for place, message in enumerate(queue)
        ]
        total = size = sum(FRAME_BYTES + length for length, _, _ in waiting)
        if total <= room:
            return
        waiting.sort()
        dropped = {}
        while size > room:
            length, number, place = waiting.pop()
            dropped[number, place] = length
            size -= FRAME_BYTES + length
        for number, queue in enumerate(queues):
            queue[:] = [each for place, each in enumerate(queue) if (number, place) not in dropped]
        raise ValueError(
            f"The side channels queued {total:,} bytes. Unity accepts only 4 MiB in a reply, and "
            f"this one has room for {room:,}. Nothing was sent, and the largest messages were "
            f"removed from the queue: {len(dropped):,} in all, of "
            f"{reprlib.repr([*dropped.values()])} bytes. Send them in pieces, over several steps."
        )

    def take(self) -> list[Message]:
        """Return the queued messages, channel by channel, and clear the queues."""
        messages: list[Message] = []
        for channel_id, channel in self._channels.items():
            if queue := channel.message_queue:
                messages += [Message(channel_id, bytes(payload)) for payload in queue]
                queue.clear()
                self.has_sent = True
        return messages

    def deliver(self, messages: Iterable[Message]) -> None:
        """Hand each message to its channel. Games also send on channels that nobody listens to."""
        for channel_id, payload in messages:
            if channel_id == STATS_ID:
                if self._held_stats is not None:
                    self._held_stats.append(payload)
                    continue
                self._record(IncomingMessage(payload))
            if (channel := self._channels.get(channel_id)) is not None:
                channel.on_message_received(IncomingMessage(payload))

    def hold_stats(self) -> None:
        """Keep new statistics back until `release_stats`, and drop any that were kept so far."""
        self._held_stats = []

    def release_stats(self) -> None:
        """Deliver the statistics that were kept back, and all later ones as they come."""
        if self._held_stats is not None:
            held, self._held_stats = self._held_stats, None
            self.deliver(Message(STATS_ID, payload) for payload in held)

    def pop_stats(self) -> dict[str, list[float]]:
        """Return the statistics since the last call. If there are too many, the newest stay."""
        stats = {key: list(values) for key, values in self._stats.items()}
        self._stats.clear()
        return stats

    def _add(self, channel: SideChannel) -> None:
        if not isinstance(channel, SideChannel):
            raise TypeError(
                "A side channel must be an instance of unity_gym.side_channels.SideChannel, and "
                f"{channel!r} is not. A channel that was written for mlagents_envs "
                "needs only its import changed."
            )
        name = type(channel).__name__
        if not hasattr(channel, "message_queue"):
            raise TypeError(f"{name}.__init__ must call super().__init__(channel_id).")
        if (other := self._channels.get(channel.channel_id)) is not None:
            raise ValueError(
                f"Two side channels have the id {channel.channel_id}: "
                f"{type(other).__name__} and {name}. Give each its own id."
            )
        self._channels[channel.channel_id] = channel

    def _record(self, message: IncomingMessage) -> None:
        key, value = read_stat(message)
        if self.stats_listener:
            self.stats_listener(key, value, read_aggregation(message, key))
        if key not in self._stats:
            if len(self._stats) == MAX_STAT_KEYS:
                self._stats.popitem(last=False)
            self._stats[key] = deque(maxlen=MAX_VALUES_PER_STAT)
        self._stats[key].append(value)
        self._stats.move_to_end(key)
