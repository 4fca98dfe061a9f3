"""Answers for an env's own agents, in the form that its `step` takes."""

from collections.abc import Callable, Collection, Iterator
from typing import Any

import numpy as np

from unity_gym._actions import no_op
from unity_gym._envs.aec import UnityAECEnv
from unity_gym._envs.base import BaseEnv
from unity_gym._envs.single import UnityEnv
from unity_gym._envs.zoo import ZooEnv
from unity_gym._episodes import Decisions
from unity_gym._runner import Scene
from unity_gym._ticks import Actions

Answer = Callable[[Scene, Decisions, list[int]], Actions]  # for some rows of the decisions


def actions_for(env: Any, answer: Answer) -> Any:
    """Return the next argument of `env.step`."""
    env = getattr(env, "unwrapped", env)
    if not isinstance(env, BaseEnv):
        raise TypeError(f"act takes one of unity_gym's envs, not a {type(env).__name__}.")
    env._fleet.check_can_step()
    if isinstance(env, UnityAECEnv):
        return _by_name(env, [env.agent_selection], answer).get(env.agent_selection)
    if isinstance(env, ZooEnv):
        return _by_name(env, env.agents, answer)
    actions = _by_row(env, answer)
    return _row(actions, 0) if isinstance(env, UnityEnv) else actions


def _by_row(env: Any, answer: Answer) -> Any:
    seating: dict[Scene, list[int]] = env._runner.seating()
    form, size = env._format.actions, sum(map(len, seating.values()))
    actions = no_op(form.spec, np.ones((size, sum(form.spec.branches)), np.bool_))  # for idle rows
    first = 0
    for scene, slots in seating.items():
        row_of = {slot: first + row for row, slot in enumerate(slots)}
        for asking, chosen in _answered(scene, row_of, answer):
            rows = [row_of[slot] for slot in asking]
            actions.continuous[rows], actions.discrete[rows] = chosen.continuous, chosen.discrete
        first += len(slots)
    return form.to_batch(actions)


def _by_name(env: ZooEnv, names: Collection[str], answer: Answer) -> dict[str, Any]:
    (scene,), wanted = env._fleet.scenes, set(names)
    members = {slot: m for slot, m in env._runner.roster.live.items() if m.name in wanted}
    actions = {}
    for asking, chosen in _answered(scene, members, answer):
        batch = members[asking[0]].format.actions.to_batch(chosen)
        actions.update({members[slot].name: _row(batch, row) for row, slot in enumerate(asking)})
    return actions


def _answered(
    scene: Scene, slots: Collection[int], answer: Answer
) -> Iterator[tuple[list[int], Actions]]:
    """Yield, for each behavior, which of `slots` ask and their actions."""
    for decisions in scene.exposed():
        if rows := [row for row, slot in enumerate(decisions.slots) if slot in slots]:
            yield [decisions.slots[row] for row in rows], answer(scene, decisions, rows)


def _row(batch: Any, row: int) -> Any:
    return {key: part[row] for key, part in batch.items()} if type(batch) is dict else batch[row]
