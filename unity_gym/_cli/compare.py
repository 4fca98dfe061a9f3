"""`unity-gym compare`."""

import secrets
from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, Any

import typer
from rich.table import Table

from unity_gym._cli.command import CommandResult
from unity_gym._cli.paths import run_at
from unity_gym._cli.score_tables import interval_text
from unity_gym._cli.target import Target, option
from unity_gym._cli.terminal import empty_table, json_number, plain, plain_line, progress_bar
from unity_gym._envs.interface import random_chooser
from unity_gym._results.comparison import Ranked, ranked_by_elo, ranked_by_return
from unity_gym._results.counted_episodes import EpisodeScore
from unity_gym._results.evaluation import played_episodes
from unity_gym._results.run_folder import RunFolder, is_unitys_run
from unity_gym._specs import split_key

_TICKS_TO_SEE_THE_TEAMS = 200


def compare(
    target: Target,
    models: Annotated[
        list[str],
        typer.Argument(
            metavar="MODEL_OR_RUN...",
            help="An .onnx file, or the folder of a run, which stands for all its checkpoints.",
        ),
    ],
    episodes: Annotated[
        int, option("How many episodes each model, or each match, gets.", min=2, metavar="N")
    ] = 100,
    sample: Annotated[
        bool,
        option(
            "Sample the actions, as Unity does, or take the best ones.", "--sample/--deterministic"
        ),
    ] = True,
) -> CommandResult:
    """Rank models, and tell which differences are only chance.

    All models play with the same seed. If the game has two teams, each model plays each other one
    on both sides, and gets an Elo rating.

    \b
    Example:
      unity-gym compare builtin:balance results/balance
    """
    if missing := [word for word in models if not run_at(word).exists()]:
        raise FileNotFoundError(f"There is no model or run at {missing[0]!r}.")
    if target.env_build() is None:
        raise ValueError("compare starts the game anew for each model, so it needs a build.")
    seed = secrets.randbelow(1_000_000) if target.seed is None else target.seed
    keys = _behavior_keys(replace(target, seed=seed))
    behavior, options = split_key(keys[0])[0], target.keywords()
    files = list(dict.fromkeys(file for word in models for file in _models_at(word, behavior)))
    is_match = len(keys) == 2
    if is_match and len(files) < 2:
        raise ValueError("A game of two teams needs two models. To score one, use unity-gym run.")
    with progress_bar() as bar:
        task = bar.add_task("Playing", total=len(files) * (len(files) - 1 if is_match else 1))

        def play(policy: dict[str, str]) -> list[EpisodeScore]:
            played = played_episodes(target.build, policy, episodes, sample, seed, options)
            bar.advance(task)
            return played

        ranking = ranked_by_elo(files, keys, play) if is_match else ranked_by_return(files, play)
    data = {"ranking": list(map(_as_data, ranking)), "seed": seed, "sample": sample}
    return CommandResult(data, [_table(ranking), *map(plain_line, _verdict(ranking))])


def _behavior_keys(target: Target) -> list[str]:
    with target.launched() as game:
        for _ in game.play(random_chooser(target.seed), _TICKS_TO_SEE_THE_TEAMS):
            pass
        keys = sorted(game.spaces())
    if game.failure:
        raise game.failure
    if len(names := {split_key(key)[0] for key in keys}) > 1:
        raise ValueError(
            f"The game has the behaviors {sorted(names)}, and a model plays only one. Choose it "
            "with --behavior."
        )
    return keys


def _models_at(word: str, behavior: str) -> list[str]:
    path = run_at(word)
    if not path.is_dir():
        return [str(path)]
    if is_unitys_run(path):
        files = sorted((path / behavior).glob("*.onnx"))
    else:
        folder = RunFolder.existing(path)
        name = folder.behavior_called(behavior if len(folder.behaviors) > 1 else None)
        kept, best = folder.kept_steps(name), folder.behaviors[name]["best"]
        files = [folder.numbered(name, steps, ".onnx") for steps in kept]
        if best and best["steps"] not in kept:
            files.append(folder.model(name, best=True))
    if not (found := [str(file) for file in files if file.exists()]):
        raise ValueError(f"The run {str(path)!r} has no model of {behavior!r}.")
    return found


def _as_data(ranked: Ranked) -> dict[str, Any]:
    scores, results = ranked.scores, ranked.results
    data = {
        "model": ranked.model,
        "mean_return": json_number(scores.mean),
        "interval": list(map(json_number, scores.interval)),
        "episodes": len(scores.returns),
        "within_chance_of_best": ranked.is_near_best,
        "within_chance_of_next": ranked.is_near_next,
    }
    return data | {"elo": ranked.elo} | results if results else data


def _table(ranking: list[Ranked]) -> Table:
    is_match = ranking[0].results is not None
    figures = ["Elo", "Wins", "Draws", "Losses"] if is_match else ["Mean return", "95% interval"]
    table = empty_table(["", "Model"], figures)
    for place, each in enumerate(ranking, 1):
        cells = [f"{each.scores.mean:.3f}", interval_text(each.scores.interval)]
        if each.results is not None:
            cells = [f"{each.elo:.0f}", *map(str, each.results.values())]
        table.add_row(plain(place), plain_line(each.model), *cells)
    return table


def _verdict(ranking: list[Ranked]) -> Iterator[str]:
    near = [str(place) for place, each in enumerate(ranking[1:], 2) if each.is_near_best]
    if near:
        yield f"Within chance of the first: {', '.join(near)}. More --episodes may tell."
    elif ranking[1:]:
        yield "The first is better than all others by more than chance."
    if pairs := [f"{at} and {at + 1}" for at, x in enumerate(ranking[1:], 2) if x.is_near_next]:
        yield f"Also within chance of each other: {'; '.join(pairs)}."
