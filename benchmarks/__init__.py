"""cronium's benchmarks, whose figures are in docs/performance.md.

Each one measures one thing and prints a Markdown table. Where it can, it measures a peer in the same run, or
compares the result with the least that is possible.
"""
