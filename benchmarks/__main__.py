"""The benchmarks' command line: `python -m benchmarks [NAME]...` runs the named ones, or all of them."""

import sys
from importlib import import_module

NAMES = (
    "punctuality",
    "crowd",
    "budget",
    "verification",
    "startup",
    "backlog",
    "ledger",
    "end_to_end",
    "simulation",
    "lint",
    "migration",
)


def main() -> None:
    chosen = sys.argv[1:] or NAMES
    for name in chosen:
        if name not in NAMES:
            sys.exit(f"there is no benchmark called {name}; choose from {', '.join(NAMES)}")
        print(f"\n## {name}\n", flush=True)
        benchmark = import_module(f"benchmarks.{name}")
        benchmark.main()


if __name__ == "__main__":
    main()
