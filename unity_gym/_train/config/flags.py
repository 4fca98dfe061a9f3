"""The command line's part of a run's settings. Flags win over the file."""

import dataclasses
import os
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any, cast

from unity_gym._files import expanded_path
from unity_gym._options import EDITOR, PlayerKeywords, PlayerOptions
from unity_gym._train.config.config_file import Config
from unity_gym._train.config.keys import EngineSettings, EnvSettings
from unity_gym._train.config.parameter_keys import ParameterSettings, as_curriculum
from unity_gym.side_channels import EngineConfig, EngineConfigurationChannel, SideChannel

_NO_LIMIT = 10**9
_MOST_PLAYERS_PER_CORE = 32


@dataclasses.dataclass(frozen=True)
class Flags:
    """What was typed, or passed to `train`.

    Attributes:
        build: None leaves it to the config's `env_path`. `EDITOR` is the Editor.
        player_options: Keywords of an env.
        overrides: Values for the config, by dotted key.
        ray: The address of the cluster that runs the players, if one does.
    """

    build: str | None
    player_options: Mapping[str, Any]
    config: Path | Mapping[str, Any] | None = None
    overrides: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    run_id: str | None = None
    results_dir: str | None = None
    steps: int | None = None
    num_processes: int | None = None
    min_players: int | None = None
    ray: str | None = None
    cpus_per_player: float = 1
    initialize_from: str | None = None
    resume: bool = False
    force: bool = False
    ignore_unsupported: bool = False


def run_path(config: Config, flags: Flags) -> Path:
    """Return the run's folder. By default it has the name of the build, or else Unity's default."""
    build = Path(os.path.abspath((flags.build or "ppo").removeprefix("builtin:"))).stem  # noqa: PTH100
    name = flags.run_id or config.checkpoint_settings.run_id or build
    if ".." in Path(name).parts or not Path(name).name:
        raise ValueError(f"{name!r} cannot name a run. Choose another --run-id.")
    return results_path(config, flags) / name


def results_path(config: Config, flags: Flags) -> Path:
    """Return the folder of all runs."""
    return expanded_path(flags.results_dir or config.checkpoint_settings.results_dir)


def with_flags(config: Config, flags: Flags) -> Config:
    """Return the settings as they will be used, and stored."""
    config, path = config.model_copy(deep=True), run_path(config, flags)
    env, engine, options = config.env_settings, config.engine_settings, flags.player_options
    env.env_path = None if flags.build == EDITOR else flags.build or env.env_path
    given = PlayerOptions(cast(PlayerKeywords, options), None)  # plain values, which YAML can hold
    env.env_args = given.args if "args" in options else env.env_args
    env.num_envs = flags.num_processes or (env.num_envs if env.env_path else 1)
    if not flags.ray and env.num_envs > (most := _MOST_PLAYERS_PER_CORE * (os.cpu_count() or 1)):
        raise ValueError(
            f"num_envs would start {env.num_envs:,} players, and this machine takes {most:,} at "
            f"most ({_MOST_PLAYERS_PER_CORE} for each core). For more agents, raise num_areas."
        )
    env.num_areas = given.num_areas if "num_areas" in options else env.num_areas
    env.seed = env.seed if given.seed is None else given.seed
    engine.time_scale = given.time_scale or engine.time_scale
    engine.no_graphics = given.graphics is False if "graphics" in options else engine.no_graphics
    checkpoints = config.checkpoint_settings
    checkpoints.run_id, checkpoints.results_dir = path.name, str(path.parent)
    checkpoints.initialize_from = flags.initialize_from or checkpoints.initialize_from
    checkpoints.force = checkpoints.resume = False
    checkpoints.load_model = checkpoints.train_model = False
    for name, value in given.parameters.items():
        if not isinstance(value, float):
            raise ValueError(
                f"The parameter {name!r} is no number. Write a sampler in the config, under "
                "environment_parameters, so that the run stores it."
            )
        config.environment_parameters[name] = ParameterSettings(**as_curriculum(name, value))
    for settings in config.behavior_sections().values():
        settings.max_steps = settings.max_steps if flags.steps is None else flags.steps
    return config


def env_keywords(config: Config, flags: Flags) -> dict[str, Any]:
    """Return the options of the run's env, from settings that have the flags in them."""
    env, engine = config.env_settings, config.engine_settings
    restarts = _NO_LIMIT if env.max_lifetime_restarts == -1 else env.max_lifetime_restarts
    has_own_timeout = env.timeout_wait != EnvSettings().timeout_wait
    # Only what is not the default, since the oldest builds and the Editor refuse some options.
    keywords: dict[str, Any] = {
        "args": env.env_path and env.env_args,
        "num_areas": env.num_areas > 1 and env.num_areas,
        "timeout": env.env_path and has_own_timeout and env.timeout_wait,
        "max_restarts": (env.env_path or env.num_envs > 1) and restarts,
        "time_scale": engine.time_scale != EngineSettings().time_scale and engine.time_scale,
        "min_players": flags.min_players,
    }
    keywords = {name: value for name, value in keywords.items() if value}
    if engine.no_graphics and env.env_path:
        keywords["graphics"] = False
    keywords |= flags.player_options
    if (wanted := _engine_config(engine)) != _engine_config(EngineSettings()):
        keywords["side_channels"] = partial(_channels, wanted, keywords.get("side_channels", ()))
    return keywords


def _engine_config(engine: EngineSettings) -> EngineConfig:
    given = EngineConfig(*(getattr(engine, name) for name in EngineConfig._fields))
    return given._replace(time_scale=None)


def _channels(config: EngineConfig, given: Any, player: int) -> list[SideChannel]:
    """Return the engine's channel, after those of the `side_channels` option."""
    channel = EngineConfigurationChannel()
    channel.set_configuration(config)
    given = [given] if isinstance(given, SideChannel) else given
    return [*(given(player) if callable(given) else given), channel]
