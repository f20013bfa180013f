"""Turns the page's templates into HTML, with the filters that they use."""

from datetime import datetime
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from cronium_lint import __version__
from cronium_lint.base.durations import format_duration
from cronium_lint.base.instants import clock_time, day_and_time, iso, readable
from cronium_lint.base.redaction import redact
from cronium_lint.base.text import count, printable, shorten
from cronium_lint.schedule.words import in_words
from cronium_lint.server.model.departure import EXPLANATIONS
from cronium_lint.server.model.health import Health
from cronium_lint.server.model.job import Job
from cronium_lint.server.model.outcome import State
from cronium_lint.server.model.slot import Slot
from cronium_lint.server.model.upcoming import next_send
from cronium_lint.server.report.slots import has_gone_wrong, label, lateness, run_result, who_asked
from cronium_lint.server.web.charts import describe_sending, describe_starting

# A tone is a class in style.css.
_HEALTH_TONES = {
    Health.OK: "good",
    Health.UNKNOWN: "doubt",
    Health.RUNNING: "busy",
    Health.PAUSED: "frozen",
}


def render(template: str, **values: object) -> str:
    return _environment.get_template(template).render(values)


def _sanitize(value: object) -> object:
    """Remove secrets and control characters. Every value in a page passes here, and is then escaped."""
    if isinstance(value, str) and not isinstance(value, Markup):
        return printable(redact(value))
    return value


def _shorten(text: str, limit: int) -> str:
    return shorten(redact(text), limit)  # in this order, since half a secret wouldn't be recognized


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


def _schedules_in_words(job: Job) -> str:
    return "; ".join(in_words(entry.working_schedule) for entry in job.entries)


def _has_ended(job: Job, now: datetime) -> bool:
    return all(entry.working_schedule.has_ended(now) for entry in job.entries)


def _health_tone(health: Health) -> str:
    if health.is_problem:
        return "bad"
    return _HEALTH_TONES.get(health, "quiet")


def _slot_result(slot: Slot) -> str:
    """Return the last word on a slot: the verdict on its run, or else how far it has got."""
    if slot.state is State.SENT and slot.verdict:
        return slot.verdict
    return label(slot)


def _slot_tone(slot: Slot) -> str:
    """Return a slot's tone. It is good only once its run has been judged so."""
    if slot.state is State.UNKNOWN or slot.verdict is Health.UNKNOWN:
        return "doubt"
    if has_gone_wrong(slot):
        return "bad"
    if slot.state is State.SKIPPED or slot.is_pretended:
        return "quiet"
    if slot.verdict is Health.OK:
        return "good"
    return "busy"


_environment = Environment(
    loader=PackageLoader("cronium_lint.server.web"),
    autoescape=True,
    finalize=_sanitize,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_environment.globals.update(explanations=EXPLANATIONS, link=_link, next_send=next_send, version=__version__)
_environment.filters.update(
    clock_time=clock_time,
    counted=count,
    day_and_time=day_and_time,
    describe_sending=describe_sending,
    describe_starting=describe_starting,
    duration=format_duration,
    figure="{:,}".format,
    has_ended=_has_ended,
    in_words=in_words,
    iso=iso,
    label=label,
    lateness=lateness,
    percent="{:.2%}".format,
    readable=readable,
    run_link=_run_link,
    run_result=run_result,
    schedules_in_words=_schedules_in_words,
    shorten=_shorten,
    slot_result=_slot_result,
    slot_tone=_slot_tone,
    tone=_health_tone,
    who_asked=who_asked,
)
