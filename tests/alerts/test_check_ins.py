import json
import logging
from dataclasses import replace
from pathlib import Path

import pytest

from cronium_lint.base.durations import DAY, MINUTE
from cronium_lint.base.errors import CroniumError
from cronium_lint.base.settings import Settings
from cronium_lint.model.entry import entry_from_json
from cronium_lint.schedule.cron import parse_cron
from cronium_lint.server.check_ins import CheckIns, try_services
from cronium_lint.server.check_ins.notation import portable_cron, rails_name
from cronium_lint.server.ledger import timestamps
from cronium_lint.server.ledger.ledger import Ledger, LedgerError
from cronium_lint.server.model.job import Job, Repository, record_to_json
from cronium_lint.server.model.outcome import Obstacle, Reason, State
from cronium_lint.server.model.pause import Pause
from cronium_lint.server.model.slot import Kind, slots_at
from tests.alerts.fake_monitors import KEY, READ_ONLY_KEY, FakeHealthchecks, FakeHoneybadger
from tests.support.http import loopback_server

NIGHTLY = "0 2 * * *"
at_healthchecks = pytest.mark.parametrize("monitor", [FakeHealthchecks], indirect=True)
at_honeybadger = pytest.mark.parametrize("monitor", [FakeHoneybadger], indirect=True)


def entry(schedule=NIGHTLY, **options):
    return entry_from_json({"schedule": schedule, "options": options})


class Site:
    """Writes the ledger as a dispatcher would, and runs the check-ins beside it."""

    def __init__(self, ledger, monitor, clock):
        self.ledger, self.monitor, self.clock = ledger, monitor, clock
        self.settings = Settings(check_ins={monitor.name: monitor.settings})
        with ledger.write() as tx:
            tx.timestamps.set({timestamps.STARTED: clock() - DAY})
        self.restart()

    def restart(self):
        self.check_ins = CheckIns(self.settings, self.ledger)

    def register(self, *entries, name="acme/app", key=1, github_id=42, copies=1):
        files = ["nightly.yml", *(f"job{number}.yml" for number in range(1, copies))]
        records = {name: record_to_json(None, dict.fromkeys(files, entries))} if entries else {}
        self.repository = Repository(key, name, self.clock(), github_id, "main", records)
        with self.ledger.write() as tx:
            tx.repositories.save([self.repository])

    def start(self, *entries, **options):
        self.register(*entries or [entry()], **options)
        self.step()
        self.monitor.pings.clear()
        self.monitor.calls.clear()

    def record(self, at, state=State.SENT, reason=None, kind=Kind.SCHEDULED, obstacle=None):
        self.clock.set(at)
        job = Job(self.repository, "nightly.yml")
        due = job.last_due(self.clock())[0]
        slots = slots_at(
            job, due, [registered for registered in job.entries if registered.schedule.holds(due)]
        )
        asked = {} if kind is Kind.SCHEDULED else {"kind": kind, "send_at": self.clock()}
        with self.ledger.write() as tx:
            outcome = {"state": state, "reason": reason, "obstacle": obstacle, "is_open": False, **asked}
            tx.slots.add([slot._replace(**outcome) for slot in slots], self.clock())

    def pause(self, span):
        with self.ledger.write() as tx:
            tx.pauses.save(Pause("acme", "a freeze", "ops", self.clock(), self.clock() + span))

    def step(self, at=None):
        """Gives the times of all pings so far."""
        if at:
            self.clock.set(at)
        self.check_ins.step()
        return [time for time, _ in self.monitor.pings]

    def alerts(self):
        with self.ledger.read() as tx:
            return [pending.alert for pending in tx.outbox.pending()]

    def troubles(self):
        with self.ledger.read() as tx:
            return {trouble.key.rpartition("/")[2]: trouble for trouble in tx.troubles.all()}


@pytest.fixture(params=[FakeHealthchecks, FakeHoneybadger], ids=lambda fake: fake.name)
def monitor(request, clock):
    with request.param(clock).serving() as fake:
        yield fake


@pytest.fixture
def site(monitor, clock):
    with Ledger("cronium.db", clock, create=True) as ledger:
        yield Site(ledger, monitor, clock)


def test_one_step_makes_and_activates_a_check_for_each_schedule(site, monitor, clock):
    site.register(entry(), entry("weekly>: Mon,12:00:30", timezone="Asia/Tokyo"), entry(ref="v2"))
    assert site.step() == ["00:00", "00:00"]
    clock.set("02:05")
    assert monitor.alarms() == []
    clock.set("02:15")
    assert [name.split(" (")[0] for name in monitor.alarms()] == ["acme/app/nightly.yml 0 2 * * *"]
    clock.set("03:15")
    assert len(monitor.alarms()) == 2


