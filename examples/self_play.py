"""Learns tic-tac-toe by self-play alone, and writes a model for Unity.

python examples/self_play.py
"""

from stable_baselines3 import PPO

from unity_gym import UnityAsyncEnv
from unity_gym.onnx import export
from unity_gym.sb3 import SelfPlay, Trainer

with UnityAsyncEnv("builtin:tictactoe", sensors=["board"], num_areas=32, seed=0) as env:
    trainer = Trainer(env)
    self_play = SelfPlay(save_steps=2_000, swap_steps=200, team_change=10_000)
    # Much entropy keeps the opponents varied, so that the model meets every kind of move.
    settings = {"ent_coef": 0.15, "learning_rate": 1e-3, "n_steps": 1024, "batch_size": 128}
    model = trainer.add(PPO, "UnityPolicy", self_play=self_play, seed=0, **settings)
    trainer.learn(80_000, progress_bar=True)

export(model, "TicTacToe.onnx")
print(f"Saved TicTacToe.onnx, with an Elo of {trainer.elo['TicTacToe']:.0f}")
