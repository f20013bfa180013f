"""`dispatch --check`: really uses each setting and credential, and changes nothing."""

import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Literal

from cronium_lint.base.errors import CroniumError, missing_extra
from cronium_lint.base.instants import Clock
from cronium_lint.base.settings import is_postgresql_url
from cronium_lint.base.text import count
from cronium_lint.github.client import GitHub
from cronium_lint.github.dispatches import workflow_states
from cronium_lint.github.repositories import identify
from cronium_lint.model.options import DEFAULT_CHANNEL
from cronium_lint.registry.document import read_record
from cronium_lint.registry.export import jobs_in
from cronium_lint.registry.stores import open_store, read_existing
from cronium_lint.server.ledger.ledger import Ledger, NoLedger
from cronium_lint.server.service.options import DispatchOptions

Severity = Literal["ok", "note", "problem", "fatal"]

_UNTESTED = "write access to Actions and Issues can't be tested without using it, so check that it is granted"
_API_URL_HINT = "check the token, and api-url: it ends in /api/v3 on Enterprise Server, and /api/v1 on Gitea"
_STATES = {
    "disabled_manually": "disabled: someone switched it off on GitHub",
    "disabled_inactivity": "disabled: GitHub switched it off after 60 days without activity",
    "disabled_fork": "disabled, because the repository is a fork",
    "deleted": "not on the default branch",
}


@dataclass(frozen=True)
class Check:
    subject: str
    result: Severity
    detail: str


def run_checks(orders: DispatchOptions, clock: Clock) -> list[Check]:
    settings = orders.settings
    registry, records = _registry(orders)
    checks = [registry, _tried("ledger", lambda: _ledger(settings.state, clock)), *_alerting(orders)]
    if orders.listen:
        checks.append(_tried("listen", _page))
    for name, record in records.items():
        checks += _entries(name, record, settings.channels)
    try:
        github = GitHub.connect(settings.api_url, os.environ, clock)
        actor = github.credentials.actor()
    except CroniumError as error:
        return [Check("credential", "fatal", str(error)), *checks]
    with ThreadPoolExecutor(8) as workers:
        asked = list(workers.map(partial(_repository, github), records, records.values()))
    credential = _credential(settings.api_url, actor, [was_read for was_read, _ in asked])
    return [*credential, *checks, *(problem for _, problems in asked for problem in problems)]


def _credential(api_url: str, actor: str | None, were_read: Sequence[bool]) -> Iterator[Check]:
    """A workflow's own token names no user, and neither does an address where everything is 404."""
    if actor or any(were_read):
        yield Check("credential", "ok", f"{api_url} accepts it" + (f", as {actor}" if actor else ""))
        yield Check("credential", "note", _UNTESTED)
    else:
        detail = f"{api_url} named no user for it, and no repository was read; {_API_URL_HINT}"
        yield Check("credential", "problem" if were_read else "note", detail)


def _registry(orders: DispatchOptions) -> tuple[Check, Mapping[str, object]]:
    """With each repository's record."""
    try:
        store = open_store(orders.settings, os.environ)
        document = store.read() if orders.scan else read_existing(store)
        jobs = count(len(jobs_in(document)) if document else 0, "job")
    except CroniumError as error:
        return Check("registry", "fatal", str(error)), {}
    records = document["repositories"] if document else {}
    return Check("registry", "ok", f"{store.location} has {jobs}"), records


def _page() -> str:
    try:
        import_module("cronium_lint.server.web.server")
    except ImportError:
        raise missing_extra("--listen") from None
    return "the 'server' extra is installed; the port was not opened"


def _tried(subject: str, attempt: Callable[[], str]) -> Check:
    try:
        return Check(subject, "ok", attempt())
    except CroniumError as error:
        return Check(subject, "fatal", str(error))


def _ledger(state: str, clock: Clock) -> str:
    try:
        with Ledger(state, clock) as ledger, ledger.write():
            return f"{ledger.location} can be written"
    except NoLedger:
        if not is_postgresql_url(state) and not os.access(Path(state).absolute().parent, os.W_OK):
            raise CroniumError(
                f"{state} can't be created", "check that its folder exists and is writable"
            ) from None
        return "there is none yet, and the dispatcher will create it"


def _alerting(orders: DispatchOptions) -> Iterator[Check]:
    from cronium_lint.server.alerts.channels import open_channels
    from cronium_lint.server.check_ins import try_services

    settings = orders.settings
    if settings.channels:
        yield _tried(
            "channels",
            lambda: f"{count(len(open_channels(settings.channels)), 'URL')} understood; nothing was sent",
        )
        if DEFAULT_CHANNEL not in settings.channels:
            lost = "cronium's own alerts, and those of jobs without notify=, reach nobody"
            yield Check("channels", "problem", f"none is called {DEFAULT_CHANNEL}, so {lost}")
    if settings.check_ins:
        yield _tried("check-ins", lambda: try_services(settings))


def _entries(name: str, record: object, channels: Collection[str]) -> Iterator[Check]:
    """What is wrong with a repository's record, without asking GitHub."""
    try:
        usable, unusable = read_record(name, record)
    except CroniumError as error:
        yield Check(name, "problem", str(error))
        return
    yield from (Check(f"{name}/{file}", "problem", why) for file, why in unusable.items())
    for file, entries in usable.items():
        wanted = {channel for entry in entries for channel in entry.options.notify}
        for channel in sorted(wanted - {DEFAULT_CHANNEL, *channels}):
            yield Check(f"{name}/{file}", "problem", f"notify={channel} names no channel in the settings")


def _repository(github: GitHub, name: str, record: object) -> tuple[bool, list[Check]]:
    """Whether GitHub let us read it, and what would keep its jobs from running."""
    try:
        files = list(read_record(name, record)[0])
    except CroniumError:  # reported with the entries
        files = []
    was_read = False
    try:
        is_archived, was_read = identify(github, name).archived, True
        if is_archived:
            return True, [Check(name, "problem", "the repository is archived, so no workflow can run")]
        states = workflow_states(github, name)
    except CroniumError as error:
        return was_read, [Check(name, "problem", str(error))]
    return True, [
        Check(f"{name}/{file}", "problem", f"the workflow is {_STATES.get(state, state.replace('_', ' '))}")
        for file in files
        if (state := states.get(file, "deleted")) != "active"
    ]
