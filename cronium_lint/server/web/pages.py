"""The status page's HTML."""

from collections.abc import Mapping, Sequence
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
from cronium_lint.server.report import outcomes
from cronium_lint.server.report.forecast import Forecast
from cronium_lint.server.report.slots import lateness
from cronium_lint.server.report.status import JobStatus, Situation, pauses_in_force
from cronium_lint.server.web import charts
from cronium_lint.server.web.snapshot import Snapshot

ROWS = 50


@dataclass(frozen=True)
class Query:
    search: str = ""
    health: str = ""
    page: int = 1

    def admits(self, standing: JobStatus) -> bool:
        if self.health and standing.health != self.health:
            return False
        name = standing.job.name
        return matches(self.search, name) if is_glob(self.search) else self.search.lower() in name.lower()


def overview_page(snapshot: Snapshot, day: Forecast, query: Query) -> str:
    chosen = [one for one in snapshot.standings if query.admits(one)]
    pages = max(ceil(len(chosen) / ROWS), 1)
    page = min(query.page, pages)
    return _render(
        "overview.html",
        situation=snapshot.situation,
        total=len(snapshot.standings),
        problems=sum(number for health, number in snapshot.healths.items() if health.is_problem),
        healths=[(health, snapshot.healths[health]) for health in Health if snapshot.healths[health]],
        pauses=pauses_in_force(snapshot.standings, snapshot.situation),
        lateness_chart=charts.lateness_chart(snapshot.counters),
        usual={name: charts.usual_lateness(snapshot.counters, name) for name in ("sent", "started")},
        day=day,
        load_chart=charts.load_chart(day),
        query=query,
        matching=len(chosen),
        standings=chosen[(page - 1) * ROWS : page * ROWS],
        page=page,
        pages=pages,
    )


def job_page(
    job: Job, standing: JobStatus | None, history: Sequence[Slot], page: int, situation: Situation
) -> str:
    """`history` is newest first, and has one slot more than is shown if there are older ones."""
    return _render(
        "job.html",
        situation=situation,
        job=job,
        standing=standing,
        history=history[:ROWS],
        chart=charts.history_chart(history[:ROWS], ROWS),
        page=page,
        has_older=len(history) > ROWS,
    )


def error_page(title: str, advice: str) -> str:
    return _render("error.html", title=title, advice=advice, situation=None)


def _render(template: str, **values: object) -> str:
    return _environment.get_template(template).render(values)


def _harmless(value: object) -> object:
    """Every value passes here on its way into a page, and is escaped afterwards."""
    return printable(redact(value)) if isinstance(value, str) and not isinstance(value, Markup) else value


def _link(path: str, **fields: object) -> str:
    """Relative, so that a proxy can serve the page under any path."""
    query = urlencode({name: value for name, value in fields.items() if value not in ("", 1)})
    return f"{path}?{query}" if query else path


def _run_link(slot: Slot) -> str | None:
    return slot.run_url if slot.run_url and slot.run_url.startswith(("https://", "http://")) else None


def _health_tone(health: Health) -> str:
    tones = {Health.OK: "good", Health.UNKNOWN: "doubt", Health.RUNNING: "busy", Health.PAUSED: "frozen"}
    return "bad" if health.is_problem else tones.get(health, "quiet")


_STATE_TONES: Mapping[State, str] = {
    State.QUEUED: "busy",
    State.SENDING: "busy",
    State.SENT: "good",
    State.SKIPPED: "quiet",
    State.MISSED: "bad",
    State.REFUSED: "bad",
    State.UNKNOWN: "doubt",
}

_environment = Environment(
    loader=PackageLoader("cronium_lint.server.web"),
    autoescape=True,
    finalize=_harmless,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_environment.globals |= {"link": _link, "never": NEVER, "version": __version__, "state_tones": _STATE_TONES}
_environment.filters |= {
    "clock_time": clock_time,
    "counted": count,
    "day_and_time": day_and_time,
    "duration": format_duration,
    "figure": "{:,}".format,
    "in_words": in_words,
    "label": outcomes.label,
    "lateness": lateness,
    "next_step": lambda slot, job: outcomes.next_step(job, slot),
    "percent": "{:.2%}".format,
    "readable": readable,
    "run_link": _run_link,
    "run_result": outcomes.run_result,
    "tone": _health_tone,
}