@at_healthchecks
def test_a_new_check_alerts_every_integration_and_keeps_what_people_choose(site, monitor):
    site.start()
    assert monitor.only["channels"] == "*"
    monitor.only["channels"] = "pager"
    site.register(entry(deadline="1h"))
    site.step()
    assert (monitor.only["grace"], monitor.only["channels"]) == (63 * 60, "pager")


def test_nothing_is_called_while_nothing_changes_and_a_restart_only_lists(site, monitor):
    site.start(entry(timezone="Asia/Calcutta"))
    for second in range(5, 60, 5):
        site.step(f"00:00:{second:02}")
    assert monitor.calls == []
    site.restart()
    assert site.step() == []
    assert [method for _, method in monitor.calls] == ["GET"]


def test_a_rename_keeps_the_check_and_hides_no_missed_run(site, monitor, clock):
    site.start()
    before = monitor.only["id"]
    clock.set("03:00")
    site.register(entry(), name="acme/shop")
    site.step()
    assert monitor.only["id"] == before
    assert monitor.alarms()[0].startswith("acme/shop/nightly.yml")


def test_moving_a_schedule_raises_no_alarm_and_removing_it_deletes_the_check(site, monitor, clock):
    site.start()
    site.record("02:00")
    site.step()
    clock.set("10:00")
    site.register(entry("0 3 * * *"))
    site.step()
    assert "0 3 * * *" in monitor.only["name"]
    assert monitor.alarms() == []
    site.register()
    site.step()
    assert monitor.checks == {}


def test_a_check_that_someone_edited_is_put_right(site, monitor):
    site.start()
    field = "schedule" if "schedule" in monitor.only else "cron_schedule"
    monitor.only[field] = "0 9 * * *"
    site.step("01:00")
    assert (monitor.only[field], monitor.only["state"]) == (NIGHTLY, "up")


def test_other_peoples_checks_are_left_alone(site, monitor):
    slugs = ["backup", None, "cronium-nightly", "cronium-eu-42-" + "a" * 16, "cronium-1-42-" + "a" * 16]
    theirs = [dict(monitor.add(slug=slug, name=str(slug), grace=60)) for slug in slugs]
    site.start()
    site.register()
    site.step()
    assert list(monitor.checks.values()) == theirs


def test_the_prefix_keeps_two_installations_apart(site, monitor):
    site.start()
    site.settings = Settings(check_ins={monitor.name: monitor.settings | {"prefix": "eu"}})
    site.restart()
    site.step()
    assert [check["slug"][:-17] for check in monitor.checks.values()] == ["cronium-42", "eu-42"]


def test_until_github_names_a_repository_its_checks_are_neither_made_nor_deleted(site, monitor):
    site.start()
    site.register(entry(), entry("0 5 * * *"), github_id=None)
    site.step()
    assert monitor.writes == []
    site.register(entry(), github_id=43)
    site.step()
    assert monitor.only["slug"].startswith("cronium-43-")


def test_a_new_ledger_deletes_nothing_before_it_has_the_whole_registry(site, monitor, clock):
    site.start()
    with Ledger("new.db", clock, create=True) as ledger:
        new = Site(ledger, monitor, clock)
        new.step()
        with ledger.write() as tx:
            tx.timestamps.set({timestamps.STARTED: clock()})
        new.start(name="acme/first", github_id=7)
        assert len(monitor.checks) == 2
        new.step("00:10")
        assert monitor.only["slug"].startswith("cronium-7-")


def test_a_ledger_that_cant_be_read_deletes_nothing(site, monitor):
    site.start()
    with site.ledger.write() as tx:
        tx.connection.exec_driver_sql("DROP TABLE cronium_repositories")
    site.restart()
    with pytest.raises(LedgerError):
        site.step()
    assert len(monitor.checks) == 1


def test_grace_covers_spread_and_deadline(site, monitor, clock):
    site.start(entry(spread="30m", deadline="1h"))
    clock.set("03:31")
    assert monitor.alarms() == []
    clock.set("03:40")
    assert monitor.alarms()


def test_grace_covers_the_wait_in_a_crowded_minute(site, monitor, clock):
    site.settings = replace(site.settings, dispatches_per_minute=1)
    site.restart()
    site.start(copies=20)
    clock.set("02:24")
    assert monitor.alarms() == []
    clock.set("02:30")
    assert len(monitor.alarms()) == 20


