"""An old generation's life cycle around an agent, which only supplies the game."""

import io
from collections import deque
from dataclasses import dataclass

import numpy as np
from PIL import Image

from tests.players.old.generations import require
from unity_gym._builtin import Action, Agent, Behavior


@dataclass(frozen=True)
class Brain(Behavior):
    """A behavior with the settings of old builds."""

    external: bool = True
    resets_on_done: bool = True
    stack: int = 1
    states: int = 0  # if not 0, the vector is one state out of so many
    memory: int = 0  # fixed only in API-1 and API-2
    gray: tuple = ()  # which cameras

    @property
    def action_sizes(self):
        return self.branches or (self.continuous,)

    @property
    def action_length(self):
        return len(self.branches) or self.continuous


@dataclass(frozen=True)
class Camera:
    height: int
    width: int
    gray: bool


@dataclass(frozen=True)
class Info:
    """One record."""

    body: "Body"
    id: int
    vector: list
    images: list
    reward: float
    done: bool
    maxed: bool
    forbidden: list
    text: str
    previous_action: list
    previous_text: str
    memories: list


class _OldAgent(Agent):
    """Goes between a scene's class and `Agent`, so that its endings come to the body."""

    def end_episode(self, *, interrupted=False):
        self.body.end_episode(interrupted=interrupted)


class Body:
    def __init__(self, academy, agent):
        self.academy, self.agent, self.generation = academy, agent, academy.generation
        self.brain = Brain(**vars(agent.behavior))
        self.id = academy.draw_id()
        self.done = self.maxed = self.retired = self.end_reported = False
        self.vector = []
        agent.body = self
        agent.__class__ = type(type(agent).__name__, (type(agent), _OldAgent), {})

    def measure(self):
        """Return the size of one vector, and the cameras."""
        vector, pictures = self._look()
        cameras = [Camera(*p.shape[:2], i in self.brain.gray) for i, p in enumerate(pictures)]
        return self.brain.states or len(vector), cameras

    def restart(self):
        self.steps = self.agent.decisions = 0
        self.frames = deque(maxlen=self.brain.stack)
        self.forget_action()
        self.agent.begin_episode()

    def forget_action(self):
        self.take([0.0] * self.brain.action_length)

    def take(self, action, text="", memories=(), value=0.0):
        name, length = self.brain.name, self.brain.action_length
        require(len(action) == length, f"{name} takes {length} numbers, not {action}")
        for choice, size in zip(action, self.brain.branches, strict=False):
            require(choice in range(size), f"{name} has no choice {choice}")
        self.action, self.text_action, self.memories = list(action), text, list(memories)
        self.agent.value = value

    def end_episode(self, *, interrupted=False):
        if self.generation.ending == "flag":
            self.done = True
            self.maxed |= interrupted
            return
        stale = self.generation.ending == "stale record"
        if not self.end_reported:
            self.reported_id = self.id
        if stale or not self.end_reported:  # a stale record can come twice, under the old id
            self._queue(self.reported_id, done=True, maxed=interrupted, fresh=not stale)
        self.end_reported = True
        if stale:
            self.id = self.academy.draw_id()
        self.restart()

    def report(self):
        if self.retired:
            if self.generation.lockstep:
                self.agent.reward = self.last_reward
                self._queue(self.id, done=True, maxed=False)
            return
        if self.done and self.brain.resets_on_done:
            reward = self.agent.reward
            self.restart()
            self.agent.reward = reward
        self._queue(self.id, self.done, self.maxed)
        self.retired = self.done and not self.brain.resets_on_done
        self.done = self.maxed = self.end_reported = False
        self.agent.decisions += 1

    def act(self):
        if self.retired or (self.done and self.generation.lockstep):
            return
        self.steps += 1
        if self.brain.branches:
            self.agent.act(Action(discrete=tuple(map(int, self.action))))
        else:
            self.agent.act(Action(continuous=tuple(self.action)))
        if 0 < self.agent.max_step <= self.steps:
            self.agent.end_episode(interrupted=True)

    def reset(self):
        """Obey RESET, which mostly leaves the done flag and the reward for the next record."""
        reward, self.retired = self.agent.reward, False
        self.restart()
        self.agent.reward = reward
        if self.generation.lockstep:
            self.done, self.agent.reward = False, 0.0
        elif not self.brain.resets_on_done:
            self.done = self.maxed = False

    def _look(self):
        readings = [sensor.observe().values for sensor in self.agent._sensors]
        vector = [x for values in readings if values.ndim == 1 for x in values.tolist()]
        return vector, [values for values in readings if values.ndim == 3]

    def _queue(self, agent_id, done, maxed, fresh=True):
        vector, pictures = self._look()
        if fresh:
            self.frames.append(vector)
            missing = [0.0] * len(vector) * (self.brain.stack - len(self.frames))
            self.vector = missing + [x for frame in self.frames for x in frame]
        info = Info(
            body=self,
            id=agent_id,
            vector=self.vector,
            images=[self._encode(picture) for picture in pictures],
            reward=float(np.float32(self.agent.reward)),
            done=done,
            maxed=maxed,
            forbidden=list(self.agent.forbidden()),
            text=getattr(self.agent, "text", ""),
            previous_action=self.action,
            previous_text=self.text_action,
            memories=self.memories,
        )
        self.academy.infos[self.brain].append(info)
        self.last_reward, self.agent.reward = self.agent.reward, 0.0

    def _encode(self, picture):
        file = io.BytesIO()
        Image.fromarray(picture).save(file, self.generation.image_format)
        return file.getvalue()
