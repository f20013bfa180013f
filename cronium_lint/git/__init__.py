"""Everything that runs git. No other package starts a git process."""
