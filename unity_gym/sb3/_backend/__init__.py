"""The only code that uses or overrides the private names of Stable-Baselines3.

`pyproject.toml` has an upper bound on its version. Raise that only after `tests/sb3` has passed.
"""
