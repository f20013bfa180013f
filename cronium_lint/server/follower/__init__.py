"""Follows the registry for the dispatcher, and verifies it against default branches."""
