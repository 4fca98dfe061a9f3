import base64
import json
import struct
import tracemalloc
from pathlib import Path

import hpack
import pytest
from hyperframe.frame import (
    ContinuationFrame,
    DataFrame,
    GoAwayFrame,
    HeadersFrame,
    PingFrame,
    PriorityFrame,
    RstStreamFrame,
    SettingsFrame,
    WindowUpdateFrame,
)

from tests.connection.transport.wire import (
    PATH,
    PREFACE,
    Served,
    after_one_call,
    call,
    data,
    header_block,
    headers,
    opening,
    parse,
    prefixed,
    raw,
    settings,
    window_update,
)
from unity_gym._connection.transport import http2
from unity_gym.errors import ProtocolError

CAPTURE = Path(__file__).parents[2] / "players" / "transcripts" / "http2_capture"
WINDOW, FRAME_SIZE = SettingsFrame.INITIAL_WINDOW_SIZE, SettingsFrame.MAX_FRAME_SIZE
LARGEST = 2**31 - 1


def json_lines(name):
    return [json.loads(line) for line in (CAPTURE / name).read_text().splitlines()]


def bytewise(sent):
    return [sent[i : i + 1] for i in range(len(sent))]


def data_sent(served):
    return [frame.data for frame in parse(served.drain()) if isinstance(frame, DataFrame)]


def test_unitys_recorded_bytes_give_the_same_exchange_wherever_they_are_split():
    lines = [line for line in json_lines("http2.jsonl") if line["from"] == "unity"]
    reads = [base64.b64decode(line["data"]) for line in lines if "data" in line]
    exchanges = json_lines("exchanges.jsonl")
    replies = [base64.b64decode(exchange["response"]) for exchange in exchanges]

    def replay(split):
        served, requests = Served(), []
        for read in reads:
            if (request := served.feed(*split(read))) is not None:
                served.server.reply(replies[len(requests)])
                requests.append(request)
        return served.server.path, requests, served.drain()

    whole = path, requests, sent = replay(lambda read: [read])
    assert path == PATH
    assert requests == [base64.b64decode(exchange["request"]) for exchange in exchanges]
    bodies = [frame.data for frame in parse(sent) if isinstance(frame, DataFrame)]
    assert bodies == [prefixed(reply) for reply in replies]
    assert replay(bytewise) == whole
    for cut in range(max(map(len, reads))):
        assert replay(lambda read, cut=cut: [read[:cut], read[cut:]]) == whole


def test_the_server_opens_with_the_largest_windows_and_then_acknowledges():
    served = Served()
    served.feed(opening({0x7A: 1}))
    ours, update, ack = parse(served.drain())
    assert ours.settings == {3: 1, WINDOW: LARGEST, FRAME_SIZE: 2**24 - 1}
    assert (update.stream_id, update.window_increment) == (0, LARGEST - 65_535)
    assert (type(ack), set(ack.flags)) == (SettingsFrame, {"ACK"})


def test_a_ping_is_echoed_and_acknowledgements_are_not():
    served = after_one_call()
    served.feed(raw(6, 0, 0, b"12345678"), raw(6, 1, 0, b"abcdefgh"), raw(4, 1, 0))
    assert served.drain() == PingFrame(0, b"12345678", flags=["ACK"]).serialize()


def test_padding_priority_continuation_and_extensions_do_not_change_a_request():
    block, body = header_block(), prefixed(b"observations")
    frames = [
        PriorityFrame(1),
        HeadersFrame(1, block[:7], pad_length=9, flags=["PADDED", "PRIORITY"]),
        ContinuationFrame(1, b""),
        ContinuationFrame(1, block[7:], flags=["END_HEADERS"]),
        DataFrame(1, body[:2], pad_length=255, flags=["PADDED"]),
        DataFrame(1, b"", flags=["PADDED"]),
        DataFrame(1, body[2:], pad_length=3, flags=["PADDED"]),
    ]
    sent = opening() + b"".join(frame.serialize() for frame in frames)
    sent += raw(0xEE, 0xFF, 77, b"extension") + raw(0, 0xF1, 2**31 + 1)
    assert Served().feed(sent) == b"observations"
    assert Served().feed(*bytewise(sent)) == b"observations"


def test_padding_that_comes_late_is_not_taken_for_the_message():
    padded = DataFrame(3, prefixed(b"x"), pad_length=40, flags=["PADDED", "END_STREAM"])
    assert after_one_call().feed(headers(3), *bytewise(padded.serialize())) == b"x"


def test_trailers_end_a_request():
    trailers = raw(1, 1, 3) + raw(9, 4, 3)
    assert after_one_call().feed(headers(3), data(3, prefixed(b"x"), end=False), trailers) == b"x"


@pytest.mark.parametrize("frame_size", [16_384, 300_000, 2**24 - 1])
def test_a_message_larger_than_any_frame_arrives_whole(frame_size):
    message = bytes(range(251)) * 70_000
    body = prefixed(message)
    frames = [data(3, body[i : i + frame_size], end=False) for i in range(0, len(body), frame_size)]
    served = after_one_call()
    assert served.feed(headers(3) + b"".join(frames) + data(3, b"")) == message
    served.server.reply(b"")
    assert served.feed(call(5, b"next")) == b"next"