@pytest.mark.parametrize(
    ("state", "reason", "kind", "pings"),
    [
        (State.SENT, None, Kind.SCHEDULED, 1),
        (State.SKIPPED, "overtime", Kind.SCHEDULED, 1),
        (State.SKIPPED, "once-per", Kind.SCHEDULED, 1),
        (State.SENT, None, Kind.REPAIR, 1),
        (State.SKIPPED, "overtime", Kind.REPAIR, 0),
        (State.SENT, None, Kind.MANUAL, 0),
        (State.SENT, None, Kind.BACKFILL, 0),
        (State.SKIPPED, "superseded", Kind.SCHEDULED, 0),
        (State.MISSED, "deadline", Kind.SCHEDULED, 0),
        (State.REFUSED, "disabled", Kind.SCHEDULED, 0),
        (State.UNKNOWN, "no-answer", Kind.SCHEDULED, 0),
    ],
)
@at_healthchecks
def test_which_slots_earn_a_ping(site, state, reason, kind, pings):
    site.start()
    site.record("02:00:01", state, reason, kind)
    site.step()
    site.step("02:00:06")
    site.restart()
    assert len(site.step("02:00:11")) == pings


def test_a_skip_behind_a_stuck_run_earns_no_ping(site):
    site.start()
    site.record("02:00:01", State.SKIPPED, "overtime", obstacle=Obstacle.STUCK_RUN)
    assert site.step() == []


def test_a_shared_slot_pings_each_schedule_that_was_due_and_no_other(site, monitor, clock):
    site.start(entry(), entry("0 */2 * * *"), entry("0 1 * * *"))
    site.record("02:00:01")
    site.step()
    clock.set("02:30")
    assert ["0 1 * * *" in name for name in monitor.alarms()] == [True]


@pytest.mark.parametrize("restarts", [False, True])
def test_a_failed_ping_is_retried(site, monitor, restarts):
    site.start()
    site.record("02:00:01")
    monitor.ping_status = 503
    for time in ("02:00:05", "02:01", "02:02"):
        assert site.step(time) == []
    monitor.ping_status = None
    if restarts:
        site.restart()
    assert site.step("02:03") == ["02:03"]
    assert site.step("02:04") == ["02:03"]
    assert (site.troubles(), site.alerts()) == ({}, [])


def test_an_old_slot_doesnt_vouch_for_a_later_one_that_was_missed(site, monitor):
    site.start(entry("0 * * * *"))
    site.record("01:00:01")
    site.restart()
    assert site.step("02:30") == []
    assert monitor.alarms()


def test_pings_go_on_while_the_api_is_down(site, monitor):
    site.start()
    monitor.api_status = 500
    site.record("02:00:01")
    assert site.step() == ["02:00"]


def test_a_check_that_someone_deleted_comes_back(site, monitor):
    site.start(entry("*/5 * * * *"))
    monitor.checks.clear()
    site.record("00:05:01")
    site.step()
    site.step("00:05:06")
    assert monitor.only["state"] == "up"
    site.step("00:05:30")
    site.step("00:08")
    assert (site.troubles(), site.alerts()) == ({}, [])


def test_a_pause_raises_no_alarm_and_watching_resumes_after_it(site, monitor, clock):
    site.start()
    site.pause(180 * MINUTE)
    site.step()
    states = [check["state"] for check in monitor.checks.values()]
    assert states == (["paused"] if monitor.name == "healthchecks" else [])
    site.record("02:00:01", State.SKIPPED, "paused")
    assert site.step("02:30") == []
    assert monitor.alarms() == []
    assert site.step("03:00") == ["03:00"]
    clock.set("2027-03-02 02:30")
    assert monitor.alarms()


def test_a_paused_annotation_raises_no_alarm(site, monitor, clock):
    site.start()
    site.register(entry("0 2 * * *", paused=True))
    site.step()
    assert [check["state"] for check in monitor.checks.values()] in (["paused"], [])
    clock.set("02:30")
    assert monitor.alarms() == []


def test_a_pause_that_the_service_didnt_hear_of_raises_no_alarm(site, monitor, clock):
    site.start()
    monitor.api_status = 500
    site.pause(DAY)
    site.record("02:00:01", State.SKIPPED, "paused")
    site.step()
    clock.set("02:30")
    assert monitor.alarms() == []


def test_a_large_registry_is_worked_off_inside_the_rate_limit(site, monitor, clock):
    most, span = monitor.limit
    site.register(entry("0 0 1 1 *"), copies=most + 10)
    for _ in range(5):
        site.step()
        clock.now += span / 4
    assert monitor.throttled == 0
    assert [check["state"] for check in monitor.checks.values()] == ["up"] * (most + 10)
    site.restart()
    site.step()
    assert len(monitor.writes) == most + 10


