"""Multi-agent PPO on a Ray cluster: a player for each CPU of each node, a policy for each team.

python examples/rllib_cluster.py [BUILD] [ITERATIONS]

It joins the cluster that RAY_ADDRESS names or that runs here, and otherwise starts a local one.
BUILD must be at the same path on every node.
"""

import sys

import ray
from ray.rllib.algorithms.ppo import PPOConfig

from unity_gym.rllib import UnityMultiAgentEnv, policy_per_team


def ppo_config(env_config, runners):
    with UnityMultiAgentEnv(env_config) as env:
        policies = set(map(policy_per_team, env.possible_agents))
    return (
        PPOConfig()
        .environment(UnityMultiAgentEnv, env_config=env_config)
        .multi_agent(policies=policies, policy_mapping_fn=policy_per_team)
        # Each runner takes a CPU, so as many runners as CPUs put players on every node.
        .env_runners(num_env_runners=runners, rollout_fragment_length=64)
        .fault_tolerance(restart_failed_env_runners=True, restart_failed_sub_environments=True)
        # RLlib counts a step of the scene as one, however many agents act in it.
        .training(train_batch_size_per_learner=64 * max(runners, 2), minibatch_size=128)
        .training(lr=1e-3, num_epochs=5, lambda_=0.95, vf_loss_coeff=0.5)
        .rl_module(model_config={"fcnet_hiddens": [64, 64]})
    )


def main(build="builtin:balance", iterations=20):
    ray.init()
    env_config = {"build": build, "num_areas": 8, "max_cycles": 1000, "max_restarts": 10}
    algorithm = ppo_config(env_config, int(ray.cluster_resources()["CPU"])).build_algo()
    try:
        for _ in range(int(iterations)):
            sampled = algorithm.train().get("env_runners", {})
            returns = sampled.get("agent_episode_returns_mean", {}).values()
            print(
                f"{algorithm.env_runner_group.num_healthy_remote_workers()} players,",
                f"mean return {sum(returns) / len(returns):.2f}" if returns else "no episode yet",
            )
    finally:
        algorithm.stop()


if __name__ == "__main__":
    main(*sys.argv[1:])
