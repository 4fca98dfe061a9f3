"""`--inference`: a run's models play in the game, with its settings, and nothing is written."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from unity_gym._results.counted_episodes import EpisodeScore, Shares
from unity_gym._results.evaluation import NO_LIMIT, counted_ticks
from unity_gym._results.game import launched
from unity_gym._results.policies import Policies
from unity_gym._results.run_folder import CONFIG_FILE, RunFolder, is_unitys_run, unitys_status
from unity_gym._results.stopping import StopRequest
from unity_gym._train.config.config_file import Config, read_config
from unity_gym._train.config.flags import Flags, env_keywords, results_path, run_path, with_flags


class Played(NamedTuple):
    """The episodes that ended, and the signal or the failure that stopped the play."""

    episodes: list[EpisodeScore]
    signal: int
    failure: Exception | None


def play_models(flags: Flags, config: Config, say: Callable[[str], None]) -> Played:
    """Play until a signal comes, or for `flags.steps`."""
    given = flags.initialize_from or config.checkpoint_settings.initialize_from
    start = None if flags.resume else given
    path = results_path(config, flags) / start if start else run_path(config, flags)
    models, lessons, options = _stored(path)
    if not models:
        raise ValueError(f"{str(path)!r} has no model to play. Check --run-id, or train it first.")
    if flags.config is None and (path / CONFIG_FILE).exists():
        config, _ = read_config(path / CONFIG_FILE, flags.overrides)
    config = with_flags(config, flags)
    options |= env_keywords(config, flags) | {"max_restarts": 0}
    options["seed"] = seed = config.env_settings.seed if config.env_settings.seed >= 0 else None
    options["parameters"] = {
        name: own.curriculum[: lessons.get(name, 0) + 1][-1].value.as_parameter()
        for name, own in config.environment_parameters.items()
    }
    sections = config.behavior_sections().values()
    is_deterministic = flags.overrides.get("network_settings.deterministic") or any(
        own.network_settings.deterministic for own in sections
    )
    policies = Policies(models, sample=not is_deterministic, seed=seed)
    shares, stop = Shares(NO_LIMIT), StopRequest()
    say(f"Playing {', '.join(map(str, models.values()))}. Press Ctrl-C to stop.")
    with launched(config.env_settings.env_path, options) as game, stop.between_ticks():
        for _ in counted_ticks(game, policies, shares):
            if stop.signal or shares.steps >= (flags.steps or NO_LIMIT):
                break
    for key in [key for key, policy in policies.used.items() if not policy.file]:
        say(f"Note: The run has no model of {key!r}, so its agents acted at random.")
    return Played(shares.episodes(), stop.signal, game.failure)


def _stored(path: Path) -> tuple[dict[str, Path], dict[str, int], dict[str, Any]]:
    """Return a run's models, the numbers of its lessons, and its env's options."""
    if is_unitys_run(path):
        models = {model.stem: model for model in path.glob("*.onnx")}
        return models, unitys_status(path, "lesson_num"), {}
    folder = RunFolder.existing(path)
    models = {name: folder.model(name) for name in folder.behaviors if folder.model(name).exists()}
    return models, folder.outcome.get("lessons", {}), folder.options
