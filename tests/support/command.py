"""A driver that runs cronium's command line inside the test's process."""

import json
from dataclasses import dataclass

from click.testing import CliRunner

from cronium_lint.cli import cronium as entry_point


@dataclass
class Result:
    """A finished command's exit status and output."""

    status: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)


class Cronium:
    """The real `cronium` command, run in this process on the test's clock. A traceback fails the test."""

    def __init__(self, clock):
        self.clock = clock

    def __call__(self, *arguments, status=None, env=None, stdin=None):
        """Run the command and return its Result. If `status` is given, assert that it exits with that."""
        finished = CliRunner().invoke(
            entry_point,
            [str(argument) for argument in arguments],
            obj=self.clock,
            env=env,
            input=stdin,
            catch_exceptions=False,
        )
        result = Result(finished.exit_code, finished.stdout, finished.stderr)
        if status is not None:
            assert result.status == status, f"exit {result.status}\n{result.stdout}\n{result.stderr}"
        return result

    def json(self, *arguments, **options):
        """Run the command with `--format json`, and return its parsed output."""
        result = self(*arguments, "--format", "json", **options)
        return result.json
