"""The learners of `unity-gym train`: PPO, MA-POCA and SAC, and their buffers."""
