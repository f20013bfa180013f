"""`dispatch --check`, which really uses each setting and credential, and changes nothing."""

import os
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from cronium_lint.base.errors import CroniumError
from cronium_lint.base.instants import Clock, readable
from cronium_lint.base.locations import is_git_url, is_postgresql_url
from cronium_lint.base.settings import Settings
from cronium_lint.base.text import count, quoted
from cronium_lint.github.auth import API_URL_HINT
from cronium_lint.github.client import GitHub
from cronium_lint.github.dispatches import workflow_states
from cronium_lint.github.errors import GitHubError, NoAnswer, RateLimited
from cronium_lint.github.repositories import identify
from cronium_lint.github.rest import PAGE_SIZE
from cronium_lint.github.summaries import Detail, NoGraphQL, Summary, summarize
from cronium_lint.github.transport import Exchange, Reply
from cronium_lint.model.names import matches, owners_of
from cronium_lint.model.options import DEFAULT_CHANNEL
from cronium_lint.model.policy import Policy, read_policy
from cronium_lint.registry.document import empty_registry, read_record
from cronium_lint.registry.export import jobs_in
from cronium_lint.registry.stores import open_store, read_existing
from cronium_lint.server.alerts.channels import open_channels
from cronium_lint.server.check_ins import try_services
from cronium_lint.server.ledger.ledger import Ledger, NoLedger
from cronium_lint.server.service.access_checks import check_access
from cronium_lint.server.service.checks import Check, attempt
from cronium_lint.server.service.connections import leaving_the_reserve
from cronium_lint.server.service.options import DispatchOptions
from cronium_lint.server.web.listener import require_server_extra

_REPOSITORIES_AT_ONCE = 8
_MOST_CALLS = 50  # on a server that has GraphQL
_OVER_MOST_CALLS = f"--check stops at {_MOST_CALLS} calls"
_STATES_IN_WORDS = {
    "disabled_manually": "disabled: someone switched it off on GitHub",
    "disabled_inactivity": "disabled: GitHub switched it off after 60 days without activity",
    "disabled_fork": "disabled, because the repository is a fork",
    "deleted": "not on the default branch",
}


@dataclass(frozen=True)
class _RepositoryCheck:
    """What GitHub said about one repository."""

    was_read: bool
    problems: list[Check]  # what would keep its jobs from running
    cut_short: str = ""  # why REST wasn't asked the rest, if it wasn't


class _CallCounter:
    """An Exchange that counts the requests which pass through it, those for an App's tokens included."""

    def __init__(self, exchange: Exchange) -> None:
        self._exchange = exchange
        self._calls = 0

    def __call__(self, *arguments: Any, **options: Any) -> Reply:
        self._calls += 1
        return self._exchange(*arguments, **options)

    def has_room_for(self, calls: int) -> bool:
        return self._calls + calls <= _MOST_CALLS


def run_checks(options: DispatchOptions, clock: Clock) -> list[Check]:
    settings = options.settings
    registry_check, records = _check_registry(options)
    local_checks = [registry_check, attempt("ledger", partial(_try_ledger, settings.state, clock))]
    local_checks += _check_alerting(settings)
    local_checks += _check_policy(read_policy(settings.policy), records)
    if settings.listen:
        local_checks.append(attempt("listen", _try_page))
    for name, record in records.items():
        local_checks += _check_record(name, record, settings.channels)

    try:
        github = GitHub.connect(settings, os.environ, clock)
        counter = _CallCounter(github.server.exchange)
        github.server.exchange = counter
        actor = github.credentials.actor()
    except CroniumError as error:
        return [Check("credential", "fatal", str(error)), *local_checks]
    owners = owners_of(records)
    with leaving_the_reserve(github, settings.state) as github:
        access_checks = check_access(github, settings, owners)
        repositories = _check_repositories(github, counter, records)

    credential_check = _check_credential(settings.api_url, actor, repositories)
    checks = [credential_check, *access_checks, *_check_expiry(github), *local_checks]
    for repository in repositories:
        checks += repository.problems
    return checks + _note_what_was_cut_short(repositories)


def _check_registry(options: DispatchOptions) -> tuple[Check, Mapping[str, object]]:
    """Return the registry's check, and its records by name."""
    try:
        store = open_store(options.settings, os.environ)
        if options.settings.scan:
            _require_writable(options.settings.registry)
            document = store.read() or empty_registry()
        else:
            document = read_existing(store)
    except CroniumError as error:
        return Check("registry", "fatal", str(error)), {}
    jobs = count(len(jobs_in(document)), "job")
    detail = f"{store.location} has {jobs}"
    if options.settings.scan and not document["repositories"]:
        detail += " until the first scan"
    return Check("registry", "ok", detail), document["repositories"]


