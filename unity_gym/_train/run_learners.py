"""A run's learners: restored from its checkpoint, or made as their behaviors appear."""

import os
import zlib
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from unity_gym._connection.process import is_builtin
from unity_gym._envs.interface import AgentInfo, EnvInterface, is_before_package
from unity_gym._learning.algorithms.torch_learner import TorchLearner
from unity_gym._learning.loop import TrainingLoop
from unity_gym._learning.networks import NetworkSpec
from unity_gym._learning.networks.growth import scene_changes
from unity_gym._learning.self_play import SelfPlay
from unity_gym._reporting import Warnings, one_line
from unity_gym._specs import BehaviorSpec, observes_nothing
from unity_gym._train.checkpoints import changed_settings, converted
from unity_gym._train.chosen_settings import Scene, chosen_settings
from unity_gym._train.config.config_file import Config
from unity_gym._train.config.keys import BehaviorSettings
from unity_gym._train.config.unsupported_keys import Unsupported
from unity_gym._train.learners import (
    device_for,
    new_learner,
    read_demonstrations,
    signal_settings,
    spec_for,
)
from unity_gym._train.progress import BehaviorProgress
from unity_gym._train.run_plan import RunPlan
from unity_gym._train.starting_weights import started_learner, starting_entry
from unity_gym.errors import DemoError, SceneError
from unity_gym.onnx._export.actor_model import actor_bytes

_NEW_RUN = "To go on with the weights that fit, start a new run with --initialize-from."


