"""With the same weights, batch and noise, SAC's Q values and its terms are Unity's."""

import pytest

torch = pytest.importorskip("torch")

from tests.learning.oracle import cases
from tests.learning.oracle.recordings import Recorded, assert_close, inputs_of
from unity_gym._learning.algorithms.sac_loss import actor_loss, entropy_loss, soft_policy
from unity_gym._learning.networks.actions import Gaussian


@pytest.mark.parametrize("case", cases.SAC_CASES, ids=lambda case: case.name)
def test_the_actor_and_entropy_terms_are_unitys(case, monkeypatch):
    noise, log_alphas = map(torch.from_numpy, (cases.noise(case), cases.log_alphas(case)))
    monkeypatch.setattr(Gaussian, "sample", lambda self, _: self.mean + noise * self.std)
    recorded, (sensors, batch), length = Recorded(case), inputs_of(case), case.sequence_length
    networks = recorded.networks()
    actor, floats = networks.actor, networks.actor.normalizer(sensors)

    distribution, _ = actor(sensors, batch["masks"], batch["memories"], length)
    policy = soft_policy(actor, distribution, torch.Generator())
    twins = [q(q.encoder(floats, cases.ROWS), policy.actions, length) for q in networks.critics]
    assert_close(policy.actions, recorded.arrays["output/env_actions"], "actions")
    assert_close(torch.stack(twins), recorded.arrays["output/q_values"], "Q values")

    of_actor = actor_loss(actor, policy, twins[0], log_alphas.exp(), batch["real"])
    of_entropy = entropy_loss(actor.spec.actions, policy, log_alphas, batch["real"])
    assert_close(of_actor, recorded.arrays["loss/policy"], "the actor's term")
    assert_close(of_entropy, recorded.arrays["loss/entropy"], "the entropy's term")
    of_actor.backward(inputs=list(actor.parameters()))
    recorded.assert_gradients(networks)
