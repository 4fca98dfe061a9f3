"""What becomes of each key that is not simply obeyed: it is approximated, or refused."""

from collections.abc import Callable, Collection, Iterator
from typing import Any, NamedTuple

from unity_gym._reporting import did_you_mean
from unity_gym._train.config.config_file import Config
from unity_gym._train.config.keys import BehaviorSettings, EnvSettings, Network, Section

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
        """Report something that is approximated, or not obeyed."""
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
        behaviors, refused = config.behavior_sections(), list(_unknown_keys(config, ""))
        for place, own in behaviors.items():
            refused += [each._replace(key=f"{place}.{each.key}") for each in _refused_in(own)]
        if config.checkpoint_settings.inference:
            reason = "To play a model, use `unity-gym run --policy FILE`."
            refused.append(Unsupported("checkpoint_settings.inference", reason, "This run trains."))
        self.refuse(refused)
        for key in repeated_keys:
            self.note(f"The key {key!r} is repeated. Its last value counts, as in mlagents-learn.")
        for own in behaviors.values():
            for text in _approximated_in(own):
                self.note(text)
        for text in _not_obeyed_in(config):
            self.note(text)

    def check_for_editor(self, config: Config) -> None:
        """Report the settings that only a build can obey."""
        env = config.env_settings
        given = {
            "num_envs": env.num_envs > 1,
            "env_args": env.env_args,
            "timeout_wait": env.timeout_wait,
            "no_graphics": config.engine_settings.no_graphics,
        }
        if keys := [key for key, value in given.items() if value]:
            self.note(f"{', '.join(keys)}: not used with the Editor, which you start yourself.")


def _unknown_keys(value: Any, place: str) -> Iterator[Unsupported]:
    if isinstance(value, Section):
        known = value.known_keys()
        for key in value.model_extra or ():
            if not (isinstance(value, Network) and key in _OLD_MEMORY_KEYS):
                hint = did_you_mean(key, known) or f" The keys here are {', '.join(known)}."
                yield Unsupported(place + key, f"There is no such key.{hint}", "It is left out.")
        value = known
    if isinstance(value, dict | list):
        for name, part in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _unknown_keys(part, f"{place}{name}.")


def _refused_in(settings: BehaviorSettings) -> Iterator[Unsupported]:
    network = settings.network_settings
    if settings.has_nothing_to_learn_from:
        reason = "Without it there is no reward to learn from."
        yield Unsupported("reward_signals.extrinsic", reason, "It gets a strength of 1.")
    if network.memory and settings.trainer_type == "sac":
        yield Unsupported("network_settings.memory", "SAC has no memory.", "No LSTM is used.")
    if network.deterministic:
        reason = "Training needs random actions to explore."
        yield Unsupported("network_settings.deterministic", reason, "Actions are sampled.")


def _approximated_in(settings: BehaviorSettings) -> Iterator[str]:
    network = settings.network_settings
    if settings.time_horizon:
        yield (
            "time_horizon is not used. The rest of an episode is replaced by a value estimate only "
            "when the model is updated. You do not need to change anything."
        )
    yield from _approximated_signals(settings)
    if settings.trainer_type == "poca":
        yield (
            "poca is approximated by one PPO for all members, without a centralized critic. Each "
            "member earns its group's rewards, also after it has died."
        )
    if getattr(settings.hyperparameters, "shared_critic", False):
        yield "shared_critic is approximated: actor and critic share only the cameras' encoders."
    if network.vis_encode_type != "simple":
        yield f"vis_encode_type: {network.vis_encode_type} is approximated by the simple encoder."
    if network.memory and "sequence_length" in network.memory.model_fields_set:
        yield "sequence_length is not used. A sequence is an episode's part of a minibatch."
    if old := [key for key in _OLD_MEMORY_KEYS if key in (network.model_extra or ())]:
        yield (
            f"{', '.join(old)}: directly under network_settings, this has no effect, as in "
            "mlagents-learn. For an LSTM, add a `memory:` section."
        )


def _approximated_signals(settings: BehaviorSettings) -> Iterator[str]:
    signals = settings.reward_signals
    if signals.learned:
        yield (
            "reward_signals are approximated: their sum has one value head, with the gamma "
            f"{signals.gamma:g}, where mlagents-learn has a head and a gamma for each."
        )
    for name, signal in signals.learned.items():
        if (own := signal.network_settings) and (
            own.normalize != settings.network_settings.normalize
            or own.vis_encode_type != "simple"
            or own.memory
        ):
            yield (
                f"{name}.network_settings is approximated: only hidden_units and num_layers count. "
                "A signal sees observations as the policy does, normalized or not."
            )
        if getattr(signal, "use_vail", False):
            yield "use_vail is approximated by plain GAIL, with a gradient penalty."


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
        yield "debug is not used."
    for name, parameter in config.environment_parameters.items():
        if parameter.curriculum[-1].completion_criteria:
            yield f"The last lesson of {name!r} never ends: its completion_criteria are not used."