def test_a_backlog_of_new_checks_holds_up_no_deletion(site, monitor):
    site.start()
    [old] = monitor.checks
    site.register(entry(), name="acme/big", key=2, github_id=50, copies=400)
    site.step()
    site.register()
    site.step()
    assert old not in monitor.checks


def test_a_full_account_is_one_trouble_until_there_is_room(site, monitor):
    monitor.quota = 3
    site.register(entry("0 0 1 1 *"), copies=500)
    site.step()
    assert len(monitor.writes) == 4
    site.restart()
    monitor.api_status = 500
    site.step("00:01")
    monitor.api_status = None
    site.step("00:02")
    site.step("01:30")
    [alert] = site.alerts()
    assert "497 schedules" in alert.title
    assert "plan" in alert.facts[0][1]
    site.register(entry("0 0 1 1 *"), copies=3)
    site.step()
    assert site.troubles() == {}


@at_honeybadger
def test_500_schedules_that_cant_be_expressed_are_one_trouble(site, monitor):
    site.start(entry("0 2 L * *"), entry(timezone="America/Toronto"), copies=250)
    [alert] = site.alerts()
    assert alert.title == "Honeybadger can't express 500 schedules"
    assert "America/Toronto and 245 more" in alert.facts[0][1]
    assert monitor.checks == {}
    site.start()
    assert site.troubles() == {}


@at_healthchecks
def test_a_schedule_that_is_too_long_or_refused_stops_no_other(site, monitor):
    minutes = ",".join(str(minute) for minute in range(60) if minute % 5 in (0, 2, 4) and minute % 10 != 5)
    long = f"{minutes} 1,3,5,8,10,12,15,17,19,22 * * *"
    site.start(entry(long), entry(timezone="America/Coyhaique"), entry())
    assert monitor.only["tz"] == "UTC"
    assert "100 characters" in site.troubles()["inexpressible"].detail
    assert "not a valid timezone" in site.troubles()["declined"].detail
    site.step("00:20")
    assert monitor.writes == []


@pytest.mark.parametrize("part", ["api_status", "ping_status"])
def test_only_a_lasting_failure_alerts(site, monitor, part):
    site.start(entry("*/5 * * * *"))
    setattr(monitor, part, 502)
    site.restart()
    for minute in range(5, 22):
        site.step(f"00:{minute:02}")
        if minute % 5 == 0:
            site.record(f"00:{minute:02}:01")
        site.step(f"00:{minute:02}:30")
        assert minute >= 20 or site.alerts() == []
    assert "502" in site.alerts()[0].facts[0][1]
    setattr(monitor, part, None)
    site.step("00:23")
    assert [alert.tone for alert in site.alerts()] == ["failure", "success"]


def test_no_credential_reaches_the_ledger_or_a_log(site, monitor, caplog):
    caplog.set_level(logging.DEBUG)
    site.start()
    monitor.ping_url = "http://127.0.0.1:9"
    site.record("02:00:01")
    site.step()
    site.step("02:20")
    stored = b"".join(path.read_bytes() for path in Path().glob("cronium.db*")).decode("latin-1")
    assert "can't connect to" in stored
    assert not [secret for secret in (KEY, *monitor.ids) if secret in stored + caplog.text]


@at_honeybadger
def test_the_token_follows_no_link_to_another_origin(site, monitor):
    site.start(copies=30)
    seen = []
    with loopback_server(lambda *request: seen.append(request)) as monitor.pages_at:
        site.restart()
        site.step()
    assert (seen, monitor.writes, list(site.troubles())) == ([], [], ["failing"])


@pytest.mark.parametrize("body", [b"<html>", b"[]", b"{}", b'{"checks": [1], "results": [1]}'])
def test_a_reply_of_another_shape_is_a_clear_error(monitor, body):
    with (
        loopback_server(lambda *_: (200, {}, body)) as url,
        pytest.raises(CroniumError, match="check its url"),
    ):
        try_services(Settings(check_ins={monitor.name: monitor.settings | {"url": url}}))


def test_trying_a_service_changes_nothing(site, monitor):
    site.start()
    assert try_services(site.settings).endswith("has 1 check of cronium's")
    assert monitor.writes == []
    wrong = monitor.settings | {"api-key": READ_ONLY_KEY, "token": "wrong"}
    with pytest.raises(CroniumError, match=r"read-write key|personal authentication token"):
        try_services(Settings(check_ins={monitor.name: wrong}))


@at_healthchecks
def test_a_project_without_integrations_fails_the_try(site, monitor):
    monitor.integrations = []
    with pytest.raises(CroniumError, match="alert nobody"):
        try_services(site.settings)


