"""How well a model plays. Nothing here needs torch."""
