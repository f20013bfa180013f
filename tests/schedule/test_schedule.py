import json
from datetime import UTC, datetime, timedelta
from itertools import islice

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cronium_lint.base.instants import iso
from cronium_lint.model.placeholders import session_values
from cronium_lint.schedule.cron import InvalidSchedule
from cronium_lint.schedule.parse import parse_schedule
from cronium_lint.schedule.words import in_words
from cronium_lint.schedule.zones import load_zone
from tests.support.clock import at
from tests.support.peers import CASES

CRON_CASES = json.loads((CASES / "cron-cases.json").read_text())
MINUTE = timedelta(minutes=1)


def runs(text, zone, after, count):
    return [iso(run) for run in islice(parse_schedule(text, zone).after(at(after)), count)]


@pytest.mark.parametrize("case", CRON_CASES, ids=lambda case: case["id"])
def test_cron_case(case):
    if "refusal" in case:
        with pytest.raises(InvalidSchedule) as refused:
            parse_schedule(case["expression"], case["timezone"])
        assert refused.value.kind == case["refusal"]
    else:
        assert runs(case["expression"], case["timezone"], case["after"], 5) == case["next"]
        backwards = parse_schedule(case["expression"], case["timezone"]).before(at(case["next"][-1]))
        assert [iso(run) for run in islice(backwards, 4)] == case["next"][-2::-1]


@pytest.mark.parametrize(
    ("text", "run", "session"),
    [
        ("hourly>: 32:32", "2019-02-24T15:32:32+09:00", "2019-02-24T15:00:00+09:00"),
        ("daily>: 10:32:32", "2019-02-25T10:32:32+09:00", "2019-02-25T00:00:00+09:00"),
        ("weekly>: 2,10:32:32", "2019-02-26T10:32:32+09:00", "2019-02-26T00:00:00+09:00"),
        ("Weekly>:Tuesday, 10:32:32", "2019-02-26T10:32:32+09:00", "2019-02-26T00:00:00+09:00"),
        ("monthly>: 2,10:32:32", "2019-03-02T10:32:32+09:00", "2019-03-02T00:00:00+09:00"),
        ("minutes_interval>: 45", "2019-02-24T14:45:00+09:00", "2019-02-24T14:45:00+09:00"),
        ("cron>: 42 4 1 * *", "2019-03-01T04:42:00+09:00", "2019-03-01T04:42:00+09:00"),
    ],
)
def test_digdag_forms(text, run, session):
    schedule = parse_schedule(text, "Asia/Tokyo")
    values = session_values(schedule, schedule.next_after(at("2019-02-24T14:40:00+09:00")))
    assert (values["scheduled_time"], values["session_time"]) == (run, session)


@pytest.mark.parametrize(
    "text",
    [
        "daily>: 25:00:00",
        "daily>: 07:00",
        "daily: 07:00:00",
        "hourly>: 00:60",
        "weekly>: Xyz,09:00:00",
        "monthly>: L,09:00:00",
        "monthly>: 32,09:00:00",
        "minutes_interval>: 0",
        "minutes_interval>: 61",
        "cron>: 0 0 1-7 * 1",
        "dayly>: 07:00:00",
    ],
)
def test_bad_digdag_forms_are_refused(text):
    with pytest.raises(InvalidSchedule):
        parse_schedule(text)


def test_digdag_keeps_wall_clock_time_across_a_clock_change():
    assert runs("daily>: 07:00:00", "America/New_York", "2027-03-13 00:00", 2) == [
        "2027-03-13T12:00:00Z",
        "2027-03-14T11:00:00Z",
    ]


def test_a_session_starts_when_the_day_does_if_midnight_is_skipped():
    schedule = parse_schedule("daily>: 07:00:00", "America/Santiago")
    values = session_values(schedule, schedule.next_after(at("2027-09-05 00:00")))
    assert values["session_time"] == "2027-09-05T01:00:00-03:00"
    assert values["last_session_time"] == "2027-09-04T00:00:00-04:00"


