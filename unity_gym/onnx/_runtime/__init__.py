"""Runs a model in Unity's format. Nothing here needs torch."""