def test_dispatch_once_keeps_the_check_and_pings_it(world, monitor, monkeypatch, clock):
    monkeypatch.setenv("CRONIUM_CHECK_INS", json.dumps({monitor.name: monitor.settings}))
    world.start(f"'{NIGHTLY}'")
    assert world.dispatch("02:00:01") == [("02:00", "sent", None)]
    assert [time for time, _ in monitor.pings] == ["00:00", "02:00"]


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("@weekly", "0 0 * * 0"),
        ("00 07 * JAN-mar fri", "0 7 * 1-3 5"),
        ("5/15 */2 * * 5-7", "5-50/15 */2 * * 0,5-6"),
        ("5-5/2 0-23 * * *", "5 0-23 * * *"),
        ("*/20,7 2 L * *", "*/20,7 2 L * *"),
        ("0 0 1-31 * 1", "0 0 1-31 * 1"),
        ("0 0 */2 */3 *", "0 0 */2 */3 *"),
    ],
)
def test_cron_is_respelt_with_the_same_meaning(written, expected):
    before, after = parse_cron(written), parse_cron(portable_cron(parse_cron(written)))
    assert str(after) == expected
    assert replace(after, fields=before.fields) == before
    assert (after.fixed_time, after.either_day) == (before.fixed_time, before.either_day)


@pytest.mark.parametrize(
    ("zone", "name"),
    [
        ("Etc/UTC", "UTC"),
        ("US/Eastern", "Eastern Time (US & Canada)"),
        ("America/Argentina/Buenos_Aires", "Buenos Aires"),
        ("Europe/Kiev", "Kyiv"),
        ("Europe/Amsterdam", "Amsterdam"),
        ("America/Vancouver", None),
    ],
)
def test_rails_names(zone, name):
    assert rails_name(zone) == name


CALENDARS = [
    ("0 2 * * TUE#2", {}, "2027-03-09"),
    ("0 2 * * MON,FRI#L", {}, "2027-03-26"),
    ("0 2 * * MON", {"every": "2w", "start": "2027-03-08"}, "2027-03-22"),
    ("daily>: 02:00:30", {"start": "2027-03-20", "end": "2027-03-20"}, "2027-03-20"),
]


@pytest.mark.parametrize(("schedule", "options", "lost_on"), CALENDARS)
def test_a_calendar_raises_the_alarm_for_a_lost_run_and_on_no_other_day(site, schedule, options, lost_on):
    calendar = entry(schedule, **options)
    site.start(calendar)
    day = site.clock().date()
    while str(day) != lost_on:
        if calendar.schedule.fires_on(day):
            site.record(f"{day} 02:01")
        site.step(f"{day} 02:01")
        site.step(f"{day} 12:00")
        assert site.monitor.alarms() == [], day
        day += DAY
    site.step(f"{day} 02:01")
    site.step(f"{day} 12:00")
    assert len(site.monitor.alarms()) == 1
    assert site.troubles() == {}


def test_a_day_without_a_run_neither_hides_a_lost_run_nor_ends_its_alarm(site):
    site.start(entry(every="7d", start="2027-03-01", deadline="1d"))
    for time in ("02:01", "2027-03-02 02:01", "2027-03-03 02:01"):
        site.step(time)
    assert len(site.monitor.alarms()) == 1


@at_healthchecks
def test_healthchecks_is_told_of_nth_weekdays_in_its_own_spelling(site, monitor):
    site.start(entry("0 2 * * TUE#2,FRI#L"))
    assert monitor.only["schedule"] == "0 2 * * 2#2,5L"


def test_a_check_is_deleted_for_good_as_soon_as_its_last_run_is_sent(site, monitor):
    site.start(entry(end="2027-03-01"))
    site.record("02:00")
    assert (site.step(), monitor.checks) == (["02:00"], {})
    site.restart()
    assert (site.step("02:01"), monitor.checks) == (["02:00"], {})


def test_the_check_of_a_last_run_that_was_lost_is_deleted_after_its_alarm(site, monitor):
    site.start(entry(end="2027-03-01"))
    site.step("2027-03-02 02:00")
    assert len(monitor.alarms()) == 1
    site.step("2027-03-02 03:00")
    assert monitor.checks == {}


@pytest.mark.parametrize("reason", [Reason.EXCEPTED, Reason.UNCHANGED, Reason.POLICY])
def test_a_slot_that_needed_no_run_is_pinged(site, reason):
    site.start()
    site.record("02:00", State.SKIPPED, reason)
    assert site.step() == ["02:00"]
