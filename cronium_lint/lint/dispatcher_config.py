"""What `lint --config` takes from the dispatcher's settings file: its policy, and its channels' names."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from posixpath import basename

from cronium_lint.base import config_file
from cronium_lint.base.errors import CroniumError
from cronium_lint.base.settings import file_schema
from cronium_lint.lint.context import RuleContext
from cronium_lint.lint.rules.policy import harmful_defaults, over_limit, unknown_channels
from cronium_lint.model.names import is_repository_name
from cronium_lint.model.policy import JobPolicy, Policy, read_policy
from cronium_lint.workflow.problem import Problem


@dataclass(frozen=True)
class DispatcherConfig:
    """A settings file, and the owner/name to match its rules with if that isn't the clone's origin."""

    policy: Policy
    channels: Collection[str]
    repository: str | None

    def with_defaults(self, context: RuleContext) -> RuleContext:
        """Return a workflow's context with the entries that the dispatcher would go by."""
        policy = self._policy_for(context)
        schedules = []
        for scheduled in context.workflow.schedules:
            schedules.append(scheduled._replace(entry=policy.applied_to(scheduled.entry)))
        before = context.before
        if before is not None:
            before = before._replace(entries=[policy.applied_to(entry) for entry in before.entries])
        return replace(context, workflow=context.workflow._replace(schedules=schedules), before=before)

    def check(self, context: RuleContext) -> list[Problem]:
        """Return the warnings about a context that `with_defaults` has returned."""
        return [
            *over_limit(context, self._policy_for(context).max_runs_per_hour),
            *harmful_defaults(context),
            *unknown_channels(context, self.channels),
        ]

    def _policy_for(self, context: RuleContext) -> JobPolicy:
        repository = self.repository or context.repository.name
        if repository is None and any(rule.pattern != "*" for rule in self.policy.rules):
            message = "the policy's rules go by a repository's name, and this one has no origin to tell it"
            raise CroniumError(message, "pass --repo OWNER/NAME")
        return self.policy.for_job(f"{repository}/{basename(context.path)}")


def read_config(path: Path, repository: str | None) -> DispatcherConfig:
    """Read a settings file without its ${VARIABLES}, since whoever lints has none of its secrets."""
    if repository is not None and not is_repository_name(repository):
        raise CroniumError("--repo is not a repository's name", "write it like acme/app")
    settings = config_file.read(path, file_schema())
    channels = list(settings.get("channels", ()))
    return DispatcherConfig(read_policy(settings.get("policy", ()), channels), channels, repository)
