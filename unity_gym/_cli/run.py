"""`unity-gym run`."""

import time
from pathlib import Path
from typing import Annotated

import typer
from rich.table import Table
from rich.text import Text

from unity_gym._cli.command import CommandResult
from unity_gym._cli.gif import GifRecorder
from unity_gym._cli.play import launched, model_chooser
from unity_gym._cli.scores import Scores
from unity_gym._cli.target import Target
from unity_gym._cli.terminal import counted, plain, progress_bar
from unity_gym._envs.base import random_chooser


def run(
    target: Target,
    episodes: Annotated[int, typer.Option(min=1, help="Stop after this many episodes.")] = 20,
    max_ticks: Annotated[
        int, typer.Option(min=1, help="Stop after this many ticks, if episodes do not end.")
    ] = 20_000,
    gif: Annotated[
        Path | None, typer.Option(dir_okay=False, help="Save one agent's camera to this file.")
    ] = None,
    policy: Annotated[
        Path | None, typer.Option(dir_okay=False, help="Play this ONNX model, not at random.")
    ] = None,
) -> CommandResult:
    """Play random legal actions or a model, and print returns, lengths and steps a second."""
    scores = Scores(episodes)
    choose = model_chooser(policy) if policy else random_chooser(target.seed)
    with launched(target) as game:
        recorder = GifRecorder(gif, game.deciding_behaviors()) if gif else None
        with progress_bar() as bar:
            task = bar.add_task("Episodes", total=episodes)
            began = time.perf_counter()
            for events in game.play(choose, max_ticks):
                scores.add_tick(events)
                if recorder:
                    recorder.add_tick(events)
                bar.update(task, completed=scores.episodes)
                if scores.episodes == episodes:
                    break
            seconds = time.perf_counter() - began

    blocks: list[Text | Table] = [scores.as_table()] if scores.episodes else []
    if scores.episodes < episodes and not game.failure:
        ended, ticks = counted(scores.episodes, "episode"), counted(max_ticks, "tick")
        blocks.append(plain(f"Only {ended} ended in {ticks} (--max-ticks)."))
    steps, rate = counted(scores.steps, "agent step"), scores.steps / seconds
    blocks.append(plain(f"{steps} in {seconds:.2f} s: {rate:,.0f} steps a second"))
    failure: Exception | None = game.failure
    saved = None
    if recorder:
        try:
            recorder.save()
            saved = str(recorder.path)
            blocks.append(plain(f"Saved {saved}"))
        except OSError as error:
            failure = failure or error  # the scores still count
    data = {
        "behaviors": scores.as_data(),
        "episodes": scores.episodes,
        "ticks": game.ticks,
        "steps": scores.steps,
        "seconds": seconds,
        "steps_per_second": rate,
        "gif": saved,
    }
    return CommandResult(data, blocks, failure)