def test_a_request_survives_the_start_of_the_next_frame_and_the_reply():
    server = after_one_call().server
    sent = call(3, b"request") + window_update(0, 1)[:-1]
    server.space()[: len(sent)] = sent
    server.received(len(sent))
    server.reply(b"reply")
    assert server.request == b"request"


def test_a_reply_is_cut_to_the_peers_frame_size():
    served = after_one_call({FRAME_SIZE: 20_000})
    served.feed(call(3, b""))
    served.server.reply(bytes(45_000))
    assert [len(part) for part in data_sent(served)] == [20_000, 20_000, 5_005]


def test_a_reply_waits_for_the_stream_window_even_below_zero():
    served = after_one_call({WINDOW: 7})
    served.feed(call(3, b""))
    served.server.reply(b"abcdefgh")
    assert data_sent(served) == [prefixed(b"abcdefgh")[:7]]
    served.feed(settings({WINDOW: 4}), window_update(3, 3), window_update(1, 99))
    assert data_sent(served) == []
    served.feed(window_update(3, 1))
    assert data_sent(served) == [b"c"]
    served.feed(settings({WINDOW: 9}))
    *_, rest, trailers = parse(served.drain())
    assert rest.data == b"defgh"
    assert set(trailers.flags) == {"END_HEADERS", "END_STREAM"}


def test_the_connection_window_is_shared_by_successive_replies():
    served = after_one_call({WINDOW: LARGEST})
    served.feed(call(3, b""))
    served.server.reply(bytes(70_000))
    assert sum(map(len, data_sent(served))) == 65_535 - 5
    served.feed(window_update(0, 10))
    assert data_sent(served) == [bytes(10)]


def test_every_received_byte_is_given_back_to_the_window_padding_too(monkeypatch):
    monkeypatch.setattr(http2, "_TOP_UP_BYTES", 1_000)
    served = after_one_call()
    for stream in range(3, 43, 2):
        padded = DataFrame(stream, prefixed(bytes(90)), pad_length=4, flags=["PADDED"])
        served.feed(headers(stream) + padded.serialize() + data(stream, b""))
        served.server.reply(b"")
    updates = [frame for frame in parse(served.drain()) if isinstance(frame, WindowUpdateFrame)]
    assert [(u.stream_id, u.window_increment) for u in updates] == [(0, 1_005), (0, 1_000)]


def test_a_shrunken_header_table_is_confirmed():
    served, decoder = Served(), hpack.Decoder()
    decoder.max_allowed_table_size = 0
    served.feed(opening({SettingsFrame.HEADER_TABLE_SIZE: 0}) + call(1, b""))
    served.server.reply(b"")
    first = next(frame for frame in parse(served.drain()) if isinstance(frame, HeadersFrame))
    assert decoder.decode(first.data)[0] == (":status", "200")


@pytest.mark.parametrize("prior", ["", "a call"])
def test_a_reply_needs_a_whole_request(prior):
    served = after_one_call()
    served.feed(headers(3) if prior else b"")
    with pytest.raises(RuntimeError, match="No call"):
        served.server.reply(b"")


def test_a_reset_matters_only_for_the_open_call():
    served = after_one_call()
    assert served.feed(RstStreamFrame(1, 8).serialize() + call(3, b"x")) == b"x"
    with pytest.raises(ConnectionError, match=r"cancelled its call \(HTTP/2 error 8\)"):
        served.feed(RstStreamFrame(3, 8).serialize())


def test_goaway_is_a_connection_error_with_the_peers_reason():
    with pytest.raises(ConnectionError, match=r"error 11: b'calm down'"):
        after_one_call().feed(GoAwayFrame(0, 0, 11, b"calm down").serialize())


def test_a_message_may_be_exactly_as_large_as_the_limit():
    assert after_one_call(max_message_bytes=4).feed(call(3, b"four")) == b"four"
    with pytest.raises(ProtocolError, match=r"5 bytes, over the limit of 4.*`max_message_bytes`"):
        after_one_call(max_message_bytes=4).feed(call(3, b"five!"))


def test_an_oversize_message_is_refused_before_its_frame_has_come():
    start = call(3, bytes(2_000))[:-2_000]
    with pytest.raises(ProtocolError, match="max_message_bytes"):
        after_one_call(max_message_bytes=1_999).feed(start)


def test_declared_lengths_take_no_memory():
    served = after_one_call()
    tracemalloc.start()
    try:
        served.feed(headers(3), data(3, struct.pack(">BI", 0, 2**28), end=False))
        served.feed(b"\xff\xff\xff" + raw(0, 0, 3)[3:], b"some")
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 100_000


