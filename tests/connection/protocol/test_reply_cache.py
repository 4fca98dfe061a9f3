"""The shortcut for replies gives the bytes of the general encoder."""

from unittest import mock

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from unity_gym import Actions, ActionSpec, BehaviorSpec
from unity_gym._connection.protocol.envelope import encode_reply
from unity_gym._connection.protocol.generations import identify
from unity_gym._connection.protocol.reply_cache import ReplyCache

BRANCHES = st.lists(st.sampled_from([1, 3, 128]), max_size=140) | st.just([2, 129])
SPECS = st.builds(ActionSpec, st.integers(0, 40), BRANCHES.map(tuple))


@given(
    specs=st.dictionaries(st.text(max_size=5), SPECS, max_size=3),
    protocol=st.sampled_from(["1.5.0", "1.5.0", "1.0.0"]),
    seed=st.integers(0, 2**32),
)
def test_a_cached_reply_equals_the_general_encoding(specs, protocol, seed):
    generation, random = identify(protocol, "2.0.1"), np.random.default_rng(seed)
    cache = ReplyCache(
        generation, {key: BehaviorSpec(key, (), spec) for key, spec in specs.items()}
    )
    for rows in (1, 1, 9, 1, 9):
        actions = {
            key: Actions(
                random.normal(size=(rows, spec.continuous)).astype(np.float32),
                (random.random((rows, len(spec.branches))) ** 0.01 * spec.branches).astype(
                    np.int32
                ),
            )
            for key, spec in specs.items()
        }
        assert cache.encode(actions) == encode_reply(generation, 0, actions, b"")


def test_a_repeated_layout_is_not_encoded_again():
    behavior = BehaviorSpec("Agent", (), ActionSpec(2, (3,)))
    cache = ReplyCache(identify("1.5.0", "4.0.0"), {"Agent": behavior})
    actions = {"Agent": Actions(np.ones((4, 2), np.float32), np.ones((4, 1), np.int32))}
    first = cache.encode(actions)
    with mock.patch(
        "unity_gym._connection.protocol.reply_cache.encode_reply", side_effect=AssertionError
    ):
        assert cache.encode(actions) == first
