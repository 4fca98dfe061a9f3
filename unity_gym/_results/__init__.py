"""How well a model plays, and what a run has left. Nothing here needs torch."""
