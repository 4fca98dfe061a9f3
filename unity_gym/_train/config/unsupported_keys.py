"""What becomes of each key that is not simply obeyed: it gets a note, or is refused."""

from collections.abc import Callable, Collection, Iterator
from typing import Any, NamedTuple

from unity_gym._reporting import did_you_mean
from unity_gym._train.config.config_file import Config
from unity_gym._train.config.keys import EnvSettings, Network
from unity_gym._train.config.section import Section

_OLD_MEMORY_KEYS = ("use_recurrent", "sequence_length", "memory_size")


class Unsupported(NamedTuple):
    """A setting that is refused, and what `--ignore-unsupported` does in its place."""

    key: str
    reason: str
    instead: str


class Support:
    """Says each thing once, and refuses what is unsupported unless that is to be ignored."""

    def __init__(self, say: Callable[[str], None], ignores_unsupported: bool) -> None:
        self._say = say
        self._ignores_unsupported = ignores_unsupported
        self.notes: list[str] = []

    def note(self, text: str) -> None:
        """Report something that is not obeyed, or that may surprise."""
        if text not in self.notes:
            self.notes.append(text)
            self._say(f"Note: {text}")

    def refuse(self, settings: Collection[Unsupported]) -> None:
        """Raise `ValueError` that names them all, or report what is done instead."""
        if settings and not self._ignores_unsupported:
            lines = "".join(f"\n  {key}: {reason}" for key, reason, _ in settings)
            raise ValueError(
                f"The config has settings that unity-gym does not support:{lines}\nChange them, or "
                "pass --ignore-unsupported to train with the most similar supported settings."
            )
        for key, reason, instead in settings:
            self.note(f"{key}: {reason} {instead}")

    def check(self, config: Config, repeated_keys: Collection[str]) -> None:
        """Go through all that can be known without a player."""
        unknown = list(_unknown_keys(config, ""))
        refused = [key for section, key in unknown if not section.skips_unknown_keys]
        for place, own in config.behavior_sections().items():
            if own.has_nothing_to_learn_from and own.max_steps:
                key = f"{place}.reward_signals.extrinsic"
                reason = "Without it there is no reward to learn from."
                refused.append(Unsupported(key, reason, "It gets a strength of 1."))
        self.refuse(refused)
        for key in repeated_keys:
            self.note(f"The key {key!r} is repeated. Its last value counts, as in mlagents-learn.")
        for section, (key, reason, _) in unknown:
            if section.skips_unknown_keys:
                self.note(f"{key}: {reason} It is skipped, as in mlagents-learn.")
        for text in _not_obeyed_in(config):
            self.note(text)

    def check_for_editor(self, config: Config) -> None:
        """Report the settings that only a build can obey."""
        env = config.env_settings
        given = {
            "num_envs": env.num_envs > 1,
            "env_args": env.env_args,
            "timeout_wait": env.timeout_wait != EnvSettings().timeout_wait,
            "no_graphics": config.engine_settings.no_graphics,
        }
        if keys := [key for key, value in given.items() if value]:
            self.note(f"{', '.join(keys)}: not used with the Editor, which you start yourself.")


def _unknown_keys(value: Any, place: str) -> Iterator[tuple[Section, Unsupported]]:
    if isinstance(value, Section):
        known = value.known_keys()
        for key in value.model_extra or ():
            hint = did_you_mean(key, known) or f" The keys here are {', '.join(known)}."
            if isinstance(value, Network) and key in _OLD_MEMORY_KEYS:
                hint = " For an LSTM, add a `memory:` section."
            yield value, Unsupported(place + key, f"There is no such key.{hint}", "It is left out.")
        value = known
    if isinstance(value, dict | list):
        for name, part in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _unknown_keys(part, f"{place}{name}.")


def _not_obeyed_in(config: Config) -> Iterator[str]:
    checkpoints, env, usual = config.checkpoint_settings, config.env_settings, EnvSettings()
    for key, flag in {"force": "--force", "resume": "--resume", "load_model": "--resume"}.items():
        if getattr(checkpoints, key):
            yield f"The file's `{key}: true` is not obeyed. Only {flag} on the command line is."
    if env.base_port != usual.base_port:
        yield "base_port is not used: each player gets a free port. --port chooses one."
    for key in ("restarts_rate_limit_n", "restarts_rate_limit_period_s"):
        if getattr(env, key) != getattr(usual, key):
            yield f"{key} is not used. Only max_lifetime_restarts limits the restarts."
    if config.engine_settings.no_graphics_monitor:
        yield "no_graphics_monitor is not used. All players have graphics if there are cameras."
    if config.debug:
        yield "debug is not used: errors name their cause, and run_logs has the players' logs."
    if checkpoints.train_model:
        yield "train_model is not needed: the command trains unless you pass --inference."
    for own in config.behavior_sections().values():
        if own.trainer_type == "poca" and getattr(own.hyperparameters, "shared_critic", False):
            yield "shared_critic is not used: the critic of poca sees the whole group."
    for name, parameter in config.environment_parameters.items():
        if parameter.curriculum[-1].completion_criteria:
            yield f"The last lesson of {name!r} never ends: its completion_criteria are not used."
