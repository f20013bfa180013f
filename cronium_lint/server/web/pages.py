"""The status page's HTML, and the filters that its templates use."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from cronium_lint import __version__
from cronium_lint.base.durations import format_duration
from cronium_lint.base.instants import NEVER, clock_time, day_and_time, readable
from cronium_lint.base.redaction import redact
from cronium_lint.base.text import count, printable
from cronium_lint.model.names import is_glob, matches
from cronium_lint.schedule.words import in_words
from cronium_lint.server.model.health import Health
from cronium_lint.server.model.job import Job
from cronium_lint.server.model.outcome import State
from cronium_lint.server.model.slot import Slot
from cronium_lint.server.report.forecast import Forecast
from cronium_lint.server.report.slots import label, lateness, next_step, run_result
from cronium_lint.server.report.status import JobStatus, Situation, pauses_in_force
from cronium_lint.server.web import charts
from cronium_lint.server.web.snapshot import Snapshot

ROWS_PER_PAGE = 50

# A tone is a class in style.css.
_HEALTH_TONES = {
    Health.OK: "good",
    Health.UNKNOWN: "doubt",
    Health.RUNNING: "busy",
    Health.PAUSED: "frozen",
}
_STATE_TONES = {
    State.QUEUED: "busy",
    State.SENDING: "busy",
    State.SENT: "good",
    State.SKIPPED: "quiet",
    State.MISSED: "bad",
    State.REFUSED: "bad",
    State.UNKNOWN: "doubt",
}


@dataclass(frozen=True, kw_only=True)
class Query:
    """Which jobs the overview lists."""

    search: str = ""  # part of a name, or a glob
    health: str = ""
    page: int = 1

    def selects(self, status: JobStatus) -> bool:
        if self.health and status.health != self.health:
            return False
        if is_glob(self.search):
            return matches(self.search, status.job.name)
        return self.search.lower() in status.job.name.lower()


def overview_page(snapshot: Snapshot, day: Forecast, query: Query) -> str:
    """Return the front page, with the charts and one page of jobs."""
    selected = [status for status in snapshot.statuses if query.selects(status)]
    pages = max(ceil(len(selected) / ROWS_PER_PAGE), 1)
    page = min(query.page, pages)
    first_row = (page - 1) * ROWS_PER_PAGE

    jobs_by_health = {}  # worst first
    problems = 0
    for health in Health:
        number = snapshot.jobs_by_health[health]
        if number:
            jobs_by_health[health] = number
        if health.is_problem:
            problems += number

    return _render(
        "overview.html",
        situation=snapshot.situation,
        total=len(snapshot.statuses),
        problems=problems,
        jobs_by_health=jobs_by_health,
        pauses=pauses_in_force(snapshot.statuses, snapshot.situation),
        lateness_chart=charts.lateness_chart(snapshot.counters),
        usually_sent=charts.usual_lateness(snapshot.counters, "sent"),
        usually_started=charts.usual_lateness(snapshot.counters, "started"),
        day=day,
        load_chart=charts.load_chart(day),
        query=query,
        matching=len(selected),
        statuses=selected[first_row : first_row + ROWS_PER_PAGE],
        page=page,
        pages=pages,
    )


def job_page(
    job: Job, status: JobStatus | None, history: Sequence[Slot], page: int, situation: Situation
) -> str:
    """Return one job's page. `status` is None if the job has left the registry.

    `history` is newest first, and has one slot more than is shown if there are older ones.
    """
    shown = history[:ROWS_PER_PAGE]
    advice = None
    if status:
        advice = _advice_for(status)
    return _render(
        "job.html",
        situation=situation,
        job=job,
        status=status,
        advice=advice,
        history=shown,
        chart=charts.history_chart(shown, columns=ROWS_PER_PAGE),
        page=page,
        has_older=len(history) > ROWS_PER_PAGE,
    )


def error_page(title: str, advice: str) -> str:
    return _render("error.html", title=title, advice=advice, situation=None)


def _advice_for(status: JobStatus) -> str | None:
    """Return what to do about a job that needs attention, if its last slot is what went wrong."""
    slot = status.last_slot
    if slot is None or not status.needs_attention:
        return None
    if slot.reason or _has_bad_verdict(slot):
        return next_step(status.job, slot)
    return None


def _render(template: str, **values: object) -> str:
    return _environment.get_template(template).render(values)


def _sanitize(value: object) -> object:
    """Remove secrets and control characters. Every value in a page passes here, and is then escaped."""
    if isinstance(value, str) and not isinstance(value, Markup):
        return printable(redact(value))
    return value


def _link(path: str, **fields: object) -> str:
    """Return a URL without the fields that are empty or name page 1.

    It is relative, so that a proxy can serve the page under any path.
    """
    needed = {name: value for name, value in fields.items() if value not in ("", 1)}
    if not needed:
        return path
    return f"{path}?{urlencode(needed)}"


def _run_link(slot: Slot) -> str | None:
    """Return the URL of the slot's run, if it is a web address and so safe to link to."""
    if slot.run_url and slot.run_url.startswith(("https://", "http://")):
        return slot.run_url
    return None


def _has_bad_verdict(slot: Slot) -> bool:
    return slot.verdict not in (None, Health.OK)


def _schedules_in_words(job: Job) -> str:
    return "; ".join(in_words(entry.schedule) for entry in job.entries)


def _health_tone(health: Health) -> str:
    if health.is_problem:
        return "bad"
    return _HEALTH_TONES.get(health, "quiet")


_environment = Environment(
    loader=PackageLoader("cronium_lint.server.web"),
    autoescape=True,
    finalize=_sanitize,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_environment.globals.update(link=_link, never=NEVER, version=__version__, state_tones=_STATE_TONES)
_environment.filters.update(
    clock_time=clock_time,
    counted=count,
    day_and_time=day_and_time,
    duration=format_duration,
    figure="{:,}".format,
    has_bad_verdict=_has_bad_verdict,
    in_words=in_words,
    label=label,
    lateness=lateness,
    percent="{:.2%}".format,
    readable=readable,
    run_link=_run_link,
    run_result=run_result,
    schedules_in_words=_schedules_in_words,
    tone=_health_tone,
)
