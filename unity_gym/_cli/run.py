"""`unity-gym run`."""

import time
from contextlib import closing
from typing import Annotated

import numpy as np
import typer
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table

from unity_gym._cli.play import Episode, play_randomly
from unity_gym._cli.terminal import err, messages_for_failures, out, plain
from unity_gym._options import Options
from unity_gym._runner import Fleet


def run(
    build: Annotated[str, typer.Argument(help="A build's path, builtin:NAME, or 'editor'.")],
    args: Annotated[
        list[str] | None, typer.Argument(help="More arguments for the player, after --.")
    ] = None,
    episodes: Annotated[int, typer.Option(min=1, help="Stop after this many episodes.")] = 20,
    max_ticks: Annotated[
        int, typer.Option(min=1, help="Stop after this many ticks, if episodes do not end.")
    ] = 20_000,
    seed: Annotated[int | None, typer.Option(min=0, help="For the player and the actions.")] = None,
    num_areas: Annotated[int, typer.Option(min=1, help="Copies of the training area.")] = 1,
    timeout: Annotated[
        float | None, typer.Option(help="Seconds that the player may take to answer.")
    ] = None,
) -> None:
    """Play random legal actions, and print returns, lengths and steps a second."""
    flags = {"args": args, "seed": seed, "num_areas": num_areas, "timeout": timeout}
    given = {name: value for name, value in flags.items() if value is not None}
    finished: list[Episode] = []
    steps = 0
    with messages_for_failures():
        fleet = Fleet(Options(None if build == "editor" else build, given))
        with closing(fleet), fleet.opening(), _progress_bar() as bar:
            task = bar.add_task("Episodes", total=episodes)
            began = time.perf_counter()
            game = play_randomly(fleet.scenes[0], np.random.default_rng(seed))
            for _, progress in zip(range(max_ticks), game, strict=False):
                finished += progress.finished[: episodes - len(finished)]
                steps += progress.steps
                bar.update(task, completed=len(finished))
                if len(finished) == episodes:
                    break
            seconds = time.perf_counter() - began
    if finished:
        out.print(_scores(finished))
    if len(finished) < episodes:
        out.print(f"Only {len(finished)} episodes ended in {max_ticks:,} ticks (--max-ticks).")
    out.print(f"{steps:,} agent steps in {seconds:.2f} s: {steps / seconds:,.0f} steps a second")


def _progress_bar() -> Progress:
    name = TextColumn("{task.description}")
    return Progress(name, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), console=err)


def _scores(episodes: list[Episode]) -> Table:
    table = Table(box=None, pad_edge=False)
    table.add_column("Behavior", overflow="fold")
    for heading in ("Episodes", "Truncated", "Mean return", "Min", "Max", "Mean length"):
        table.add_column(heading, justify="right", overflow="fold")
    for behavior in sorted({episode.behavior for episode in episodes}):
        own = [episode for episode in episodes if episode.behavior == behavior]
        returns = np.array([episode.total_reward for episode in own])
        table.add_row(
            plain(behavior),
            str(len(own)),
            str(sum(episode.truncated for episode in own)),
            *(f"{value:.3f}" for value in (returns.mean(), returns.min(), returns.max())),
            f"{np.mean([episode.length for episode in own]):.1f}",
        )
    return table
