"""`unity-gym tune`."""

from importlib.util import find_spec
from typing import Annotated

from unity_gym._cli.command import CommandResult
from unity_gym._cli.target import Target, option
from unity_gym._cli.terminal import err, plain_line
from unity_gym._cli.train import ConfigFile, Overrides, Players, ResultsFolder
from unity_gym._train.api import require_train_extra, say


def tune(
    target: Target,
    config: ConfigFile = None,
    trials: Annotated[
        int | None, option("Stop when the study has this many trials.", min=1, metavar="N")
    ] = None,
    hours: Annotated[
        float | None, option("Start no new trial after this many hours.", metavar="H")
    ] = None,
    steps: Annotated[
        int | None,
        option("The steps of one trial. The default is max_steps, or 500000.", min=1, metavar="N"),
    ] = None,
    run_id: Annotated[
        str | None,
        option("The name of the study. The default is the build's, with -tune.", metavar="NAME"),
    ] = None,
    overrides: Overrides = None,
    num_processes: Players = None,
    results_dir: ResultsFolder = None,
) -> CommandResult:
    """Search for settings that learn well, and save them as best.yaml.

    Each trial is a training run. One that is behind the others is stopped early. To go on with a
    study, run the same command again. A key that you give with --set is not searched.

    \b
    Example:
      unity-gym tune builtin:balance --steps 20000 --trials 10
    """
    if not (trials or hours) or not (hours is None or hours > 0):
        raise ValueError("Say when to stop: pass --trials N, or --hours with a number above 0.")
    if not find_spec("optuna"):
        raise ModuleNotFoundError(
            'Tuning needs the tune extra. Install it: pip install "unity-gym[tune]", or in a '
            'clone pip install -e ".[tune]".'
        )
    require_train_extra()
    from unity_gym._train import tuning
    from unity_gym._train.config.flags import Flags
    from unity_gym._train.config.overrides import parsed_override

    flags = Flags(
        target.build,
        target.keywords(),
        config=config,
        overrides=dict(map(parsed_override, overrides or ())),
        run_id=run_id,
        results_dir=results_dir,
        steps=steps,
        num_processes=num_processes,
    )
    tuned = tuning.tune(flags, trials, hours, lambda line: say(err, line))
    lines = ["No trial is complete."]
    if tuned.best:
        best = tuned.trials[0]
        lines = [f"The best is trial {best['number']}, with a return of {best['score']:.4g}."]
        lines += [f"  {key}: {value}" for key, value in best["settings"].items()]
        lines.append(f"To train with its settings, pass this file to --config: {tuned.best}")
    data = {
        "folder": str(tuned.folder),
        "best": tuned.best and str(tuned.best),
        "trials": tuned.trials,
    }
    return CommandResult(data, list(map(plain_line, lines)), tuned.failure, stopped_by=tuned.signal)
