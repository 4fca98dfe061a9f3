"""All that is decided about a run before a player starts."""

import shlex
from dataclasses import dataclass, replace
from numbers import Integral
from pathlib import Path

from unity_gym._checks import listed
from unity_gym._files import expanded_path
from unity_gym._options import EDITOR
from unity_gym._results.run_folder import CONFIG_FILE, RunFolder, is_unitys_run
from unity_gym._train.config.config_file import Config, config_of_overrides, read_config
from unity_gym._train.config.demo_paths import resolve_demo_paths
from unity_gym._train.config.flags import Flags, results_path, run_path, with_flags
from unity_gym._train.config.keys import BehaviorSettings
from unity_gym._train.config.parameter_keys import ParameterSettings
from unity_gym._train.config.unsupported_keys import Support

_CONTINUED = "-unity-gym"  # ends the name of the run that goes on from one of Unity's trainer


@dataclass(frozen=True)
class RunPlan:
    """A run that can start.

    Attributes:
        config: With the flags in it.
        resumed: The checkpoint that it goes on from, or the folder of Unity's trainer.
        initial: The checkpoint that a behavior starts from. The key None is for all others.
        paused: The curricula that a flag replaces in this start. They stay in the stored config.
    """

    flags: Flags
    config: Config
    folder: RunFolder
    support: Support
    resumed: Path | None
    initial: dict[str | None, Path]
    paused: dict[str, ParameterSettings]

    def stored_settings(self, behavior: str) -> BehaviorSettings:
        """Return the settings that a resumed behavior had, for a config that leaves it out."""
        assert self.resumed is not None
        stored = _stored_config(self.resumed, self.flags)
        settings = with_flags(stored, self.flags).settings_of(behavior)
        if not settings:
            raise ValueError(
                f"The run has a model of {behavior!r}. Give it settings in the config."
            )
        return settings

    @property
    def stored_options(self) -> dict[str, list[str | int]]:
        """The env's options that the config has no key for, as JSON can hold them."""
        given = self.flags.player_options
        return {
            name: [each if isinstance(each, str) else int(each) for each in items]
            for name in ("behavior", "sensors")
            if (items := listed(name, given.get(name), str | Integral))
        }

    @property
    def is_complete(self) -> bool:
        """Whether the run that is resumed has had all its steps."""
        if self.resumed != self.folder.checkpoint:
            return False
        for name, status in self.folder.behaviors.items():
            settings = self.config.settings_of(name)
            if not settings or status["steps"] < settings.max_steps:
                return False
        return True


def given_config(flags: Flags, support: Support) -> Config:
    """Return the config with its overrides, and report what in it is not obeyed."""
    source = expanded_path(flags.config) if isinstance(flags.config, Path) else flags.config
    config, repeated_keys = read_config(source or {}, flags.overrides)
    support.check(config, repeated_keys)
    if not config.behavior_sections():
        asked = config_of_overrides(flags.overrides)
        if not flags.resume:  # a run's own settings decide which keys there are
            support.check(asked, [])
    return config


