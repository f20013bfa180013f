"""The workflows that the lint benchmark reads: generated, or taken from a folder of real ones."""

import re
from itertools import cycle, islice
from pathlib import Path
from random import Random

_ZONES = ("UTC", "UTC", "Asia/Tokyo", "Europe/Berlin", "America/New_York")
_DAYS = ("* * *", "* * *", "* * MON-FRI", "* * 0", "1 * *")
_OPTIONS = ("", "", "idempotent", "skip-on-overtime deadline=10m", "once-per=day artifact=report")
_PLAIN_CONDITION = "github.event_name != 'push' || github.ref == 'refs/heads/main'"
_SCHEDULE_CONDITION = "github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'"
_DISPATCH = re.compile(r"(?m)^( +)workflow_dispatch:")
_HEAD = """\
name: Build {number}

on:
  push:
    branches: [main]
  workflow_dispatch:
    inputs:
      target:
        description: What to build
        type: string

permissions:
  contents: read

jobs:
"""
_JOB = """\
  job-{number}:
    if: {condition}
    runs-on: ubuntu-latest
    strategy:
      matrix:
        node: [20, 22]
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
"""
_STEP = """\
      # Comments are common, and each is a candidate for an annotation.
      - name: Step {number}
        env:
          TARGET: ${{{{ inputs.target || 'all' }}}}
        run: |
          npm ci --ignore-scripts
          npm run "build:$TARGET" -- --shard {number}
"""


def sample_workflows(total: int, real_folder: Path | None) -> list[str]:
    """Return `total` workflows, of which every third is annotated.

    They come from `real_folder`, over and over if it has too few. Without it they are generated, and average
    4 kB, as public workflows do.
    """
    random = Random(0)
    texts = []
    if real_folder:
        for path in sorted(real_folder.rglob("*.y*ml")):
            texts.append(path.read_text(encoding="utf-8"))
    else:
        for number in range(total):
            jobs = random.randint(1, 4)
            steps = random.randint(2, 9)
            texts.append(generate_workflow(jobs, steps, number))

    # Only a workflow with a `workflow_dispatch` key can be annotated. These stand in for the others.
    dispatchable = cycle([text for text in texts if _DISPATCH.search(text)])
    workflows = []
    for number, text in enumerate(islice(cycle(texts), total)):
        if number % 3 == 0:
            if not _DISPATCH.search(text):
                text = next(dispatchable)
            text = annotate(text, _random_annotation(random))
        workflows.append(text)
    return workflows


def generate_workflow(jobs: int, steps: int, number: int = 0) -> str:
    """Return a workflow with this many jobs, each of which has a checkout and `steps` more steps."""
    condition = _PLAIN_CONDITION
    if number % 4 == 3:  # about a quarter of scheduled workflows name the event, which costs the linter more
        condition = _SCHEDULE_CONDITION

    parts = [_HEAD.format(number=number)]
    for job in range(jobs):
        parts.append(_JOB.format(number=job, condition=condition))
        for step in range(steps):
            parts.append(_STEP.format(number=step))
    return "".join(parts)


def annotate(workflow: str, annotation: str) -> str:
    """Return the workflow with a `# cronium:` line above its `workflow_dispatch` key."""

    def add_comment(match: re.Match[str]) -> str:
        indent = match[1]
        return f"{indent}# cronium: {annotation}\n{match[0]}"

    return _DISPATCH.sub(add_comment, workflow, count=1)


def _random_annotation(random: Random) -> str:
    minute = random.randrange(60)
    hour = random.randrange(24)
    days = random.choice(_DAYS)
    zone = random.choice(_ZONES)
    options = random.choice(_OPTIONS)
    return f"'{minute} {hour} {days}' timezone={zone} {options}".strip()
