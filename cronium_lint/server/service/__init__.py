"""Runs the dispatcher and its background work side by side."""
