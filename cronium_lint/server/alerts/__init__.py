"""Delivers the outbox's alerts to channels and issues."""
