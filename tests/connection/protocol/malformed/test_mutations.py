"""Damaged input is refused, or read as something that fits the spaces. Nothing else may happen."""

from contextlib import suppress
from functools import cache
from random import Random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests import scripted as script
from tests.connection.protocol.handshake import noise, png
from tests.connection.protocol.malformed import samples
from tests.connection.protocol.malformed.mutations import damaged
from tests.connection.protocol.malformed.targets import TARGETS
from tests.connection.protocol.malformed.trainer import played
from unity_gym import UnityParallelEnv, UnityVectorEnv
from unity_gym._connection.protocol import image_files, images
from unity_gym.errors import PlayerExitedError, PlayerTimeoutError, ProtocolError, SceneError

randoms = st.integers(0, 2**32).map(Random)
each_target = pytest.mark.parametrize("name", TARGETS)
_OF_AN_ENV = (ProtocolError, SceneError, PlayerExitedError, PlayerTimeoutError)


@cache
def samples_of(name):
    return TARGETS[name].samples()


@each_target
def test_the_samples_are_valid(name):
    for messages in samples_of(name):
        with suppress(ConnectionAbortedError):  # one recording ends with a goodbye
            TARGETS[name].parse(messages)


@each_target
@pytest.mark.filterwarnings("error")
@settings(max_examples=150)
@given(randoms, st.integers(1, 3))
def test_damage_raises_only_refusals(name, random, changes):
    messages = random.choice(samples_of(name))
    for _ in range(changes):
        messages = damaged(messages, random)
    with suppress(*TARGETS[name].refusals):
        TARGETS[name].parse(messages)


@settings(max_examples=40)
@given(randoms)
def test_where_a_json_message_is_split_changes_nothing(random):
    messages = damaged(random.choice(samples_of("socket_json")), random)
    cuts = [(message, random.randint(0, len(message))) for message in messages]
    pieces = [piece for message, at in cuts for piece in (message[:at], message[at:]) if piece]

    def outcome(reads):
        with suppress(ProtocolError, SceneError):
            return played("", filter(None, reads)).sent

    assert outcome(pieces) == outcome(messages)


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "P"])
def test_no_flipped_bit_changes_a_pngs_pixels(mode):
    file = samples.image_file(mode=mode)
    truth = images.decode(file, samples.IMAGE_SHAPE)
    for at in range(len(file)):
        flipped = file[:at] + bytes([file[at] ^ 1 << at % 8]) + file[at + 1 :]
        with suppress(image_files.BadImageError):
            assert np.array_equal(images.decode(flipped, samples.IMAGE_SHAPE), truth)


@pytest.mark.parametrize("kind", [UnityVectorEnv, UnityParallelEnv])
@pytest.mark.filterwarnings("ignore::unity_gym.errors.UnityWarning")
@settings(max_examples=80)
@given(random=randoms)
def test_an_env_refuses_damage_or_stays_within_its_spaces(scripted, kind, random):
    sees = [script.floats([1, 2]), png(noise(4, 6, 3), shape=(3, 4, 6))]
    asking = [script.asks(number, sees, forbidden=(0, 1, 0)) for number in (1, 2)]
    scripted([asking, [script.ends(1, sees), *asking], asking], continuous=0, branches=(3,))
    whole, turns = script.tick, iter(random.sample([True, False, False], 3))

    def tick(*arguments):
        data = whole(*arguments)
        return (damaged([data], random) or [b""])[0] if next(turns) else data

    with pytest.MonkeyPatch.context() as patch, suppress(*_OF_AN_ENV):
        patch.setattr(script, "tick", tick)
        options = {"timeout": 0.01, "graphics": False, "flatten_observations": True}
        with kind("scene", expected_agents=2, max_message_bytes=2**22, **options) as env:
            observations, _ = env.reset()
            for _ in range(2):
                if kind is UnityVectorEnv:
                    assert observations.shape == env.observation_space.shape
                    observations, *_ = env.step(env.action_space.sample())
                elif env.agents:
                    for agent, observation in observations.items():
                        assert observation.shape == env.observation_space(agent).shape
                    actions = {agent: env.action_space(agent).sample() for agent in env.agents}
                    observations, *_ = env.step(actions)
