"""Words a pass's notices as alerts, and decides where each goes. Pure."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from urllib.parse import quote

from cronium_lint.base.instants import iso, readable
from cronium_lint.server.model.alert import DIGEST_FROM, Alert, Tone, digest, route
from cronium_lint.server.model.health import Health
from cronium_lint.server.model.slot import Kind
from cronium_lint.server.watchdog.causes import DESCRIPTIONS
from cronium_lint.server.watchdog.evaluation import Notice
from cronium_lint.server.watchdog.incidents import BAD_DAYS_TO_ESCALATE

_HEADLINES = {
    Health.FAILED: "failed",
    Health.DID_NOT_RUN: "did not run",
    Health.STALE: "is stale",
    Health.OVERDUE: "is overdue",
    Health.DEGRADED: "is degraded",
    Health.DISABLED: "is disabled",
}
_GROUPS = {"opened": "became unhealthy", "escalated": "escalated", "recovered": "recovered"}


def is_outage(notices: Sequence[Notice]) -> bool:
    return len({notice.job.key for notice in notices if notice.event == "opened"}) >= DIGEST_FROM


def alert_for(notice: Notice) -> Alert:
    name, verdict, slot = notice.job.name, notice.verdict, notice.verdict.slot
    kind = f" ({slot.kind})" if slot and slot.kind is not Kind.SCHEDULED else ""
    facts = [("Slot", readable(slot.due, slot.entry.schedule.zone) + kind)] if slot else []
    link = slot.run_url if slot else None
    if notice.event == "recovered":
        return Alert("success", f"{name} has recovered", (*facts, ("Result", verdict.detail)), link)
    if not verdict.health.is_problem:  # the alert was held back while the job flapped, and a new run is on
        return Alert("failure", f"{name} is unhealthy again", (("Next", f"cronium status {name}"),), link)
    facts.append(("Problem", verdict.detail))
    if notice.cause:
        facts.append(("Likely cause", f"{notice.cause} ({DESCRIPTIONS[notice.cause]})"))
    facts += [
        ("Action", notice.action),
        ("Next", f"cronium why {name}" + (f" --at {iso(slot.due)}" if slot else "")),
    ]
    title = f"{name} {_HEADLINES[verdict.health]}"
    if notice.event == "escalated":
        title = f"Escalated: {title}, and has been unhealthy on {BAD_DAYS_TO_ESCALATE} days in a row"
    tone: Tone = "warning" if verdict.health in (Health.DISABLED, Health.DEGRADED) else "failure"
    return Alert(tone, title, tuple(facts), link)


def messages(
    notices: Sequence[Notice], channels: Collection[str], web_url: str
) -> Iterator[tuple[str, Alert]]:
    """Each channel's alerts. What happens to many jobs in one pass is one message."""
    totals = Counter(notice.event for notice in notices)
    last_event = {notice.job.key: notice.event for notice in notices}
    groups: dict[tuple[bool, str, str], list[Alert]] = defaultdict(list)
    for position, notice in enumerate(notices):
        is_last = last_event[notice.job.key] == notice.event  # a job's last word must arrive last
        group = notice.event if totals[notice.event] >= DIGEST_FROM else str(position)
        # An incident is the job's, so whoever hears that it opened also hears that it is over.
        names = dict.fromkeys(name for entry in notice.job.entries for name in entry.options.notify)
        for channel, alert in route(linked(notice, web_url), names, channels).items():
            groups[is_last, group, channel].append(alert)
    for (_, group, channel), alerts in sorted(groups.items(), key=lambda pair: pair[0][0]):
        yield (
            channel,
            alerts[0] if len(alerts) == 1 else digest(f"{len(alerts):,} jobs {_GROUPS[group]}", alerts),
        )


def linked(notice: Notice, web_url: str) -> Alert:
    """Where there is no run to link to, the workflow's page."""
    alert, job = alert_for(notice), notice.job
    page = f"{web_url}/{job.repository.name}/actions/workflows/{quote(job.workflow)}"
    return replace(alert, link=alert.link or page)
