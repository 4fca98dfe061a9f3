import struct
import uuid

import pytest

from unity_gym._connection.protocol.side_channel_manager import (
    MAX_STAT_KEYS,
    MAX_VALUES_PER_STAT,
    SideChannelManager,
)
from unity_gym.side_channels import OutgoingMessage, RawBytesChannel, SideChannel
from unity_gym.side_channels._messages import Message
from unity_gym.side_channels._stats import STATS_ID

FIRST, SECOND = uuid.UUID(int=1), uuid.UUID(int=2)


class Shouter(SideChannel):
    def __init__(self):
        super().__init__(FIRST)

    def on_message_received(self, msg):
        answer = OutgoingMessage()
        answer.write_string(msg.read_string().upper())
        super().queue_message_to_send(answer)


def stat(key, value, method=0):
    return Message(STATS_ID, struct.pack(f"<i{len(key)}sfi", len(key), key.encode(), value, method))


def test_messages_are_taken_once_and_in_order_within_a_channel():
    first, second = RawBytesChannel(FIRST), RawBytesChannel(SECOND)
    manager = SideChannelManager(iter([first, second]))
    assert (manager.has_pending_messages, manager.take(), manager.has_sent) == (False, [], False)
    second.send_raw_data(b"b")
    assert (manager.has_pending_messages, manager.has_sent) == (True, False)
    first.send_raw_data(b"")
    second.send_raw_data(b"c")
    assert manager.take() == [(FIRST, b""), (SECOND, b"b"), (SECOND, b"c")]
    assert (manager.has_pending_messages, manager.take(), manager.has_sent) == (False, [], True)


def test_a_users_channel_hears_only_its_id_and_can_answer():
    manager = SideChannelManager([Shouter()])
    manager.deliver([Message(SECOND, b"for nobody"), Message(FIRST, b"\2\0\0\0hi")])
    assert manager.take() == [(FIRST, b"\2\0\0\0HI")]


@pytest.mark.parametrize("wrong", [Shouter, object(), None])
def test_anything_but_a_channel_is_a_type_error(wrong):
    with pytest.raises(TypeError, match="must be an instance"):
        SideChannelManager([wrong])


def test_a_channel_that_skipped_its_base_is_told_so():
    class Careless(Shouter):
        def __init__(self):
            pass

    with pytest.raises(TypeError, match=r"Careless.__init__ must call super"):
        SideChannelManager([Careless()])


def test_two_channels_cannot_share_an_id():
    with pytest.raises(ValueError, match=f"{FIRST}: Shouter and RawBytesChannel"):
        SideChannelManager([Shouter(), RawBytesChannel(FIRST)])


def test_stats_need_no_channel_and_no_known_aggregation():
    manager = SideChannelManager([])
    manager.deliver([stat("a", 1), stat("b", 2, method=9), stat("a", 3)])
    assert manager.pop_stats() == {"a": [1, 3], "b": [2]}
    assert manager.pop_stats() == {}


def test_only_the_newest_values_are_kept():
    manager = SideChannelManager([])
    manager.deliver(stat("a", value) for value in range(MAX_VALUES_PER_STAT + 3))
    assert manager.pop_stats() == {"a": list(range(3, MAX_VALUES_PER_STAT + 3))}


def test_the_key_written_longest_ago_makes_room():
    manager = SideChannelManager([])
    manager.deliver(stat(str(key), 0) for key in range(MAX_STAT_KEYS))
    manager.deliver([stat("0", 1), stat("new", 2)])
    stats = manager.pop_stats()
    assert (len(stats), stats["0"], stats["new"]) == (MAX_STAT_KEYS, [0, 1], [2])
    assert "1" not in stats