def _require_writable(location: str) -> None:
    """Raise if the location is a file's, and no file can be created there."""
    if is_git_url(location) or is_postgresql_url(location):
        return
    if not os.access(Path(location).absolute().parent, os.W_OK):
        raise CroniumError(f"{location} can't be created", "check that its folder exists and is writable")


def _try_ledger(state: str, clock: Clock) -> str:
    try:
        with Ledger(state, clock, migrate=False) as ledger, ledger.write():
            if ledger.is_outdated:
                return f"{ledger.location} can be written, and any other command will upgrade its format"
            return f"{ledger.location} can be written"
    except NoLedger:
        _require_writable(state)
        return "there is none yet, and the dispatcher will create it"


def _try_page() -> str:
    require_server_extra()
    # A dispatcher that is running may have the port.
    return "the page can be served; its port was not tried"


def _check_alerting(settings: Settings) -> list[Check]:
    checks = []
    if settings.channels:
        checks.append(attempt("channels", partial(_try_channels, settings.channels)))
        if DEFAULT_CHANNEL not in settings.channels:
            consequence = "cronium's own alerts, and those of jobs without notify=, reach nobody"
            checks.append(Check("channels", "problem", f"none is called {DEFAULT_CHANNEL}, so {consequence}"))
    if settings.check_ins:
        checks.append(attempt("check-ins", partial(try_services, settings)))
    return checks


def _check_policy(policy: Policy, records: Mapping[str, object]) -> list[Check]:
    if not policy.rules:
        return []
    jobs = jobs_in({"repositories": records})
    unmatched = {rule.pattern for rule in policy.rules if not any(matches(rule.pattern, job) for job in jobs)}
    checks = [Check("policy", "ok", f"{count(len(policy.rules), 'rule')} understood")]
    for pattern in sorted(unmatched):
        checks.append(
            Check("policy", "note", f"the rule for {quoted(pattern)} matches no job in the registry")
        )
    return checks


def _try_channels(urls: Mapping[str, str]) -> str:
    channels = open_channels(urls)
    return f"{count(len(channels), 'URL')} understood; nothing was sent"


def _check_record(name: str, record: object, channels: Collection[str]) -> list[Check]:
    """Return what is wrong with a repository's record, without asking GitHub."""
    try:
        workflows, errors = read_record(name, record)
    except CroniumError as error:
        return [Check(name, "problem", str(error))]
    checks = [Check(f"{name}/{file}", "problem", message) for file, message in errors.items()]
    for file, entries in workflows.items():
        notified: set[str] = set()
        for entry in entries:
            notified.update(entry.options.notify)
        for channel in sorted(notified - {DEFAULT_CHANNEL, *channels}):
            checks.append(
                Check(f"{name}/{file}", "problem", f"notify={channel} names no channel in the settings")
            )
    return checks


def _check_repositories(
    github: GitHub, counter: _CallCounter, records: Mapping[str, object]
) -> list[_RepositoryCheck]:
    """Check every repository by GraphQL, and by REST as many as the calls allow. Without GraphQL, all."""
    files = {name: _registered_files(name, record) for name, record in records.items()}
    try:
        summaries = _summarize_all(github, records)
    except NoGraphQL:
        with ThreadPoolExecutor(_REPOSITORIES_AT_ONCE) as threads:
            return list(threads.map(partial(_check_by_rest, github), files.keys(), files.values()))

    checks = {}
    for name in records:  # first those of which nothing is known
        if name in summaries:
            continue
        if counter.has_room_for(2):
            checks[name] = _check_by_rest(github, name, files[name])
        else:
            checks[name] = _RepositoryCheck(was_read=False, problems=[], cut_short=_OVER_MOST_CALLS)
    for name, summary in summaries.items():
        if isinstance(summary, GitHubError):
            checks[name] = _failed(name, summary, was_read=False)
        else:
            checks[name] = _check_summary(github, counter, name, files[name], summary)
    return [checks[name] for name in records]


def _registered_files(name: str, record: object) -> list[str]:
    try:
        workflows, _ = read_record(name, record)
    except CroniumError:  # `_check_record` reports that
        return []
    return list(workflows)


