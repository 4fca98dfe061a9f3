"""A PettingZoo loop with turns and masks: a table of values learns to beat random tic-tac-toe.

python examples/turn_based.py
"""

from collections import defaultdict
from functools import cache

import numpy as np

import unity_gym

random = np.random.default_rng(0)
values = defaultdict(float)  # how good a board is for the side that has just moved


@cache
def after(board, cell):
    """Return a key for the board with one more own mark. Rotated and mirrored boards share it."""
    grid = (np.array(board) + np.eye(9)[cell]).reshape(3, 3)
    return min(np.rot90(side, turns).tobytes() for side in (grid, grid.T) for turns in range(4))


def play(env, *, learn):
    """Play one game as team 0, and return its result: 1, 0 or -1."""
    env.reset()
    previous = None
    for agent in env.agent_iter():
        observation, reward, terminated, truncated, info = env.last()
        board, ended = tuple(observation.tolist()), terminated or truncated
        allowed = np.flatnonzero(info["action_mask"])
        action = None if ended else random.choice(allowed)  # None after the episode's end

        if env.describe(agent).team == 0:  # the other team keeps its random move
            if ended:
                result = target = reward
            else:
                best = max(random.permutation(allowed), key=lambda c: values[after(board, c)])
                target = values[after(board, best)]
                if not learn or random.random() > 0.1:  # otherwise explore
                    action = best
            if learn and previous:  # the last move was as good as what it has led to
                values[previous] += 0.2 * (target - values[previous])
            previous = None if ended else after(board, action)

        env.step(action)
    return result


with unity_gym.env("builtin:tictactoe", sensors=["board"], seed=0) as env:
    for stage, games in [("before", 100), ("learning", 1000), ("after", 200)]:
        results = [play(env, learn=stage == "learning") for _ in range(games)]
        won, drawn, lost = (results.count(result) / games for result in (1, 0, -1))
        print(f"{stage:8} won {won:.0%}, drew {drawn:.0%}, lost {lost:.0%} of {games} games")
