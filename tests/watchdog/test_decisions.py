"""The watchdog's pure functions."""

from datetime import timedelta

import pytest

from cronium_lint.model.entry import entry_from_json
from cronium_lint.model.run import Artifact, Run
from cronium_lint.server.model.health import Health, SeriesState
from cronium_lint.server.model.job import Job, JobKey, Repository, record_to_json
from cronium_lint.server.model.outcome import Reason
from cronium_lint.server.model.pause import Pause
from cronium_lint.server.model.series import Series
from cronium_lint.server.model.slot import Kind, Slot, requested, slots_at
from cronium_lint.server.model.verdict import Circumstances, Verdict
from cronium_lint.server.watchdog.evaluation import Notice
from cronium_lint.server.watchdog.incidents import Event, advance
from cronium_lint.server.watchdog.judging import judge, likely_cause
from cronium_lint.server.watchdog.notices import channel_alerts, is_outage
from cronium_lint.server.watchdog.repairs import why_not_repair
from tests.support.clock import at

DUE, NOW = at("2027-03-01 02:00"), at("2027-03-01 02:30")


def sent(key=1, **options):
    entry = entry_from_json(
        {"schedule": "0 2 * * *", "options": {name.replace("_", "-"): v for name, v in options.items()}}
    )
    records = {f"acme/r{key}": record_to_json(None, {"n.yml": [entry]})}
    job = Job(Repository(key, f"acme/r{key}", at("2027-01-01"), records=records), "n.yml")
    return job, slots_at(job, DUE, [entry])[0].sent()._replace(attempted_at=DUE, id=key)


def ended(slot, conclusion, *artifacts):
    return judge(slot, Run(1, "n.yml", "workflow_dispatch", "completed", conclusion), artifacts, NOW)


@pytest.mark.parametrize(
    ("conclusion", "size", "health"),
    [
        ("success", 100, "ok"),
        ("success", 99, "stale"),
        ("success", None, "stale"),
        ("skipped", 100, "stale"),
        ("failure", 100, "degraded"),
        ("failure", None, "failed"),
        ("a_future_conclusion", None, "failed"),
    ],
)
def test_health_of_a_finished_run(conclusion, size, health):
    _, slot = sent(artifact="report-${session_date}", artifact_min_bytes=100)
    artifacts = [Artifact("other", 999), *([Artifact("report-2027-03-01", size)] if size else [])]
    assert ended(slot, conclusion, *artifacts).health == health


def test_what_keeps_a_slot_from_being_repaired():
    job, slot = sent(idempotent=True, artifact="a")
    failed = ended(slot, "failure")

    def obstacle(verdict=failed, job=job, state=SeriesState(), same=(), pauses=(), now=NOW):  # noqa: B008
        return why_not_repair(
            verdict, Series(job, ""), state, same, Circumstances(now, now, pauses), now.date()
        )

    assert obstacle() is None
    assert obstacle(ended(slot, "success")) is None
    assert "degraded" in obstacle(ended(slot, "failure", Artifact("a", 1)))
    assert "unknown" in obstacle(Verdict(Health.UNKNOWN, "", slot))
    assert "cancelled" in obstacle(ended(slot, "cancelled"))
    assert "idempotent" in obstacle(job=sent()[0])
    assert "today" in obstacle(state=SeriesState(repaired_on=NOW.date()))
    assert "escalated" in obstacle(state=SeriesState(escalated=True))
    assert "one repair" in obstacle(same=[requested(slot, Kind.REPAIR, NOW)])
    assert "paused" in obstacle(
        pauses=[Pause("acme", "", "", at("2027-03-01 02:10"), at("2027-03-01 02:20"))]
    )
    assert "newer" in obstacle(now=at("2027-03-02 02:00"))
    assert "refuse" in obstacle(Verdict(Health.DID_NOT_RUN, "", slot.closed(Reason.FORBIDDEN, "")))


def events(*passes):
    state, heard = SeriesState(), []
    for minutes, health in passes:
        now = DUE + timedelta(minutes=minutes)
        verdict = Verdict(Health(health), "", Slot(JobKey(1, "a.yml"), now, entry=None, send_at=now))
        state, event = advance(state, verdict, now.date(), now, alert_after=1)
        heard.append(event)
    return heard


def test_the_third_bad_day_escalates_and_ok_clears_it():
    day = 24 * 60
    passes = [
        (0, "failed"),
        (5, "failed"),
        (9, "stale"),
        (day, "failed"),
        (2 * day, "failed"),
        (3 * day, "failed"),
    ]
    assert events(*passes, (4 * day, "ok"), (5 * day, "failed")) == [
        Event.OPENED,
        None,
        None,
        None,
        Event.ESCALATED,
        None,
        Event.RECOVERED,
        Event.OPENED,
    ]


def test_neutral_healths_neither_open_nor_close():
    assert (
        events((0, "unknown"), (1, "failed"), (2, "running"), (3, "unknown"), (4, "paused"))
        == [None, Event.OPENED] + [None] * 3
    )


def test_a_flapping_job_gets_one_alert_and_one_recovery_an_hour():
    heard = events(*((minute, "ok" if minute % 10 else "failed") for minute in range(0, 120, 5)))
    assert list(filter(None, heard)) == [Event.OPENED, Event.RECOVERED] * 2


def test_an_outage_is_one_message_for_each_channel():
    pairs = [sent(key, notify="data" if key % 2 else "typo") for key in range(1, 501)]
    notices = [Notice(Event.OPENED, job, ended(slot, "failure"), None, "") for job, slot in pairs]
    assert (is_outage(notices[:4]), is_outage(notices[:5])) == (False, True)
    grouped = dict(channel_alerts(notices, ["default", "data"], "https://example.invalid"))
    assert {name: alert.title for name, alert in grouped.items()} == dict.fromkeys(
        ["data", "default"], "250 jobs became unhealthy"
    )
    assert "no channel called typo" in dict(grouped["default"].facts)["Note"]


@pytest.mark.parametrize(
    ("log", "cause"),
    [
        ("booked room 403", "unknown"),
        ("total 429 yen", "unknown"),
        ("processed 401 rows\nexit code 1", "unknown"),
        ("curl: (22) The requested URL returned error: 403", "auth"),
        ("gh: Bad credentials (HTTP 401)", "auth"),
        ("HTTP 403: API rate limit exceeded", "rate-limit"),
        ("429 Too Many Requests", "rate-limit"),
        ("python: can't open file 'x.py': [Errno 2] No such file or directory", "missing-file"),
        ("line 1: node: command not found\nProcess completed with exit code 127.", "no-runtime"),
        ("The job has exceeded the maximum execution time of 6h0m0s", "timeout"),
        ("The hosted runner lost communication with the server.", "runner"),
        ("Bad credentials\nPost job cleanup.\nwarning: No such file or directory\ndone", "auth"),
    ],
)
def test_likely_cause(log, cause):
    assert likely_cause(log, "failure") == cause
