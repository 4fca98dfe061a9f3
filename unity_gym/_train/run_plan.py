"""All that is decided about a run before a player starts."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from unity_gym._files import expanded_path
from unity_gym._train.config.config_file import Config, read_config
from unity_gym._train.config.demo_paths import resolve_demo_paths
from unity_gym._train.config.flags import Flags, results_path, run_path, with_flags
from unity_gym._train.config.keys import BehaviorSettings
from unity_gym._train.config.unsupported_keys import Support
from unity_gym._train.run_folder import RunFolder, initial_checkpoint


@dataclass(frozen=True)
class RunPlan:
    """A run that can start.

    Attributes:
        config: With the flags in it.
        resumes: Whether it goes on from the folder's checkpoint.
        initial: The checkpoint that a behavior starts from. The key None is for all others.
    """

    flags: Flags
    config: Config
    folder: RunFolder
    support: Support
    resumes: bool
    initial: dict[str | None, Path]

    @property
    def has_models(self) -> bool:
        """Whether the folder holds a run that has had steps."""
        return self.folder.checkpoint.exists() or any(
            own["steps"] for own in self.folder.behaviors.values()
        )

    def stored_settings(self, behavior: str) -> BehaviorSettings:
        """Return the settings that a resumed behavior had, for a config that leaves it out."""
        settings = with_flags(read_config(self.folder.config)[0], self.flags).settings_of(behavior)
        if not settings:
            raise ValueError(
                f"The run has a model of {behavior!r}. Give it settings in the config."
            )
        return settings

    @property
    def is_complete(self) -> bool:
        """Whether the run that is resumed has had all its steps."""
        if not self.resumes:
            return False
        for name, status in self.folder.behaviors.items():
            settings = self.config.settings_of(name)
            if not settings or status["steps"] < settings.max_steps:
                return False
        return True


def plan_run(flags: Flags, say: Callable[[str], None]) -> RunPlan:
    """Check the flags, the file and the folder. Raise `ValueError`, with nothing written."""
    if flags.resume and (flags.force or flags.initialize_from):
        other = "--force" if flags.force else "--initialize-from"
        raise ValueError(f"--resume continues a run, and {other} starts a new one. Pass only one.")
    support, config = Support(say, flags.ignore_unsupported), Config()
    if flags.config:
        config, repeated_keys = read_config(expanded_path(flags.config))
        support.check(config, repeated_keys)
    folder = RunFolder(run_path(config, flags))
    exists, place = folder.checkpoint.exists(), repr(str(folder.path))
    if flags.resume and not folder.path.exists():
        raise ValueError(
            f"There is no run to resume in {place}. Check --run-id, or leave --resume out."
        )
    if not (exists or flags.force) and any(own["steps"] for own in folder.behaviors.values()):
        raise ValueError(
            f"{place} has the models of a run, which cannot be resumed without its "
            f"{folder.checkpoint.name}. Pass another --run-id, or --force to replace it. "
            "--initialize-from takes one of its other .ckpt files."
        )
    if exists and not (flags.resume or flags.force):
        raise ValueError(
            f"{place} has a run already. Pass --resume to continue it, --force to replace it, or "
            "another --run-id."
        )
    if flags.resume and not exists:
        support.note(f"{place} has no checkpoint yet, so the run starts from its beginning.")
    resumes = flags.resume and exists
    if resumes and not flags.config:
        stored, _ = read_config(folder.config)
        stored.checkpoint_settings = config.checkpoint_settings  # the folder may have been moved
        config = stored
    if not flags.build:
        support.check_for_editor(config)
    results, config = results_path(config, flags), with_flags(config, flags)
    resolve_demo_paths(config)
    initial = {} if resumes else _initial(config, results)
    return RunPlan(flags, config, folder, support, resumes, initial)


def _initial(config: Config, results: Path) -> dict[str | None, Path]:
    defaults = config.default_settings
    places: dict[str | None, str | None] = {n: own.init_path for n, own in config.behaviors.items()}
    places[None] = config.checkpoint_settings.initialize_from or (
        defaults.init_path if defaults else None
    )
    return {name: initial_checkpoint(place, results) for name, place in places.items() if place}
