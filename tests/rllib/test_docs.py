"""The config on the Ray page works."""

import re
from pathlib import Path

import pytest


@pytest.mark.usefixtures("cluster")
def test_the_pages_config_samples_for_both_teams_from_copies_that_differ():
    page = (Path(__file__).parents[2] / "docs" / "guides" / "ray.md").read_text(encoding="utf-8")
    program = re.search(r"```text\n(.*)config.build_algo\(\).train\(\)\n```", page, re.DOTALL)[1]
    names = {}
    exec(program, names)
    names["env_config"]["seed"] = 0
    config = names["config"].environment(env_config=names["env_config"])
    algorithm = config.env_runners(num_env_runners=0, num_envs_per_env_runner=2).build_algo()
    try:
        episodes = algorithm.env_runner.sample(num_timesteps=20)
        seeds = {env.unwrapped._pool.options.player.seed for env in algorithm.env_runner.env.envs}
    finally:
        algorithm.stop()
    modules = {own.module_id for episode in episodes for own in episode.agent_episodes.values()}
    assert modules == {"Teams_team0", "Teams_team1"}
    assert len(seeds) == 2
