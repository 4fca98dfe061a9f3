"""The learning algorithms. Each reads like its paper."""
