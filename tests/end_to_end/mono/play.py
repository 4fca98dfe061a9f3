"""Random play on each kind of env, with resets in mid-episode, written down in a journal."""

import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import concatenate, create_empty_array

from tests.end_to_end.mono.journal import Journal
from tests.end_to_end.mono.truth import Action

ROUNDS = 3  # each begins with a reset


def random_action(space, rng):
    """An action as the env takes it, and as it should arrive. It heeds no bounds and no masks."""
    if isinstance(space, spaces.Dict):
        given = {key: random_action(part, rng)[0] for key, part in space.items()}
        return given, Action.of(given["continuous"], np.atleast_1d(given["discrete"]))
    if isinstance(space, spaces.Box):
        given = rng.uniform(-2, 2, space.shape).astype(np.float32)
        return given, Action.of(continuous=given)
    given = rng.integers(space.n if isinstance(space, spaces.Discrete) else space.nvec)
    return given, Action.of(discrete=np.atleast_1d(given))


def flat_mask(mask):
    """The choices in a mask of the form that `action_space.sample` takes."""
    if isinstance(mask, dict):
        return flat_mask(mask["discrete"])
    return () if mask is None else np.hstack(mask)


def steps_of_a_round(journal, steps):
    """Count to `steps`, and on until a reset would come in mid-episode."""
    yield from range(steps)
    for extra in range(steps, 2 * steps):
        if journal.is_in_mid_episode():
            return
        yield extra


def play_single(env, steps):
    journal, rng = Journal(), np.random.default_rng(0)

    def reset():
        observation, info = env.reset()
        journal.reset()
        journal.asked(0, observation, flat_mask(info.get("action_mask")), 0, info["group_reward"])

    for _ in range(ROUNDS):
        reset()
        for _ in steps_of_a_round(journal, steps):
            given, action = random_action(env.action_space, rng)
            journal.acted(0, action)
            observation, reward, terminated, truncated, info = env.step(given)
            assert observation in env.observation_space
            if terminated or truncated:
                journal.ended(0, observation, reward, info["group_reward"], terminated, truncated)
                reset()
            else:
                mask = flat_mask(info.get("action_mask"))
                journal.asked(0, observation, mask, reward, info["group_reward"])
    return journal


def play_vector(env, steps):
    journal, rng = Journal(), np.random.default_rng(0)
    same_step = env.metadata["autoreset_mode"] is AutoresetMode.SAME_STEP
    rows, space = env.num_envs, env.single_action_space
    no_rewards, no_ends = np.zeros(rows), np.zeros(rows, bool)

    def note(observations, rewards, terminations, truncations, info):
        assert observations in env.observation_space
        journal.steps.append((rows_of(info["deciding"]), rows_of(terminations | truncations)))
        for row in range(rows):
            observation = row_of(observations, row)
            mask = info["action_mask"][row] if "action_mask" in info else ()
            earned = rewards[row], info["group_reward"][row]
            flags = terminations[row], truncations[row]
            if any(flags) and same_step:
                earned = rewards[row], info["final_info"]["group_reward"][row]
                ending = info["final_obs"][row], *earned, *flags
                note_same_step_end(journal, row, ending, observation, mask, info["deciding"][row])
            elif any(flags):
                journal.ended(row, observation, *earned, *flags)
            elif info["deciding"][row]:
                journal.asked(row, observation, mask, *earned)
            else:
                journal.idled(row, observation, rewards[row])

    for _ in range(ROUNDS):
        observations, info = env.reset()
        journal.reset()
        note(observations, no_rewards, no_ends, no_ends, info)
        for _ in steps_of_a_round(journal, steps):
            given = act_in_every_row(journal, [random_action(space, rng) for _ in range(rows)])
            note(*env.step(concatenate(space, given, create_empty_array(space, rows))))
    return journal


def play_sb3(env, steps, draw=random_action):
    journal, rng = Journal(), np.random.default_rng(0)
    rows = env.num_envs

    def note(observations, rewards, dones, infos):
        masks = env.env_method("action_masks") if "action_mask" in infos[0] else [()] * rows
        journal.steps.append((rows_of([info["deciding"] for info in infos]), rows_of(dones)))
        for row, info in enumerate(infos):
            observation = row_of(observations, row)
            assert observation in env.observation_space
            earned = rewards[row], info["group_reward"]
            if dones[row]:
                cut = info["TimeLimit.truncated"]
                ending = info["terminal_observation"], *earned, not cut, cut
                note_same_step_end(journal, row, ending, observation, masks[row], info["deciding"])
            elif info["deciding"]:
                journal.asked(row, observation, masks[row], *earned)
            else:
                journal.idled(row, observation, rewards[row])

    for _ in range(ROUNDS):
        observations = env.reset()
        journal.reset()
        note(observations, np.zeros(rows), np.zeros(rows, bool), env.reset_infos)
        for _ in steps_of_a_round(journal, steps):
            given = act_in_every_row(journal, [draw(env.action_space, rng) for _ in range(rows)])
            note(*env.step(np.array(given)))
    return journal


def note_same_step_end(journal, row, ending, observation, mask, is_deciding):
    if not is_deciding:
        journal.idled(row, observation, 0)
    journal.ended(row, *ending)
    if is_deciding:
        journal.asked(row, observation, mask)


def rows_of(flags):
    return set(np.flatnonzero(flags).tolist())


def act_in_every_row(journal, drawn):
    for row, (_, action) in enumerate(drawn):
        journal.acted(row, action)
    return [given for given, _ in drawn]


def row_of(observations, row):
    if isinstance(observations, dict):
        return {key: row_of(batch, row) for key, batch in observations.items()}
    return observations[row]