def clock_walk(minutes, hours, weekdays, fixed, zone, start, end):
    """Watches a wall clock minute by minute, sharing no code with the product."""

    def wall(instant):
        return instant.astimezone(zone).replace(tzinfo=None)

    def matches(time):
        return time.minute in minutes and time.hour in hours and time.isoweekday() % 7 in weekdays

    instant = start - 180 * MINUTE
    highest = wall(instant)
    while (instant := instant + MINUTE) <= end:
        shown = wall(instant)
        newly_passed = [highest + step * MINUTE for step in range(1, (shown - highest) // MINUTE + 1)]
        if any(map(matches, newly_passed if fixed else [shown])) and instant > start:
            yield instant
        highest = max(highest, shown)


CHANGES = [
    ("America/New_York", "2027-03-14"),
    ("America/New_York", "2027-11-07"),
    ("Australia/Lord_Howe", "2027-04-03"),
    ("Australia/Lord_Howe", "2027-10-02"),
    ("America/Santiago", "2027-04-04"),
    ("America/Santiago", "2027-09-05"),
    ("Africa/Cairo", "2027-04-29"),
    ("Africa/Cairo", "2027-10-28"),
    ("America/Nuuk", "2027-03-28"),
    ("America/Havana", "2027-11-07"),
    ("Antarctica/Troll", "2027-10-31"),
    ("Pacific/Chatham", "2027-09-25"),
    ("Pacific/Apia", "2011-12-30"),  # a whole day was skipped
]


def field(size, favourites):
    stepped = st.sampled_from([1, 2, 7]).map(lambda step: (f"*/{step}", set(range(0, size, step))))
    values = st.sets(st.sampled_from(favourites), min_size=1, max_size=3)
    return stepped | values.map(lambda chosen: (",".join(map(str, chosen)), chosen))


@settings(max_examples=150)
@given(
    st.sampled_from(CHANGES),
    field(60, [0, 15, 30, 45, 59]),
    field(24, [0, 1, 2, 3, 12, 23]),
    field(7, [0, 4, 5, 6]),
    st.integers(-1440, 1440),
)
def test_schedules_agree_with_a_clock_walk(change, minute, hour, weekday, offset):
    zone, start = change[0], at(change[1]) + offset * MINUTE
    end = start + timedelta(days=2)
    fixed = "*" not in minute[0] + hour[0]
    expected = list(clock_walk(minute[1], hour[1], weekday[1], fixed, load_zone(zone), start, end))
    schedule = parse_schedule(f"{minute[0]} {hour[0]} * * {weekday[0]}", zone)
    assert list(schedule.between(start, end)) == expected
    assert list(islice(schedule.before(end + MINUTE), len(expected))) == expected[::-1]


@settings(max_examples=1500)
@given(st.lists(st.text("0123456789*/,-LW#?@>:adilymon٣", max_size=6), max_size=7).map(" ".join) | st.text())
def test_junk_is_refused_or_fires(text):
    try:
        schedule = parse_schedule(text)
    except InvalidSchedule as refusal:
        assert refusal.fix
    else:
        assert schedule.next_after(at("2027-01-01")).tzinfo is UTC
        assert in_words(schedule)


@pytest.mark.parametrize("text", ["0 0 L 2,3 *", "0 0 1,15 * 0", "0 0 * 6 1-5", "0 0 29 * *", "0 0 L * 7"])
def test_the_days_that_it_fires_on_are_those_of_its_runs(text):
    schedule = parse_schedule(text)
    start = datetime(2027, 12, 31, tzinfo=UTC)
    days = [(start + timedelta(days=number)).date() for number in range(1, 367)]
    runs = schedule.between(start, start + timedelta(days=366))
    assert [day for day in days if schedule.fires_on(day)] == [run.date() for run in runs]
