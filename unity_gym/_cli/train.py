"""`unity-gym train`."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

from unity_gym._cli.command import CommandResult
from unity_gym._cli.target import Target, option
from unity_gym._cli.terminal import err, plain, plain_line

_NEEDED = ("filelock", "onnx", "onnxruntime", "pydantic", "tensorboard", "torch", "yaml")


def train(
    target: Target,
    config: Annotated[
        Path | None,
        option(
            "A YAML file with the training settings, in the format of mlagents-learn.",
            dir_okay=False,
            metavar="FILE",
        ),
    ] = None,
    run_id: Annotated[
        str | None, option("The name of the run. The default is the build's name.", metavar="NAME")
    ] = None,
    steps: Annotated[
        int | None,
        option(
            "How many steps to train each behavior, counted over all its agents. The default is "
            "max_steps in the config file, or 500000.",
            min=1,
            metavar="N",
        ),
    ] = None,
    num_processes: Annotated[
        int | None,
        option(
            "How many players (running copies of the game) to train with.",
            "--num-processes",
            "--num-envs",
            min=1,
            metavar="N",
        ),
    ] = None,
    min_players: Annotated[
        int | None,
        option(
            "Continue as soon as this many players have answered, so that slow players do not "
            "delay the others. The default is all players.",
            min=1,
            metavar="N",
        ),
    ] = None,
    results_dir: Annotated[
        str | None,
        option("The folder in which runs are saved. The default is 'results'.", metavar="FOLDER"),
    ] = None,
    resume: Annotated[
        bool, option("Continue the run from its last checkpoint.", "--resume")
    ] = False,
    force: Annotated[bool, option("Overwrite an earlier run of the same name.", "--force")] = False,
    initialize_from: Annotated[
        str | None,
        option("Start with the weights of another run, or of a .ckpt file.", metavar="RUN"),
    ] = None,
    ignore_unsupported: Annotated[
        bool,
        option(
            "If a setting in the config file is not supported, use the closest one that is.",
            "--ignore-unsupported",
        ),
    ] = False,
) -> CommandResult:
    """Train the agents, and save an .onnx model for Unity.

    Each behavior gets its own model. Press Ctrl-C to save and stop early, and use --resume to
    continue later.

    \b
    Examples:
      unity-gym train builtin:balance --steps 30000
      unity-gym train builds/MyGame --config my_game.yaml --run-id first
      unity-gym train editor
    """
    if missing := [name for name in _NEEDED if not find_spec(name)]:
        raise ModuleNotFoundError(
            f"Training needs the train extra, and {missing[0]} is missing. Install it: "
            'pip install "unity-gym[train]", or in a clone pip install -e ".[train]".'
        )
    from unity_gym._train.config.flags import Flags
    from unity_gym._train.run_plan import plan_run

    flags = Flags(
        target.env_build(),
        target.keywords(),
        config=config,
        run_id=run_id,
        results_dir=results_dir,
        steps=steps,
        num_processes=num_processes,
        min_players=min_players,
        initialize_from=initialize_from,
        resume=resume,
        force=force,
        ignore_unsupported=ignore_unsupported,
    )
    plan = plan_run(flags, _say)
    with _without_garbage_collection():  # torch takes seconds to load, so only after the checks
        from unity_gym._learning.progress_bars import progress_bars
        from unity_gym._train.training import described, finished_outcome, run_training
    if was_complete := plan.is_complete:
        outcome = finished_outcome(plan)
    else:
        # A terminal has the progress bars. A log file gets a line at each summary.
        with progress_bars(err) if err.is_terminal else nullcontext() as bars:
            outcome = run_training(plan, _say, bars)
    behaviors, lessons, signal, failure = outcome
    lines = [described(name, status) for name, status in behaviors.items()]
    models = [status["model"] for status in behaviors.values() if status["model"]]
    if was_complete:
        lines.append("This run is complete. To train it further, pass a larger --steps.")
    if models and (signal or failure):
        starts = {"--force": force, "--initialize-from": initialize_from}
        without = " and ".join(flag for flag, given in starts.items() if given)
        how = f"with --resume{f' in place of {without}' if without else ''}"
        lines.append(f"The run has stopped early. To continue, run the same command {how}.")
    lines += [f"Model for Unity: {model}" for model in models]
    data: dict[str, Any] = {
        "folder": str(plan.folder.path),
        "notes": plan.support.notes,
        "lessons": lessons,
    }
    data |= {"behaviors": behaviors, "complete": not (signal or failure)}
    return CommandResult(data, list(map(plain_line, lines)), failure, stopped_by=signal)


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """Speed up loading torch. It makes a million objects that each collection would scan."""
    is_loading = "torch" not in sys.modules
    gc.disable()
    try:
        yield
    finally:
        if is_loading:
            gc.freeze()
        gc.enable()


def _say(line: str) -> None:
    err.print(plain(line), soft_wrap=True)
