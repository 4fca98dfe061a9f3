"""Writes a model in Unity's format, node by node, and compares it with the original."""
