"""With the same weights and batch, each reward signal gives the rewards that Unity's gave."""

import pytest

torch = pytest.importorskip("torch")

from tests.learning.oracle import cases
from tests.learning.oracle.recordings import Recorded, assert_close, inputs_of, spec_of
from unity_gym._learning.networks.unity_weights import signal_weights_from_unity
from unity_gym._learning.rewards.curiosity import Curiosity
from unity_gym._learning.rewards.gail import GAIL
from unity_gym._learning.rewards.rnd import RND
from unity_gym._learning.rewards.signals import LearnedSignal, StepBatch


def new_signal(name):
    kind = {"curiosity": Curiosity, "rnd": RND}.get(name, GAIL)
    settings = kind(**cases.SIGNALS[name], hidden_units=cases.HIDDEN_UNITS)
    return LearnedSignal(settings, spec_of(cases.SIGNALS_CASE), 0.99)


@pytest.mark.parametrize("name", cases.SIGNALS)
def test_the_first_weights_are_as_large_as_unitys(name):
    """Their size sets that of the reward."""
    recorded = Recorded(cases.SIGNALS_CASE, name.replace(" ", "_"))
    recorded.assert_first_sizes(lambda: new_signal(name), convert=signal_weights_from_unity)


@pytest.mark.parametrize("name", cases.SIGNALS)
def test_the_rewards_are_unitys(name):
    case, signal = cases.SIGNALS_CASE, new_signal(name)
    recorded = Recorded(case, name.replace(" ", "_"))
    signal.load_state_dict(signal_weights_from_unity(signal, recorded.modules()))
    sensors, batch = inputs_of(case)
    actions, following = (batch["continuous"], batch["discrete"]), [x.flip(0) for x in sensors]
    rewards = signal.rewards(StepBatch(sensors, *actions, batch["advantages"] > 0, following))
    assert rewards.std() > 1e-3
    assert_close(rewards, recorded.arrays["rewards"], name)
