"""`unity_gym.train`, and the call that the command shares with it. torch loads late."""

import gc
import os
import re
import signal
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from unity_gym._checks import checked_integer, optional_integer
from unity_gym._options import EDITOR, Build
from unity_gym._reporting import printable
from unity_gym._results.history import Summary
from unity_gym._results.run import Run

if TYPE_CHECKING:
    from rich.console import Console

    from unity_gym._train.config.config_file import Config
    from unity_gym._train.config.flags import Flags
    from unity_gym._train.config.unsupported_keys import Support
    from unity_gym._train.outcome import Outcome
    from unity_gym._train.run_plan import RunPlan

_NEEDED = ("filelock", "onnx", "onnxruntime", "psutil", "pydantic", "tensorboard", "torch", "yaml")
_OWN_OPTIONS = ("min_players", "ray", "cpus_per_player", "ignore_unsupported")
_SWITCHES = re.compile(r"(?<= )--(resume|force|ignore-unsupported)\b|^--(resume)\b")
_FLAGS = re.compile(r"(?<= )--(run-id|initialize-from|steps)\b")


class _DefaultText(str):
    """A default that a config can replace, unlike an equal value that was passed."""


class _DefaultNumber(int):
    """The same for a number."""


_RESULTS, _ONE = _DefaultText("results"), _DefaultNumber(1)


def train(
    build: Build,
    config: str | os.PathLike[str] | Mapping[str, Any] | None = None,
    *,
    steps: int | None = None,
    run_id: str | None = None,
    results_dir: str | os.PathLike[str] = _RESULTS,
    num_processes: int = _ONE,
    seed: int | None = None,
    resume: bool = False,
    force: bool = False,
    initialize_from: str | os.PathLike[str] | None = None,
    callback: Callable[[Summary], object] | None = None,
    **options: Any,
) -> Run:
    """Train a model for each behavior, as `unity-gym train` does. It needs the `train` extra.

    An argument that you pass wins over the config. However the run ends, what it has learnt is
    saved first.

    Args:
        build: The path of a build, a built-in scene, or None for the Editor.
        config: The path of a config file of `mlagents-learn`, or a dict in the form of that file.
            Without one, the settings are chosen to suit the scene.
        steps: How many steps each behavior gets, over all its agents.
        run_id: The name of the run's folder. The default is the build's name.
        results_dir: The folder of all runs.
        num_processes: How many players run at once.
        seed: The same seed gives the same run. The default is a new one, which the run stores.
        resume: Go on from the run's last checkpoint.
        force: Replace a run of the same name.
        initialize_from: Start with the weights of this run or checkpoint.
        callback: It is called at each summary, with an object that has `behavior`, `steps`, and
            `values` by TensorBoard tag. If it returns False, the run saves and stops.
        **options: The options of an env, and `min_players`, `ray` (a cluster's
            address), `cpus_per_player` and `ignore_unsupported`, as for the command.

    Returns:
        The run's results.

    Raises:
        ValueError: A setting is wrong, the run's name is taken, or training cannot go on.
        UnityError: The game failed.
        KeyboardInterrupt: It was interrupted. `Run(folder)` then opens what was saved.
    """
    require_train_extra()
    from rich.console import Console

    from unity_gym._train.config.flags import Flags

    own = {name: options.pop(name) for name in _OWN_OPTIONS if name in options}
    players = None if num_processes is _ONE else checked_integer("num_processes", num_processes, 1)
    flags = Flags(
        EDITOR if build is None else os.fspath(build),
        options if optional_integer("seed", seed, 0) is None else options | {"seed": seed},
        config=config if config is None or isinstance(config, Mapping) else Path(config),
        run_id=run_id,
        results_dir=None if results_dir is _RESULTS else os.fspath(results_dir),
        steps=optional_integer("steps", steps, 1),
        num_processes=players,
        initialize_from=None if initialize_from is None else os.fspath(initialize_from),
        resume=resume,
        force=force,
        **own,
    )
    console = Console(stderr=True, highlight=False)
    try:
        plan, outcome = run_with(flags, *read_settings(flags, console), console, callback)
        if outcome.failure:
            raise outcome.failure
    except ValueError as error:
        if type(error) is ValueError and len(error.args) == 1:
            error.args = (_with_keywords(str(error)),)
        raise
    if outcome.signal:
        say(console, f"The run is saved. To open it: unity_gym.Run({str(plan.folder.path)!r})")
        if outcome.signal == signal.SIGINT:
            raise KeyboardInterrupt
        raise SystemExit(128 + outcome.signal)
    return Run(plan.folder.path)


def require_train_extra() -> None:
    """Raise `ModuleNotFoundError` with the way to install what is missing."""
    if missing := [name for name in _NEEDED if not find_spec(name)]:
        raise ModuleNotFoundError(
            f"Training needs the train extra, and {missing[0]} is missing. Install it: "
            'pip install "unity-gym[train]", or in a clone pip install -e ".[train]".'
        )


def read_settings(flags: "Flags", console: "Console") -> tuple["Config", "Support"]:
    """Return the config that the flags name, and what keeps the run's notes."""
    from unity_gym._train.config.unsupported_keys import Support
    from unity_gym._train.run_plan import given_config

    support = Support(lambda line: say(console, line), flags.ignore_unsupported)
    return given_config(flags, support), support


def run_with(
    flags: "Flags",
    config: "Config",
    support: "Support",
    console: "Console",
    callback: Callable[[Summary], object] | None = None,
) -> tuple["RunPlan", "Outcome"]:
    """Plan a run, and train it. An error before its first step is raised."""
    from unity_gym._train.run_plan import plan_run

    if flags.ray and not find_spec("ray"):
        raise ModuleNotFoundError(
            'A cluster needs Ray. Install it on each machine: pip install "unity-gym[cluster]".'
        )
    plan = plan_run(flags, config, support)
    with _without_garbage_collection():  # torch takes seconds to load, so only after the checks
        from unity_gym._learning.progress_bars import progress_bars
        from unity_gym._train.outcome import finished_outcome
        from unity_gym._train.training import run_training
    if plan.is_complete:
        return plan, finished_outcome(plan.folder)
    # A terminal or a notebook has the progress bars. A log file gets a line at each summary.
    has_bars = console.is_terminal or (console.is_jupyter and find_spec("ipywidgets"))
    with progress_bars(console) if has_bars else nullcontext() as bars:
        return plan, run_training(plan, lambda line: say(console, line), bars, callback)


def say(console: "Console", line: str) -> None:
    """Print a line, in which a game's text is neither markup nor escape codes."""
    console.print(printable(line), markup=False, emoji=False, soft_wrap=True)


def _with_keywords(message: str) -> str:
    """Return a message of the command with the names that `train` has for its flags."""
    message = _SWITCHES.sub(lambda flag: f"{flag[0][2:].replace('-', '_')}=True", message)
    return _FLAGS.sub(lambda flag: flag[1].replace("-", "_"), message)


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """Speed up loading torch. It makes a million objects that each collection would scan."""
    if "torch" in sys.modules or not gc.isenabled():
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
