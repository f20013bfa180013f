"""The linter: its engine, its rules and its output formats."""
