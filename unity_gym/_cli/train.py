"""`unity-gym train`."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from unity_gym._cli.command import CommandResult
from unity_gym._cli.score_tables import ScoreTables
from unity_gym._cli.target import Target, option
from unity_gym._cli.terminal import err, plain_line
from unity_gym._cli.unitys_flags import UnitysFlags
from unity_gym._options import EDITOR
from unity_gym._train.api import read_settings, require_train_extra, run_with, say

if TYPE_CHECKING:
    from unity_gym._train.config.flags import Flags
    from unity_gym._train.outcome import Outcome
    from unity_gym._train.run_plan import RunPlan

ConfigFile = Annotated[
    Path | None,
    option(
        "A YAML file with the training settings, in the format of mlagents-learn.",
        dir_okay=False,
        metavar="FILE",
    ),
]
Overrides = Annotated[
    list[str] | None,
    option(
        "Set a key of the config, such as hyperparameters.learning_rate=1e-3. Repeat the flag to "
        "set several.",
        "--set",
        metavar="KEY=VALUE",
    ),
]
Players = Annotated[
    int | None,
    option(
        "How many players (running copies of the game) to train with.",
        "--num-processes",
        "--num-envs",
        min=1,
        metavar="N",
    ),
]
ResultsFolder = Annotated[
    str | None,
    option("The folder in which runs are saved. The default is 'results'.", metavar="FOLDER"),
]


@dataclass(frozen=True)
class _Target(Target):
    """As in `mlagents-learn`, the build can be left out, and a seed of -1 is none."""

    build: Annotated[
        str,
        typer.Argument(
            metavar="BUILD",
            show_default=False,
            help="The path of a Unity build, a built-in scene such as builtin:balance, or the word "
            "'editor'. The default is the config's env_path, or else the Editor.",
        ),
    ] = ""
    seed: Annotated[
        int | None,
        option("The same seed gives the same run. The default is a new one.", min=-1, metavar="N"),
    ] = None


def train(
    target: _Target,
    unitys: UnitysFlags,
    config_word: Annotated[
        str | None, typer.Argument(metavar="CONFIG", help="The same as --config.")
    ] = None,
    config: ConfigFile = None,
    env: Annotated[str | None, option("The same as BUILD.", metavar="BUILD")] = None,
    overrides: Overrides = None,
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
    num_processes: Players = None,
    min_players: Annotated[
        int | None,
        option(
            "Continue as soon as this many players have answered, so that slow players do not "
            "delay the others. The default is all players.",
            min=1,
            metavar="N",
        ),
    ] = None,
    ray: Annotated[
        str | None,
        option("Run the players on this Ray cluster. 'auto' is this machine's.", metavar="ADDRESS"),
    ] = None,
    cpus_per_player: Annotated[
        float, option("How many of Ray's CPUs each player takes.", min=0.001, metavar="X")
    ] = 1,
    results_dir: ResultsFolder = None,
    resume: Annotated[
        bool, option("Continue the run from its last checkpoint.", "--resume")
    ] = False,
    force: Annotated[bool, option("Overwrite an earlier run of the same name.", "--force")] = False,
    initialize_from: Annotated[
        str | None,
        option("Start with the weights of another run, or of a .ckpt or .pt file.", metavar="RUN"),
    ] = None,
    ignore_unsupported: Annotated[
        bool,
        option(
            "If a setting in the config file is not supported, use the closest one that is.",
            "--ignore-unsupported",
        ),
    ] = False,
    inference: Annotated[
        bool, option("Let the run's models play, and train nothing.", "--inference")
    ] = False,
) -> CommandResult:
    """Train the agents, and save an .onnx model for Unity.

    Each behavior gets its own model. Press Ctrl-C to save and stop early, and use --resume to
    continue later. All flags of mlagents-learn work too, also those that are not listed here.

    \b
    Examples:
      unity-gym train builtin:balance --steps 30000
      unity-gym train builds/MyGame my_game.yaml --run-id first
      unity-gym train editor
    """
    require_train_extra()
    from unity_gym._train.config.flags import Flags
    from unity_gym._train.config.overrides import parsed_override

    build, config = _build_and_config([target.build, config_word], env, config)
    keys = unitys.overrides() | dict(map(parsed_override, overrides or ()))
    if env:  # in the form of mlagents-learn, the build does not name the run
        build, keys["env_settings.env_path"] = None, None if env == EDITOR else env
    if target.seed == -1:
        target, keys["env_settings.seed"] = replace(target, seed=None), -1
    flags = Flags(
        build,
        target.keywords(),
        config=config,
        overrides=keys,
        run_id=run_id,
        results_dir=results_dir,
        steps=steps,
        num_processes=num_processes,
        min_players=min_players,
        ray=ray,
        cpus_per_player=cpus_per_player,
        initialize_from=initialize_from,
        resume=resume or unitys.load,
        force=force,
        ignore_unsupported=ignore_unsupported,
    )
    settings, support = read_settings(flags, err)
    if unitys.torch or unitys.tensorflow:
        support.note("--torch and --tensorflow are not needed: training always uses torch.")
    if not (inference or settings.checkpoint_settings.inference):
        return _result(flags, *run_with(flags, settings, support, err))
    from unity_gym._train.inference import play_models

    episodes, signal, failure = play_models(flags, settings, lambda line: say(err, line))
    tables = ScoreTables(episodes, is_match=False)
    data = {"behaviors": tables.as_data(), "notes": support.notes}
    return CommandResult(data, tables.as_tables(), failure, stopped_by=signal)


def _build_and_config(
    words: list[str | None], env: str | None, config: Path | None
) -> tuple[str | None, Path | None]:
    """A word is the config if its name says so, or if the build is named already."""
    for word in filter(None, words):
        is_yaml = word.lower().endswith((".yaml", ".yml"))
        if not (env or is_yaml):
            env = word
        elif not config and (is_yaml or Path(word).is_file()):
            config = Path(word)
        else:
            raise ValueError(
                f"{word!r} is one word too many: the command takes one build and one config "
                "file. Words for the game go after --."
            )
    return env, config


def _result(flags: "Flags", plan: "RunPlan", outcome: "Outcome") -> CommandResult:
    from unity_gym._train.outcome import described

    lines = [described(name, status) for name, status in outcome.behaviors.items()]
    lines += [f"Finding ({each['code']}): {each['problem']}" for each in outcome.findings]
    models = [status["model"] for status in outcome.behaviors.values() if status["model"]]
    if outcome.is_complete and not outcome.has_trained:
        lines.append("This run is complete. To train it further, pass a larger --steps.")
    if models and not outcome.is_complete:
        starts = {"--force": flags.force, "--initialize-from": flags.initialize_from}
        without = " and ".join(flag for flag, given in starts.items() if given)
        how = f"with --resume{f' in place of {without}' if without else ''}"
        lines.append(f"The run has stopped early. To continue, run the same command {how}.")
    if models and plan.folder.owns(plan.folder.report):
        lines.append(f"Report: {plan.folder.report}")
    lines += [f"Model for Unity: {model}" for model in models]
    data: dict[str, Any] = {
        "folder": str(plan.folder.path),
        "notes": plan.support.notes,
        "findings": outcome.findings,
        "lessons": outcome.lessons,
        "behaviors": outcome.behaviors,
        "complete": outcome.is_complete,
    }
    blocks = list(map(plain_line, lines))
    return CommandResult(data, blocks, outcome.failure, stopped_by=outcome.signal)
