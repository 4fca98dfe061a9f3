"""MAPPO in TorchRL: eight agents share one policy on `builtin:balance`.

An agent whose ball drops waits until all episodes have ended. The critic sees an agent's own
observation and the global state. It needs the torchrl extra.

python examples/torchrl_mappo.py
"""

import torch
from tensordict import TensorDict
from tensordict.nn import NormalParamExtractor, TensorDictModule
from torchrl.collectors import Collector
from torchrl.modules import MLP, ProbabilisticActor, TanhNormal
from torchrl.objectives.multiagent import MAPPOLoss

import unity_gym
from unity_gym.torchrl import wrap

SEED, AGENTS, GROUP = 0, 8, "Balance"
torch.manual_seed(SEED)

network = torch.nn.Sequential(MLP(6, 4, num_cells=[64]), NormalParamExtractor())
parameters = [(GROUP, "loc"), (GROUP, "scale")]
actor = ProbabilisticActor(
    TensorDictModule(network, [(GROUP, "observation")], parameters),
    in_keys=parameters,
    out_keys=[(GROUP, "action")],
    distribution_class=TanhNormal,
    return_log_prob=True,
)
critic = TensorDictModule(
    MLP(6 + 6 * AGENTS, 1, num_cells=[64]),
    in_keys=[(GROUP, "observation"), (GROUP, "state")],
    out_keys=[(GROUP, "value")],
)
loss = MAPPOLoss(actor, critic, entropy_bonus=False, normalize_advantage_exclude_dims=())
keys = ["action", "reward", "done", "terminated", "value", "advantage", "value_target"]
loss.set_keys(**{key: (GROUP, key) for key in keys})
loss.make_value_estimator(gamma=0.95, lmbda=0.9)
optimizer = torch.optim.Adam(loss.parameters(), lr=0.003)

with unity_gym.UnityParallelEnv(
    "builtin:balance", num_areas=AGENTS, expected_agents=AGENTS, seed=SEED
) as scene:
    env = wrap(scene, return_state=True)
    for batch in Collector(
        env, actor, frames_per_batch=200, total_frames=3000, auto_register_policy_transforms=False
    ):
        for step in (batch, batch["next"]):
            step[GROUP, "state"] = step["state"][:, None].expand(-1, AGENTS, -1)
        with torch.no_grad():
            loss.value_estimator(batch)
        alive = batch[GROUP][batch[GROUP, "mask"]]
        print(f"mean reward for a step: {batch['next', GROUP, 'reward'].mean():.3f}")
        for _ in range(8):
            for part in alive[torch.randperm(len(alive))].chunk(4):
                losses = loss(TensorDict({GROUP: part}, len(part)))
                optimizer.zero_grad()
                (losses["loss_objective"] + losses["loss_critic"]).backward()
                optimizer.step()