def plan_run(flags: Flags, config: Config, support: Support) -> RunPlan:
    """Check the flags, the config and the folder. Raise `ValueError`, with nothing written."""
    if flags.resume and (flags.force or flags.initialize_from):
        other = "--force" if flags.force else "--initialize-from"
        raise ValueError(f"--resume continues a run, and {other} starts a new one. Pass only one.")
    if config.checkpoint_settings.inference:
        raise ValueError("The config has `inference: true`, so nothing trains. Set it to false.")
    path, resumed = run_path(config, flags), None
    if flags.resume and is_unitys_run(path):
        resumed, path = path, path.with_name(path.name + _CONTINUED)
        flags = replace(flags, run_id=path.name, results_dir=str(path.parent))
        support.note(f"{str(resumed)!r} is from mlagents-learn. The run goes on in {str(path)!r}.")
    folder = RunFolder(path)
    if flags.resume and folder.checkpoint.exists():
        resumed = folder.checkpoint
    if not resumed:
        _check_new_run(folder, flags, support)
    elif flags.config is None:
        stored = _stored_config(resumed, flags)
        stored.checkpoint_settings = config.checkpoint_settings  # the folder may have been moved
        config = stored
        if flags.overrides:
            support.check(config, [])
    if resumed:
        flags = replace(flags, player_options={**folder.options, **flags.player_options})
    if flags.build == EDITOR or not (flags.build or config.env_settings.env_path):
        support.check_for_editor(config)
    given = flags.player_options.get("parameters", {}) if resumed else {}
    paused = {
        n: x for n, x in config.environment_parameters.items() if n in given and x.curriculum[1:]
    }
    for name in paused:
        support.note(f"{name!r} is {given[name]} only for now. Its curriculum keeps its lesson.")
    results, config = results_path(config, flags), with_flags(config, flags)
    resolve_demo_paths(config)
    initial = {} if resumed else _initial(config, results)
    return RunPlan(flags, config, folder, support, resumed, initial, paused)


def _check_new_run(folder: RunFolder, flags: Flags, support: Support) -> None:
    exists, place = folder.checkpoint.exists(), repr(str(folder.path))
    if flags.resume and not folder.path.exists():
        raise ValueError(
            f"There is no run to resume in {place}. Check --run-id, or leave --resume out."
        )
    if folder.has_models and not (exists or flags.force):
        raise ValueError(
            f"{place} has the models of a run, which cannot be resumed without its "
            f"{folder.checkpoint.name}. Pass another --run-id, or --force to replace it. "
            "--initialize-from takes one of its other .ckpt files."
        )
    if exists and not flags.force:
        raise ValueError(
            f"{place} has a run already. Pass --resume to continue it, --force to replace it, or "
            "another --run-id."
        )
    if flags.resume:
        support.note(f"{place} has no checkpoint yet, so the run starts from its beginning.")


def _stored_config(resumed: Path, flags: Flags) -> Config:
    path = (resumed if resumed.is_dir() else resumed.parent) / CONFIG_FILE
    if not path.exists():
        raise ValueError(f"{str(path)!r} is missing. Name the config that the run was made with.")
    return read_config(path, flags.overrides)[0]


def _initial(config: Config, results: Path) -> dict[str | None, Path]:
    defaults, run = config.default_settings, config.checkpoint_settings.initialize_from
    places: dict[str | None, str | None] = {None: run or (defaults.init_path if defaults else None)}
    for name, own in config.behaviors.items():
        # As in Unity's trainer, a bare file name is one of the behavior's files in that run.
        file = Path(own.init_path or "")
        is_bare = file.suffix in (".pt", ".ckpt") and not file.parent.name
        places[name] = str(Path(run, name, file)) if run and is_bare else own.init_path
    build = config.env_settings.env_path or EDITOR
    return {name: _checkpoint_at(x, results, build) for name, x in places.items() if x}


def _checkpoint_at(place: str, results: Path, build: str) -> Path:
    given = expanded_path(place)
    if given.suffix in (".onnx", ".nn"):
        record = ["run", build, "--policy", place, "--episodes", "100", "--record", "clone.demo"]
        clone = ["train", build, "--set", "behavioral_cloning.demo_path=clone.demo"]
        raise ValueError(
            f"Training cannot start from {place!r}, which has no weights to train. Name the run's "
            "folder, or one of its .pt or .ckpt files. If an .onnx file is all you have, record "
            f"it, and learn from the recording:\n  unity-gym {shlex.join(record)}\n"
            f"  unity-gym {shlex.join(clone)}"
        )
    path = results / given if (results / given).exists() else given
    if path.is_dir() and not is_unitys_run(path):
        path = RunFolder(path).checkpoint
    if not path.exists():
        raise ValueError(
            f"There is no checkpoint to start from at {place!r}, or in {str(results)!r}."
        )
    return path
