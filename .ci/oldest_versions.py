"""Prints pip constraints that hold each dependency at the oldest version that pyproject.toml allows."""

import re
import sys
import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))["project"]
for requirement in project["dependencies"] + project["optional-dependencies"]["server"]:
    match = re.match(r"(?P<name>[\w.-]+)(\[.*\])?>=(?P<oldest>[\d.]+)", requirement)
    if not match:
        sys.exit(f"{requirement} has no oldest version; give it one with >=")
    print(f"{match['name']}=={match['oldest']}")