@pytest.mark.parametrize(
    ("sent", "complaint"),
    [
        pytest.param(sent, complaint, id=complaint)
        for sent, complaint in [
            (b"G", "does not speak HTTP/2"),
            (PREFACE + call(1, b""), "first frame that is not its SETTINGS"),
            (PREFACE + raw(4, 1, 0), "not its SETTINGS"),
            (opening() + headers(1, "/other.Service/Call"), "'/other.Service/Call'"),
            (opening() + raw(1, 4, 1), "not an ML-Agents method"),
            (opening() + raw(1, 4, 1, b"\xff\x7f"), "not valid HPACK"),
            (opening() + raw(1, 0, 1) + raw(9, 0, 1, bytes(70_000)), "bytes of headers"),
        ]
    ],
)
def test_a_bad_opening_is_named(sent, complaint):
    with pytest.raises(ProtocolError, match=complaint):
        Served().feed(sent)


@pytest.mark.parametrize(
    ("sent", "complaint"),
    [
        pytest.param(sent, complaint, id=complaint)
        for sent, complaint in [
            (raw(1, 4, 0), "neither start nor end a request, on stream 0"),
            (headers(1), "neither start nor end a request, on stream 1"),
            (headers(4), "neither start nor end a request, on stream 4"),
            (headers(3) + headers(3), "neither start nor end a request, on stream 3"),
            (call(3, b"") + headers(5), "stream 5 while stream 3 was open"),
            (raw(1, 0x24, 3, b"1234"), "too short for its priority"),
            (raw(1, 0x0C, 3), "shorter than its padding"),
            (headers(3) + raw(0, 8, 3, b"\x03ab"), "than its padding"),
            (raw(1, 0, 3) + raw(0xEE, 0, 3), "middle of a header block"),
            (raw(1, 0, 3) + raw(9, 4, 5), "CONTINUATION of no header block, on stream 5"),
            (headers(3) + raw(9, 4, 3), "CONTINUATION of no header block, on stream 3"),
            (data(1, b""), "DATA outside a request, on stream 1"),
            (headers(3) + raw(0, 1, 0), "DATA outside a request, on stream 0"),
            (raw(1, 5, 3), "call without a message"),
            (headers(3) + data(3, bytes(4)), "without a message"),
            (headers(3) + data(3, prefixed(b"abc")[:-1]), "2 bytes whose prefix declares 3"),
            (headers(3) + data(3, prefixed(b"a") * 2), "7 bytes whose prefix declares 1"),
            (headers(3) + data(3, prefixed(b"") + b"x", end=False), "more bytes than"),
            (headers(3) + data(3, b"\x01" + bytes(4)), "compressed"),
            (raw(2, 0, 0, bytes(5)), "invalid PRIORITY frame: 5 bytes on stream 0"),
            (raw(2, 0, 1, bytes(4)), "invalid PRIORITY frame: 4"),
            (raw(3, 0, 1, bytes(3)), "invalid RST_STREAM frame: 3"),
            (raw(3, 0, 0, bytes(4)), "invalid RST_STREAM frame: 4 bytes on stream 0"),
            (raw(3, 0, 3, bytes(4)), "invalid RST_STREAM frame: 4 bytes on stream 3"),
            (raw(4, 0, 0, bytes(5)), "invalid SETTINGS frame: 5"),
            (raw(4, 1, 0, bytes(6)), "invalid SETTINGS frame: 6"),
            (raw(4, 0, 1), "invalid SETTINGS frame: 0 bytes on stream 1"),
            (settings({2: 2}), "ENABLE_PUSH"),
            (settings({WINDOW: 2**31}), "initial window of 2147483648"),
            (headers(3) + window_update(3, 1) + settings({WINDOW: LARGEST}), "which is too large"),
            (settings({FRAME_SIZE: 16_383}), "frame size of 16383"),
            (settings({FRAME_SIZE: 2**24}), "frame size of 16777216"),
            (raw(5, 4, 1, bytes(4)), "PUSH_PROMISE"),
            (raw(6, 0, 0, bytes(7)), "invalid PING frame: 7"),
            (raw(6, 0, 1, bytes(8)), "invalid PING frame: 8 bytes on stream 1"),
            (raw(6, 0, 0, bytes(8)) * 10_001, "flood"),
            (raw(7, 0, 0, bytes(7)), "invalid GOAWAY frame: 7"),
            (raw(8, 0, 0, bytes(3)), "invalid WINDOW_UPDATE frame: 3"),
            (window_update(3, 1), "invalid WINDOW_UPDATE frame: 4 bytes on stream 3"),
            (raw(8, 0, 0, bytes(4)), "WINDOW_UPDATE of 0"),
            (window_update(0, LARGEST), "WINDOW_UPDATE of 2147483647"),
        ]
    ],
)
def test_a_bad_frame_is_named_to_the_caller_and_to_the_peer(sent, complaint):
    served = after_one_call()
    with pytest.raises(ProtocolError, match=complaint):
        served.feed(sent)
    farewell = parse(served.drain())[-1]
    assert (type(farewell), farewell.error_code) == (GoAwayFrame, 1)
    assert complaint in farewell.additional_data.decode()


def test_pings_whose_answers_are_read_are_no_flood():
    served = after_one_call()
    for _ in range(3):
        served.feed(raw(6, 0, 0, bytes(8)) * 6_000)
        assert served.drain() == raw(6, 1, 0, bytes(8)) * 6_000
