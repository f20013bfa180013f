"""The dispatcher, which plans slots, sends them to GitHub and records the answers. Start at loop.py."""
