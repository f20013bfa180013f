"""The output formats. Each module has a `render` function that turns a report into text."""