def _summarize_all(github: GitHub, names: Collection[str]) -> dict[str, Summary | GitHubError]:
    by_scope = defaultdict(list)
    for name in names:
        by_scope[github.scope(name)].append(name)
    summaries = {}
    for names_in_scope in by_scope.values():
        for name, summary in summarize(github, names_in_scope, Detail.FILE_NAMES).items():
            if not isinstance(summary, NoAnswer):  # REST may yet answer
                summaries[name] = summary
    return summaries


def _check_summary(
    github: GitHub, counter: _CallCounter, name: str, files: Sequence[str], summary: Summary
) -> _RepositoryCheck:
    identity = summary.repository.identity
    if identity.archived:
        return _archived(name)

    states = dict.fromkeys(summary.file_names, "active")  # only REST tells which are disabled
    pages = len(summary.file_names) // PAGE_SIZE + 1
    if not counter.has_room_for(pages):
        return _RepositoryCheck(True, _check_states(name, files, states), cut_short=_OVER_MOST_CALLS)
    try:
        states_by_rest = workflow_states(github, identity.name)
    except RateLimited as error:
        return _RepositoryCheck(True, _check_states(name, files, states), cut_short=error.message)
    except CroniumError as error:
        return _failed(name, error, was_read=True)
    states = {file: state for file, state in states_by_rest.items() if file in summary.file_names}
    return _RepositoryCheck(was_read=True, problems=_check_states(name, files, states))


def _check_by_rest(github: GitHub, name: str, files: Sequence[str]) -> _RepositoryCheck:
    try:
        identity = identify(github, name)
    except CroniumError as error:
        return _failed(name, error, was_read=False)
    if identity.archived:
        return _archived(name)
    try:
        states = workflow_states(github, name)
    except CroniumError as error:
        return _failed(name, error, was_read=True)
    return _RepositoryCheck(was_read=True, problems=_check_states(name, files, states))


def _check_states(name: str, files: Sequence[str], states: Mapping[str, str]) -> list[Check]:
    problems = []
    for file in files:
        state = states.get(file, "deleted")
        if state != "active":
            words = _STATES_IN_WORDS.get(state, state.replace("_", " "))
            problems.append(Check(f"{name}/{file}", "problem", f"the workflow is {words}"))
    return problems


def _archived(name: str) -> _RepositoryCheck:
    problem = Check(name, "problem", "the repository is archived, so no workflow can run")
    return _RepositoryCheck(was_read=True, problems=[problem])


def _failed(name: str, error: CroniumError, *, was_read: bool) -> _RepositoryCheck:
    if isinstance(error, RateLimited):  # which is no fault of the repository's
        return _RepositoryCheck(was_read, problems=[], cut_short=error.message)
    return _RepositoryCheck(was_read, problems=[Check(name, "problem", str(error))])


def _note_what_was_cut_short(repositories: Sequence[_RepositoryCheck]) -> list[Check]:
    """Return one note for all that wasn't asked, if there is any."""
    cut_short = [repository for repository in repositories if repository.cut_short]
    if not cut_short:
        return []
    total = len(repositories)
    unread = len([repository for repository in cut_short if not repository.was_read])
    if unread:
        what = f"{unread:,} of {total:,} repositories weren't checked"
    else:
        read = total - len(cut_short)
        what = f"only the first {read:,} of {total:,} repositories were checked for disabled workflows"
    detail = f"{what}, because {cut_short[0].cut_short}; the watchdog notices if the others' jobs don't run"
    return [Check("repositories", "note", detail)]


def _check_credential(api_url: str, actor: str | None, repositories: Sequence[_RepositoryCheck]) -> Check:
    """Say whether the credential was seen to work.

    A workflow's own token names no user, and neither does an address at which everything is 404. Only a
    repository that could be read tells the two apart.
    """
    if actor:
        return Check("credential", "ok", f"{api_url} accepts it, as {actor}")
    if any(repository.was_read for repository in repositories):
        return Check("credential", "ok", f"{api_url} accepts it")
    fix = f"check the token, and that {API_URL_HINT}"
    detail = f"{api_url} showed neither its user nor a repository; {fix}"
    if any(not repository.cut_short for repository in repositories):
        return Check("credential", "problem", detail)
    return Check("credential", "note", detail)


def _check_expiry(github: GitHub) -> list[Check]:
    expires_at = github.credentials.expires_at()  # GitHub has told us with the actor
    if expires_at is None:
        return []
    return [Check("credential", "note", f"the token expires on {readable(expires_at)}")]
