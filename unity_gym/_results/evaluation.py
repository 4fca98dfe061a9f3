"""Plays episodes with policies, and scores them."""

import os
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeAlias

from unity_gym._checks import checked_integer
from unity_gym._envs.interface import Chooser
from unity_gym._options import Build
from unity_gym._reporting import in_python
from unity_gym._results.counted_episodes import EpisodeScore, Shares
from unity_gym._results.game import Game, launched
from unity_gym._results.policies import Policies
from unity_gym._results.scores import Scores, by_behavior, scores_of
from unity_gym._runner.episodes import TickEvents
from unity_gym._spaces.batches import PolicyBatch
from unity_gym.errors import SceneError

PolicySource: TypeAlias = str | os.PathLike[str] | Callable[[PolicyBatch], Any]

NO_LIMIT = 2**62
_TICKS_WITHOUT_AN_END = 20_000


def evaluate(
    build: Build,
    policy: PolicySource | Mapping[str, PolicySource],
    *,
    episodes: int = 100,
    sample: bool = True,
    seed: int | None = None,
    **options: Any,
) -> dict[str, Scores]:
    """Play episodes in a new player, and score them. It is what `unity-gym run` does.

    Each agent plays an equal share of the episodes, so that short ones do not count more.

    Args:
        build: The path of a build, a built-in scene, or None for the Editor.
        policy: The path of an `.onnx` model, or a function from a `PolicyBatch` to its actions.
            Or a dict of those by behavior, in which one that is left out acts at random.
        episodes: How many to play, over all agents. With a dict, each agent's share is rounded up.
        sample: Whether a model samples its actions, as in Unity, or takes the best ones.
        seed: For the game and the models' actions.
        **options: The options of an env, such as `num_areas`.

    Returns:
        The scores of each behavior's key, such as `"Balance?team=0"`.

    Raises:
        ValueError: A model does not fit the agents, or `policy` names a behavior that never played.
        SceneError: No episode that counts has ended for 20,000 ticks.
        UnityError: The game failed.
    """
    played = played_episodes(build, policy, episodes, sample, seed, options)
    return {key: scores_of(own) for key, own in by_behavior(played).items()}


def played_episodes(
    build: Build,
    policy: PolicySource | Mapping[str, PolicySource],
    episodes: int,
    sample: bool,
    seed: int | None,
    options: Mapping[str, Any],
) -> list[EpisodeScore]:
    """Return the episodes that `evaluate` scores."""

    def as_chooser(function: Callable[[PolicyBatch], Any]) -> Chooser:
        return lambda pending: game.actions_of(function, pending)

    given = policy if isinstance(policy, Mapping) else {"": policy}
    sources = {name: as_chooser(own) if callable(own) else own for name, own in given.items()}
    policies = Policies(sources, sample=sample, seed=seed)  # a bad model fails before the launch
    shares = Shares(checked_integer("episodes", episodes, 1), rounds_up=policies.is_match)
    with launched(build, {**options, "seed": seed}) as game:
        done, last_end = 0, 0
        for _ in counted_ticks(game, policies, shares):
            if (now := shares.progress()[0]) != done:
                done, last_end = now, game.ticks
            elif game.ticks - last_end > _TICKS_WITHOUT_AN_END:
                raise SceneError(
                    f"{done} of {episodes} episodes have ended, and none in the last "
                    f"{_TICKS_WITHOUT_AN_END:,} ticks. Set the agents' Max Step in Unity."
                    + in_python("", " For longer episodes, use unity-gym run --max-ticks.")
                )
    if failure := game.failure or policies.mistake():
        raise failure
    return shares.episodes()


def counted_ticks(
    game: Game,
    policies: Policies,
    shares: Shares,
    max_ticks: int = NO_LIMIT,
    choose: Chooser | None = None,
) -> Iterator[TickEvents]:
    """Yield each tick, until all shares are played. `choose` stands in for the policies' own."""
    for events in game.play(choose or policies.choose, max_ticks):
        policies.add_tick(events)
        shares.add_tick(events)
        yield events
        done, total = shares.progress()
        if done == total:
            return
