"""`unity-gym train`."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

import typer

from unity_gym._cli.command import CommandResult
from unity_gym._cli.target import Target
from unity_gym._cli.terminal import err, plain, plain_line

_NEEDED = ("filelock", "onnx", "onnxruntime", "pydantic", "sb3_contrib", "tensorboard", "yaml")


def _option(words: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=words, **more)


def train(
    target: Target,
    config: Annotated[
        Path | None, _option("A YAML file of mlagents-learn.", dir_okay=False, metavar="FILE")
    ] = None,
    run_id: Annotated[str | None, _option("The run's name; the build's by default.")] = None,
    steps: Annotated[
        int | None, _option("The total for each behavior; 500,000 by default.", min=1)
    ] = None,
    num_processes: Annotated[
        int | None,
        _option("How many players run side by side.", "--num-processes", "--num-envs", min=1),
    ] = None,
    min_players: Annotated[
        int | None, _option("Wait for only this many players, if some are slow.", min=1)
    ] = None,
    results_dir: Annotated[
        str | None, _option("Where runs are kept; 'results' by default.", metavar="FOLDER")
    ] = None,
    resume: Annotated[bool, _option("Go on from the run's last checkpoint.", "--resume")] = False,
    force: Annotated[bool, _option("Replace a run of the same name.", "--force")] = False,
    initialize_from: Annotated[
        str | None,
        _option("Start with the weights of another run, or of a .ckpt file.", metavar="RUN"),
    ] = None,
    ignore_unsupported: Annotated[
        bool, _option("Go on with the nearest thing to a refused setting.", "--ignore-unsupported")
    ] = False,
) -> CommandResult:
    """Train every behavior of a build, and write a model for Unity for each."""
    if missing := [name for name in _NEEDED if not find_spec(name)]:
        raise ModuleNotFoundError(
            f"Training needs the train extra, and {missing[0]} is missing. Install it: "
            'pip install "unity-gym[train]", or in a clone pip install -e ".[train]".'
        )
    from unity_gym._train.flags import Flags
    from unity_gym._train.start import plan_run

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
    folder = plan.folder
    data: dict[str, Any] = {"folder": str(folder.path), "notes": plan.support.notes}
    if plan.is_complete:
        lines = ["This run is complete. To train it further, pass a larger --steps."]
        behaviors = {name: {"steps": own["steps"]} for name, own in folder.behaviors.items()}
        signal, failure = 0, None
    else:
        with _without_garbage_collection():  # torch takes seconds to load, so only after the checks
            from unity_gym._train import run
        # A terminal has the progress bars. A log file gets a line at each summary.
        outcome = run.train(plan, _say, (lambda line: None) if err.is_terminal else _say)
        behaviors, data["lessons"], signal, failure = outcome
        lines = [run.described(name, status) for name, status in behaviors.items()]
        if signal or failure:
            starts = {"--force": force, "--initialize-from": initialize_from}
            without = " and ".join(flag for flag, given in starts.items() if given)
            how = f"with --resume{f' in place of {without}' if without else ''}"
            lines.append(f"The run has stopped early. To go on, run the same command {how}.")
    for name, status in behaviors.items():
        status["model"] = str(folder.model(name)) if folder.model(name).exists() else None
        lines += [f"Model for Unity: {status['model']}"] if status["model"] else []
    data |= {"behaviors": behaviors, "complete": not (signal or failure)}
    return CommandResult(data, list(map(plain_line, lines)), failure, stopped_by=signal)


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """Loading torch makes a million objects that stay. Each collection would go through them."""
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
