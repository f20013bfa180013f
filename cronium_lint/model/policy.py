"""The policy: the operator's defaults and limits for many jobs at once."""

import json
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property, lru_cache, reduce
from typing import Any

from cronium_lint.base.errors import CroniumError, InvalidValue
from cronium_lint.base.text import did_you_mean, listed, quoted
from cronium_lint.model.entry import Entry
from cronium_lint.model.names import matches, normalize_pattern
from cronium_lint.model.options import (
    CALENDAR_OPTIONS,
    DEFAULT_CHANNEL,
    INPUT_PREFIX,
    OPTION_NAMES,
    OptionValue,
    likely_meant,
    options_from_json,
)
from cronium_lint.schedule.days_off import check_regions

# Only a workflow's owners may set these, in its annotations.
_OWNERS_OPTIONS = ("timezone", "ref", "idempotent", "ignore", *CALENDAR_OPTIONS)
_DEFAULTABLE_OPTIONS = [name for name in OPTION_NAMES if name not in _OWNERS_OPTIONS]


@dataclass(frozen=True)
class JobPolicy:
    """What a rule, or the policy as a whole, says about a job."""

    defaults: Mapping[str, OptionValue] = field(default_factory=dict)  # as the registry holds options
    max_runs_per_hour: int | None = None

    def defaults_for(self, entry: Entry) -> dict[str, OptionValue]:
        """Return the defaults that the entry's own options leave in force."""
        return {name: value for name, value in self.defaults.items() if name not in entry.options.written}

    def applied_to(self, entry: Entry) -> Entry:
        defaults = self.defaults_for(entry)
        if not defaults:
            return entry
        return entry.with_options(defaults)

    def overridden_by(self, later: "JobPolicy") -> "JobPolicy":
        defaults = {**self.defaults, **later.defaults}
        return JobPolicy(defaults, later.max_runs_per_hour or self.max_runs_per_hour)


NO_JOB_POLICY = JobPolicy()


@dataclass(frozen=True)
class PolicyRule:
    """One item of the `policy` setting."""

    pattern: str
    says: JobPolicy

    @cached_property
    def fixed_part(self) -> str:
        """The longest text that every matching name has. Looking for it rules out most names quickly."""
        before_brackets, _, _ = normalize_pattern(self.pattern).partition("[")
        return max(re.split("[*?]", before_brackets), key=len)


@dataclass(frozen=True)
class Policy:
    """The rules in order. Where several match a job, the later ones win."""

    rules: Sequence[PolicyRule]
    # A large registry is read again and again, and its jobs' names seldom change.
    _by_job: dict[str, JobPolicy] = field(default_factory=dict, compare=False, repr=False)

    def for_job(self, name: str) -> JobPolicy:
        if name not in self._by_job:
            self._by_job[name] = self._combine_rules(name.lower())
        return self._by_job[name]

    def _combine_rules(self, name: str) -> JobPolicy:
        matching = [
            rule.says for rule in self.rules if rule.fixed_part in name and matches(rule.pattern, name)
        ]
        if not matching:
            return NO_JOB_POLICY
        return reduce(JobPolicy.overridden_by, matching)


NO_POLICY = Policy([])


def read_policy(setting: Sequence[Mapping[str, Any]], channels: Collection[str] = ()) -> Policy:
    """Return the policy that the setting describes, or raise CroniumError. Its schema has been checked.

    Without `channels`, any channel may be named, since another process may have them.
    """
    rules = []
    for number, written in enumerate(setting, start=1):
        try:
            rule = _read_rule(written)
            _check_rule(rule, channels)
        except InvalidValue as error:
            where = f"rule {number} of the policy, for {quoted(written['match'])}"
            raise CroniumError(f"{where}: {error.message}", error.fix) from None
        rules.append(rule)
    return Policy(rules)


def policy_to_json(policy: Policy) -> str:
    rules = [[rule.pattern, rule.says.defaults, rule.says.max_runs_per_hour] for rule in policy.rules]
    return json.dumps(rules)


@lru_cache(maxsize=1)  # so that it keeps what it has worked out for each job
def policy_from_json(text: str) -> Policy:
    stored = json.loads(text)
    return Policy([PolicyRule(pattern, JobPolicy(defaults, limit)) for pattern, defaults, limit in stored])


def _read_rule(written: Mapping[str, Any]) -> PolicyRule:
    given = {}
    for name, value in written.get("defaults", {}).items():
        _check_may_be_default(name)
        given[name] = _as_in_annotation(value)
    limit = written.get("max-runs-per-hour")
    if limit is not None:
        limit = int(limit)  # JSON Schema takes 12.0 for an integer
    return PolicyRule(written["match"].strip(), JobPolicy(options_from_json(given).written, limit))


def _check_may_be_default(name: str) -> None:
    fix = "write it in the annotation instead"
    if name == "idempotent":
        raise InvalidValue("only a workflow's owners can vouch that it is idempotent", fix)
    if name in _OWNERS_OPTIONS or name.startswith(INPUT_PREFIX):
        raise InvalidValue(f"{quoted(name)} can't be a default", fix)
    if name not in _DEFAULTABLE_OPTIONS:
        otherwise = f"the defaults can be {listed(_DEFAULTABLE_OPTIONS)}"
        fix = did_you_mean(likely_meant(name), _DEFAULTABLE_OPTIONS, otherwise)
        raise InvalidValue(f"unknown option {quoted(name)}", fix)


def _as_in_annotation(value: object) -> object:
    """Return YAML's lists and dates as text, and any other value as it is."""
    if isinstance(value, list):
        return ",".join(str(item) for item in value)
    if isinstance(value, date):
        return str(value)
    return value


def _check_rule(rule: PolicyRule, channels: Collection[str]) -> None:
    options = options_from_json(rule.says.defaults)
    check_regions(options.days_off)
    unknown = unknown_channel(options.notify, channels)
    if unknown:
        raise unknown


def unknown_channel(named: Sequence[str], channels: Collection[str]) -> InvalidValue | None:
    """Return the error for the first of some names that isn't a channel, if any channels are set."""
    for name in named:
        if channels and name not in channels and name != DEFAULT_CHANNEL:
            fix = did_you_mean(name, channels, f"add it to 'channels', or use {listed(channels, 'or')}")
            return InvalidValue(f"there is no channel called {quoted(name)}", fix)
    return None
