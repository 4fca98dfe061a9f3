"""Any Unity ML-Agents build as a Gymnasium, PettingZoo or Stable-Baselines3 environment."""
