"""Adapters that reshape the runner's steps for one API each. They have no rules of their own."""
