"""Health, cause and repair (pure), and the pass that gathers the facts."""
