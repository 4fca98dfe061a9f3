"""With members absent, MA-POCA's values, baselines, losses and gradients are Unity's."""

import numpy as np
import pytest

torch = pytest.importorskip("torch")

from tests.learning.oracle import cases
from tests.learning.oracle.recordings import Recorded, assert_close, inputs_of, tensors
from unity_gym._learning.algorithms.ppo_loss import clipped_value_loss, ppo_loss, with_baseline
from unity_gym._learning.networks.actions import flat_actions
from unity_gym._learning.networks.group_critic import Groups


def groups_of(case, actions):
    """Each row's own member comes last, where Unity's trainer has it first."""
    (sensors, batch), mates = inputs_of(case), cases.mates(case)
    rows, places = np.arange(cases.ROWS)[:, None], np.arange(cases.MATES + 1)
    is_own = np.broadcast_to(places == cases.MATES, (cases.ROWS, len(places))).copy()
    members = np.where(is_own, rows, cases.ROWS + rows * cases.MATES + places)
    present = is_own | (places < mates["counts"][:, None])
    taken = (torch.cat([batch[x], torch.from_numpy(mates[x])]) for x in ("continuous", "discrete"))
    seen = list(map(torch.cat, zip(sensors, tensors(mates["sensors"]), strict=True)))
    return Groups(seen, flat_actions(actions, *taken), *tensors([members, present, is_own]))


@pytest.mark.parametrize("case", cases.POCA_CASES, ids=lambda case: case.name)
def test_an_update_is_unitys(case):
    recorded = Recorded(case)
    networks, (sensors, batch), length = recorded.networks(), inputs_of(case), case.sequence_length
    groups = groups_of(case, networks.spec.actions)
    assert set(groups.present.sum(1).tolist()) == {1, 2, 3, 4}
    memories = torch.stack([batch["critic_memories"], -batch["critic_memories"]])
    values, baselines, after = networks.estimates(groups, memories, length)
    assert_close(values, recorded.arrays["output/values"], "values")
    assert_close(baselines, recorded.arrays["output/baselines"], "baselines")
    assert_close(after[0], recorded.arrays["output/critic_memories"], "memories")
    if length == 1:
        assert_close(networks.values(groups, memories[0]), values.detach().numpy(), "values alone")

    policy, _ = networks.actor(sensors, batch["masks"], batch["memories"], length)
    old = {name: torch.from_numpy(each) for name, each in recorded.under("old_").items()}
    shared = {"returns": batch["returns"], "epsilon": cases.EPSILON, "real": batch["real"]}
    baseline_loss = clipped_value_loss(baselines, old["baselines"], **shared)
    loss = ppo_loss(
        log_probs=policy.log_probs(batch["continuous"], batch["discrete"]),
        old_log_probs=old["log_probs"],
        advantages=batch["advantages"],
        values=values,
        entropy=policy.entropy(),
        beta=cases.BETA,
        **shared,
    )
    loss, expected = with_baseline(loss, baseline_loss), recorded.under("loss/")
    assert_close(baseline_loss, expected["baseline"], "baseline")
    assert_close(loss.value, expected["value"], "value")
    assert_close(loss.policy.abs(), expected["policy"], "policy")
    assert_close(loss.total, expected["total"], "total")
    loss.total.backward()
    recorded.assert_gradients(networks)