class RunLearners:
    """Adds a learner to the loop for each behavior.

    Args:
        config: Gets the settings that are chosen.
        seed: Of this start of the run.

    Attributes:
        progress: Of each behavior that has a learner.
        seen: Those of them that have appeared in the scene.
    """

    def __init__(self, plan: RunPlan, config: Config, loop: TrainingLoop, seed: int) -> None:
        self._plan, self._config, self._loop, self._seed = plan, config, loop, seed
        self._env, self._support = EnvInterface(loop.env), plan.support
        self.progress: dict[str, BehaviorProgress] = {}
        self.seen: dict[str, AgentInfo] = {}
        self._warnings = Warnings()

    def restore(self, state: dict[str, Any]) -> None:
        """Make the learners of a checkpoint, whose behaviors need not have appeared."""
        for name, entry in state["behaviors"].items():
            settings = self._plan.config.settings_of(name) or self._plan.stored_settings(name)
            if "convert" in entry:
                behavior = self._env.agent_info(self._loop.await_behavior(name)).spaces.behavior
                entry = converted(entry, behavior, settings)
                if side := state["self_play"]["sides"].get(name):
                    side["snapshots"] = entry["snapshots"]
            self._add(name, self._restored(name, entry, settings), settings).load_state(entry)
        self._loop.load_state(state)

    def meet(self, name: str) -> None:
        """Take in a behavior that has appeared, or raise `ValueError` if it cannot be trained."""
        info = self._env.agent_info(name)
        behavior = info.spaces.behavior
        if observes_nothing(behavior):
            raise SceneError(
                f"{name!r} has no sensor that sends any values, so it cannot learn. Add a sensor "
                "in Unity, or choose other agents with --behavior."
            )
        if name in self.progress:
            learner = self.progress[name].learner
            if changes := scene_changes(learner.setup.spec, behavior):
                raise _changed_game(name, f": {'; '.join(changes)}")
        else:
            learner, settings = self._first_learner(name, behavior)
        # What cannot be exported must be known before it is trained.
        actor_bytes(learner.actor, behavior, info.package_version)
        try:
            read_demonstrations(learner, behavior)
        except DemoError as error:  # a mistake in the config, and no failure of the game
            raise ValueError(str(error)) from None
        if is_before_package(info.package_version, 2):
            version = one_line(info.package_version) or "from before 1.0"
            self._support.note(
                f"The game has ML-Agents {version}, which cannot load the models that this run "
                "writes. To use them in Unity, upgrade the package to 2.0 or later."
            )
        if name not in self.progress:
            self._add(name, learner, settings)
        self.seen[name] = info

    def _restored(
        self, name: str, entry: dict[str, Any], settings: BehaviorSettings
    ) -> TorchLearner:
        if changes := changed_settings(entry, settings):
            raise ValueError(
                f"{name!r} cannot be resumed with other networks: the config changes "
                f"{', and '.join(changes)}. Use the same settings as before. {_NEW_RUN}"
            )
        signals = {}
        for signal, own in signal_settings(settings).items():
            if signal in entry["signals"] and entry["signal_settings"].get(signal) == own:
                signals[signal] = entry["signals"][signal]
            else:
                self._support.note(f"The {signal} signal of {name!r} starts with a new network.")
        specs = {signal: NetworkSpec.from_dict(own["spec"]) for signal, own in signals.items()}
        learner = self._new_learner(name, settings, NetworkSpec.from_dict(entry["spec"]), specs)
        new = learner.load_weights(entry)
        if any(each.startswith("actor.") for each in new):
            raise _changed_game(name, "")
        if any(each.startswith("critic") for each in new):
            self._support.note(f"{name!r} keeps its actor, and its critic is new.")
        learner.load_state(entry | {"signals": signals})
        return learner

    def _first_learner(
        self, name: str, behavior: BehaviorSpec
    ) -> tuple[TorchLearner, BehaviorSettings]:
        initial, settings = self._plan.initial, self._settings_of(name, behavior, {})
        own, entry = initial.get(name) or initial.get(behavior.name), None
        if path := own or initial.get(None):
            is_only_taker = bool(own) or len(self._loop.env.action_spaces) == 1
            entry = starting_entry(path, name, behavior, is_only_taker, self._support.note)
        if not entry:
            return self._new_learner(name, settings, spec_for(settings, behavior)), settings
        entry = converted(entry, behavior, settings)
        settings = self._settings_of(name, behavior, entry["settings"])
        make = partial(self._new_learner, name, settings)
        learner, sentences = started_learner(entry, behavior, settings, make)
        self._support.note(" ".join([f"{name!r} starts from {str(path)!r}.", *sentences]))
        return learner, settings

    def _new_learner(
        self,
        name: str,
        settings: BehaviorSettings,
        spec: NetworkSpec,
        signal_specs: Mapping[str, NetworkSpec] | None = None,
    ) -> TorchLearner:
        device = device_for(self._config.torch_settings.device, settings, spec, self._support)
        return new_learner(settings, spec, self._seed_of(name), device, signal_specs or {})

    def _add(
        self, name: str, learner: TorchLearner, settings: BehaviorSettings
    ) -> BehaviorProgress:
        steps, size = settings.max_steps - learner.steps, settings.hyperparameters.buffer_size
        if settings.trainer_type != "sac" and 0 < steps < size:
            self._support.note(
                f"{name!r} will learn nothing: its {steps:,} steps do not fill one buffer_size of "
                f"{size:,}. Give it more --steps."
            )
        self_play = SelfPlay(**settings.self_play.known_keys()) if settings.self_play else None
        self._loop.add(name, learner, self_play, self._seed_of(name))
        self._config.behaviors[name] = settings
        self.progress[name] = BehaviorProgress(learner, settings, self._warnings)
        return self.progress[name]

    def _settings_of(
        self, name: str, behavior: BehaviorSpec, made_of: Mapping[str, Any]
    ) -> BehaviorSettings:
        """With no config, the networks are `made_of` what those to start from were."""
        config, flags = self._plan.config, self._plan.flags
        if settings := config.settings_of(name):
            return settings
        if flags.config is not None and config.behaviors:
            reason = (
                "The scene has this behavior, and the file has settings only for "
                f"{list(config.behaviors)}. Write the name exactly as the scene has it."
            )
            instead = "It gets the settings that are chosen without a file."
            self._support.refuse([Unsupported(f"behaviors.{name}", reason, instead)])
        players = 0 if flags.ray else config.env_settings.num_envs
        cores = 0 if is_builtin(config.env_settings.env_path) else (os.cpu_count() or 1) - players
        scene = Scene(
            name, behavior, self._env.agent_count(name), self._env.has_groups(name), cores
        )
        return chosen_settings(scene, flags, made_of)

    def _seed_of(self, name: str) -> int:
        entropy = [self._seed, zlib.crc32(name.encode(errors="replace"))]
        return int(np.random.SeedSequence(entropy).generate_state(1)[0])


def _changed_game(name: str, how: str) -> ValueError:
    return ValueError(
        f"{name!r} cannot be resumed, because its sensors or actions have changed{how}. Use the "
        f"same game and the same --sensor flags as before. {_NEW_RUN}"
    )
