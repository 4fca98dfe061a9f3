"""Learns tic-tac-toe by self-play alone, and writes a model for Unity.

python examples/self_play.py
"""

from stable_baselines3 import PPO
from torch.nn import ReLU

from unity_gym import UnityAsyncEnv
from unity_gym.onnx import export
from unity_gym.sb3 import SelfPlay, Trainer

network = {"net_arch": [128, 128], "activation_fn": ReLU}
settings = {"learning_rate": 3e-3, "n_steps": 1024, "batch_size": 256, "n_epochs": 5, "seed": 0}
settings["ent_coef"] = 0.15  # varied opponents, so that the model meets every kind of move
self_play = SelfPlay(save_steps=2_000, swap_steps=200, team_change=10_000)

with UnityAsyncEnv("builtin:tictactoe", sensors=["board"], num_areas=64, seed=0) as env:
    trainer = Trainer(env)
    model = trainer.add(PPO, "UnityPolicy", self_play=self_play, policy_kwargs=network, **settings)
    trainer.learn(25_000, progress_bar=True)

export(model, "TicTacToe.onnx")
print(f"Saved TicTacToe.onnx, with an Elo of {trainer.elo['TicTacToe']:.0f}")
