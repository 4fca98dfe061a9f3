"""An agent's memory stays with its slot."""

import numpy as np

from unity_gym._spaces.memories import AgentMemories


def test_a_memory_stays_with_its_slot_until_an_episode_starts():
    memories = AgentMemories(2)
    memories.store([7, -3], [[1, 2], [3, 4]])
    memories.store([10**12, 0], [[5, 6], [7, 8]])
    recalled = memories.recall([-3, 5, 7, 10**12, 0], [False, False, False, False, True])
    assert recalled.tolist() == [[3, 4], [0, 0], [1, 2], [5, 6], [0, 0]]
    assert recalled.dtype == np.float32
    recalled[:] = 9
    assert memories.recall([7], [False]).tolist() == [[1, 2]]


def test_there_may_be_no_agents_and_no_memory():
    assert AgentMemories(3).recall([], []).shape == (0, 3)
    assert AgentMemories(0).recall([1, 2], [True, False]).shape == (2, 0)
