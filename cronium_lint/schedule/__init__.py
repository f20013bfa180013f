"""Schedules: their text, and the instants at which they fire. Nothing here does I/O or reads the clock."""
