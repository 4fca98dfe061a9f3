"""Train on `builtin:balance` with the README's command, and draw the result beside random play.

    python tools/draw_learned_agent.py docs/images/learned.gif

The scene has no camera, so each frame is drawn from the agent's observation. Both sides show the
first 100 decisions with one seed. No episode is picked out.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

import unity_gym
from unity_gym._builtin.scenes.balance import MAX_TILT
from unity_gym.onnx import OnnxPolicy

BUILD, STEPS, DECISIONS = "builtin:balance", 30_000, 100
WIDTH, HEIGHT = 280, 190  # of one side
OVERSAMPLING = 3  # drawing large and shrinking gives smooth edges
BALL_RADIUS = 0.13
BACK, PLATE, EDGE, SHADOW = "#1b2030", "#5c6bc0", "#c5cae9", "#3f4a94"
BALL, DROPPED, TEXT = "#ffc93c", "#ff5252", "#eceff8"


def train(folder: str) -> Path:
    """Return the model that `unity-gym train` writes."""
    command = ["train", BUILD, "--num-areas", "8", "--steps", str(STEPS), "--seed", "0"]
    subprocess.run([sys.executable, "-m", "unity_gym", *command], cwd=folder, check=True)
    return Path(folder, "results", "balance", "Balance.onnx")


def play(title: str, policy: OnnxPolicy | None) -> list[Image.Image]:
    """Return a frame for each decision. Without a policy, the actions are random."""
    frames, drops = [], 0
    with unity_gym.UnityEnv(BUILD, seed=1) as env:
        env.action_space.seed(1)
        env.reset()
        for _ in range(DECISIONS):
            action = policy.act(env) if policy else env.action_space.sample()
            observation, _, terminated, truncated, _ = env.step(action)
            drops += terminated
            frames.append(draw(observation, title, drops, terminated))
            if terminated or truncated:
                env.reset()
    print(f"{title}: {drops} balls dropped")
    return frames


def draw(observation: np.ndarray, title: str, drops: int, has_dropped: bool) -> Image.Image:
    """Return a picture of the plate and the ball."""
    slope, ball = np.sin(MAX_TILT * observation[:2]), observation[2:4]
    width, height = WIDTH * OVERSAMPLING, HEIGHT * OVERSAMPLING
    scale = width / 4

    def pixel(x: float, y: float, lift: float = 0.0) -> tuple[float, float]:
        up = lift - slope @ (x, y)
        return width / 2 + scale * (x + 0.45 * y), height / 2 - scale * (0.4 * y + 0.6 * up)

    image = Image.new("RGB", (width, height), BACK)
    pen = ImageDraw.Draw(image)
    corners = [pixel(x, y) for x, y in ((-1, -1), (1, -1), (1, 1), (-1, 1))]
    pen.polygon(corners, PLATE, EDGE, width=OVERSAMPLING)
    radius = BALL_RADIUS * scale
    if not has_dropped:
        x, y = pixel(*ball)
        pen.ellipse((x - radius, y - radius / 2, x + radius, y + radius / 2), SHADOW)
    pen.circle(pixel(*ball, lift=1.4 * BALL_RADIUS), radius, DROPPED if has_dropped else BALL)
    font = ImageFont.load_default(16 * OVERSAMPLING)
    pen.text((width / 2, 0.09 * height), title, TEXT, font, anchor="mm")
    pen.text((width / 2, 0.91 * height), f"Balls dropped: {drops}", TEXT, font, anchor="mm")
    return image.reduce(OVERSAMPLING)


def main(path: str) -> None:
    """Train, play, and write the GIF."""
    with tempfile.TemporaryDirectory() as folder:
        trained = play(f"After {STEPS:,} training steps", OnnxPolicy(train(folder)))
    sides = zip(play("Random actions", None), trained, strict=True)
    frames = [Image.fromarray(np.hstack(pair)).quantize(32) for pair in sides]
    frames[0].save(path, save_all=True, append_images=frames[1:], duration=100, loop=0)


if __name__ == "__main__":
    main(sys.argv[1])
