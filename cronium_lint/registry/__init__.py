"""The registry: its format, where it is kept, and how it is filled."""
