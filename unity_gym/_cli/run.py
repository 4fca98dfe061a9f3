"""`unity-gym run`."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from rich.table import Table
from rich.text import Text

from unity_gym._cli.command import CommandResult
from unity_gym._cli.demo_recorder import DemoRecorder
from unity_gym._cli.gif_recorder import GifRecorder
from unity_gym._cli.policy_flag import policy_files
from unity_gym._cli.score_tables import ScoreTables
from unity_gym._cli.target import Target, option
from unity_gym._cli.terminal import plain, plain_line, progress_bar
from unity_gym._reporting import counted
from unity_gym._results.counted_episodes import Shares
from unity_gym._results.evaluation import counted_ticks
from unity_gym._results.policies import Policies, Policy
from unity_gym._results.stopping import StopRequest
from unity_gym.errors import SceneError


def run(
    target: Target,
    episodes: Annotated[
        int,
        option("How many episodes to play. Each agent plays an equal share.", min=1, metavar="N"),
    ] = 20,
    max_ticks: Annotated[
        int,
        option(
            "Stop after this many ticks (messages from the game), even if the episodes have not "
            "ended.",
            min=1,
            metavar="N",
        ),
    ] = 20_000,
    gif: Annotated[
        Path | None,
        option("Save one agent's camera sensor as a GIF.", dir_okay=False, metavar="FILE"),
    ] = None,
    policy: Annotated[
        list[str] | None,
        option(
            "Let this .onnx model choose the actions. To play one model against another, repeat "
            "the flag with a behavior for each.",
            metavar="[BEHAVIOR=]FILE",
        ),
    ] = None,
    sample: Annotated[
        bool,
        option(
            "Sample the model's actions, as Unity does by default. Without this flag, the model "
            "always takes its best action.",
            "--sample",
        ),
    ] = False,
    record: Annotated[
        Path | None,
        option("Save the episodes as a demonstration (.demo).", dir_okay=False, metavar="FILE"),
    ] = None,
    min_return: Annotated[
        float | None,
        option(
            "Exit with 3 if a behavior's mean return is lower, or if too few episodes end.",
            metavar="X",
        ),
    ] = None,
) -> CommandResult:
    """Play episodes with a model or at random, and score them.

    For each behavior, it prints the mean return (the sum of an episode's rewards) and the mean
    episode length. Without --policy, the agents take random actions that their masks allow.

    \b
    Examples:
      unity-gym run builtin:gridworld --gif agent.gif
      unity-gym run builtin:balance --policy results/balance/Balance.onnx
    """
    policies = Policies(policy_files(policy or []), sample=sample, seed=target.seed)
    shares = Shares(episodes, rounds_up=policies.is_match)  # so both sides of each game count
    with target.launched() as game:
        recorder = GifRecorder(gif, game.deciding_behaviors()) if gif else None
        demos = DemoRecorder(record, policies.choose, game.package_version) if record else None
        choose = demos.choose if demos else None
        stop, began = StopRequest(), time.perf_counter()
        with progress_bar() as bar, stop.between_ticks():
            task = bar.add_task("Episodes", total=episodes)
            for events in counted_ticks(game, policies, shares, max_ticks, choose):
                if recorder:
                    recorder.add_tick(events)
                if demos:
                    demos.add_tick(events)
                done, total = shares.progress()
                bar.update(task, completed=done, total=total)
                if stop.signal:
                    break
        seconds = time.perf_counter() - began

    done, total = shares.progress()
    scores = ScoreTables(shares.episodes(), is_match=policies.is_match)
    blocks: list[Text | Table] = [*scores.as_tables()]
    if done < total and not (game.failure or stop.signal):
        ended, ticks = counted(done, "episode"), counted(max_ticks, "tick")
        note = " Each agent's episodes count only up to its equal share." if done else ""
        advice = "To play for longer, raise --max-ticks."
        blocks.append(plain(f"Only {ended} ended in {ticks}.{note} {advice}"))
    steps, rate = counted(shares.steps, "agent step"), shares.steps / seconds
    blocks.append(plain(f"{steps} in {seconds:.2f} s: {rate:,.0f} steps a second"))
    if policy:
        blocks += map(plain, _who_played(policies.used, sample))
    else:
        blocks.append(plain("The actions were random. To score a model, pass --policy FILE."))
    failure: Exception | None = game.failure or policies.mistake()
    if not (done or failure or stop.signal or min_return is not None):
        failure = SceneError(
            f"No episode ended in {counted(max_ticks, 'tick')}, so there is no score. Raise "
            "--max-ticks, or set the agents' Max Step in Unity."
        )
    shortfalls = [] if min_return is None else list(_shortfalls(scores, min_return, done, total))
    blocks += map(plain_line, shortfalls)
    saved = None
    if recorder:
        try:
            recorder.save()
            saved = str(recorder.path)
            blocks.append(plain(f"Saved {saved}"))
        except OSError as error:
            failure = failure or error  # the scores still count
    recorded: dict[str, int] = {}
    if demos:
        try:
            # A run that stopped early may have no whole episode, so all of it is kept.
            recorded = demos.save(shares.counts() if done == total else None)
            lines = [f"Saved {counted(n, 'episode')} to {file}" for file, n in recorded.items()]
            blocks += map(plain, lines or ["No step was played, so nothing was recorded."])
        except OSError as error:
            failure = failure or error
    data = {
        "behaviors": [own | _as_data(policies.used[own["key"]]) for own in scores.as_data()],
        "episodes": done,
        "sample": sample,
        "ticks": game.ticks,
        "steps": shares.steps,
        "seconds": seconds,
        "steps_per_second": rate,
        "gif": saved,
        "recorded": list(recorded),
    }
    return CommandResult(data, blocks, failure, bool(shortfalls), stop.signal)


def _shortfalls(scores: ScoreTables, least: float, done: int, total: int) -> Iterator[str]:
    if done < total:
        yield f"Failed: --min-return needs all {total:,} episodes."
    for own in scores.as_data():
        if own["mean_return"] is None or not own["mean_return"] >= least:
            yield f"Failed: the mean return of {own['key']!r} is not at least {least:g}."


def _as_data(policy: Policy) -> dict[str, str | None]:
    return {"policy": policy.file, "actions": policy.actions}


def _who_played(used: dict[str, Policy], sample: bool) -> Iterator[str]:
    for key, (file, actions, _) in sorted(used.items()):
        cause = ", which can only sample" if actions == "sampled" and not sample else ""
        yield f"{key}: {actions} actions" + (f" of {file}{cause}" if file else "")
    if any(policy.actions == "best" for policy in used.values()):
        yield "In Unity, a model samples its actions by default. To do the same, pass --sample."
