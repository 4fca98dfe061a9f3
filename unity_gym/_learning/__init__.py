"""From an env's batches to trained networks. Nothing here imports Stable-Baselines3."""
