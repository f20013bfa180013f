"""Nth weekdays, start, end, every and except, against judges that share no code with the product."""

from datetime import UTC, date, datetime, time, timedelta
from itertools import islice
from zoneinfo import ZoneInfo

import holidays
import pytest
from cronsim import CronSim
from hypothesis import given, settings
from hypothesis import strategies as st

from cronium_lint.base.instants import EPOCH, NEVER
from cronium_lint.model.entry import entry_from_json
from cronium_lint.model.placeholders import session_values
from cronium_lint.schedule.calendar import InvalidCalendar
from cronium_lint.schedule.cron import InvalidSchedule
from cronium_lint.schedule.parse import parse_schedule
from cronium_lint.schedule.words import in_words
from tests.support.clock import at

DAY = timedelta(days=1)
ZONES = ("UTC", "America/New_York", "Australia/Lord_Howe", "America/Santiago", "Pacific/Kiritimati")
# Before a week 53, a leap day, and clock changes in both directions.
STARTS = (date(2026, 12, 14), date(2028, 2, 14), date(2027, 3, 1), date(2027, 8, 23), date(2032, 12, 20))
WALK_DAYS = 150


def entry(schedule, **options):
    named = {name.rstrip("_"): str(value) for name, value in options.items() if value}
    return entry_from_json({"schedule": schedule, "options": named})


def days_of(schedule, after, count):
    return [str(run.astimezone(schedule.zone).date()) for run in islice(schedule.after(at(after)), count)]


def walk(start, last, weekdays, every, is_off):
    """Yield the days with a run, by counting weekdays and turns one day at a time."""
    seen_this_month = dict.fromkeys(range(7), 0)
    days_into_turn = 0
    turn = 0
    day = start.replace(day=1)
    while day <= last:
        if day.day == 1:
            seen_this_month = dict.fromkeys(range(7), 0)
        weekday = int(day.strftime("%w"))
        seen_this_month[weekday] += 1
        names = {f"{weekday}", f"{weekday}#{seen_this_month[weekday]}"}
        if (day + 7 * DAY).month != day.month:
            names.add(f"{weekday}#L")
        if day >= start:
            if turn == 0 and names & weekdays and not is_off(day):
                yield day
            days_into_turn += 1
            if every and days_into_turn == {"d": 1, "w": 7}[every[-1]]:
                days_into_turn = 0
                turn = (turn + 1) % int(every[:-1])
        day += DAY


def first_instant_showing(wall_time, zone):
    instant = wall_time.replace(tzinfo=zone).astimezone(UTC) - timedelta(hours=3)
    while instant.astimezone(zone).replace(tzinfo=None) < wall_time:
        instant += timedelta(minutes=15)
    return instant


weekday_items = st.builds(
    "{}{}".format, st.integers(0, 6), st.sampled_from(["", "", "", "#1", "#2", "#3", "#4", "#5", "#L"])
)


@settings(max_examples=400)
@given(
    zone=st.sampled_from(ZONES),
    start=st.builds(lambda day, offset: day + offset * DAY, st.sampled_from(STARTS), st.integers(0, 20)),
    length=st.none() | st.integers(0, WALK_DAYS),
    every=st.sampled_from([None, "1d", "2d", "3d", "7d", "10d", "1w", "2w", "3w"]),
    weekdays=st.sets(weekday_items, min_size=1, max_size=7),
    clock=st.sampled_from([time(0, 0), time(1, 30), time(2, 15), time(23, 30)]),
    country=st.sampled_from([None, "JP", "US"]),
    break_from=st.integers(0, 60),
)
def test_calendars_agree_with_a_walk(zone, start, length, every, weekdays, clock, country, break_from):
    last = start + (WALK_DAYS if length is None else length) * DAY
    end = None if length is None else last
    vacation = [start + (break_from + offset) * DAY for offset in range(5)]
    public = holidays.country_holidays(country) if country else ()
    listed = ",".join(filter(None, [country, f"{vacation[0]}..{vacation[-1]}"]))

    def expected(is_off):
        days = walk(start, last, weekdays, every, is_off)
        return [first_instant_showing(datetime.combine(day, clock), ZoneInfo(zone)) for day in days]

    due = expected(lambda day: False)
    runs = expected(lambda day: day in vacation or day in public)
    text = f"{clock.minute} {clock.hour} * * {','.join(sorted(sorted(weekdays), key=len))}"
    try:
        parsed = entry(text, timezone=zone, start=start, end=end, every=every, except_=listed)
    except InvalidCalendar:
        assert due == []
        return

    long_before = at(str(start - 400 * DAY))
    end_of_walk = first_instant_showing(datetime.combine(last + DAY, time()), ZoneInfo(zone))
    just_before_end = end_of_walk - timedelta(seconds=1)
    assert list(parsed.schedule.between(long_before, just_before_end)) == due
    assert list(parsed.working_schedule.between(long_before, just_before_end)) == runs
    assert list(parsed.working_schedule.before(end_of_walk)) == runs[::-1]
    assert [instant for instant in due if not parsed.why_day_off(instant)] == runs
    if end:
        assert parsed.schedule.next_after(just_before_end) == NEVER


@pytest.mark.parametrize("nth", ["#1", "#2", "#3", "#4", "#5", "#L"])
@pytest.mark.parametrize("others", ["* {}", "2 {}", "* 1,2,{}"])
def test_nth_weekdays_agree_with_cronsim(nth, others):
    """This takes in the cases of cronsim's own tests: 1#2, 5L, 0L, 7L, 1,2,3#1 and February's MON#5."""
    start = at("2020-01-01")
    for weekday in range(8):
        ours = parse_schedule("1 1 * " + others.format(f"{weekday}{nth}"))
        theirs = "1 1 * " + others.format(f"{weekday}{nth.replace('#L', 'L')}")
        assert list(islice(ours.after(start), 6)) == list(islice(CronSim(theirs, start), 6))
        assert ours.last_before(start) == next(CronSim(theirs, start, reverse=True))


def test_a_fortnight_stays_a_fortnight_across_week_53():
    schedule = entry("0 10 * * MON", every="2w", start="2026-12-14").schedule
    assert days_of(schedule, "2026-01-01", 4) == ["2026-12-14", "2026-12-28", "2027-01-11", "2027-01-25"]


def test_a_one_off_has_nothing_before_or_after():
    schedule = entry("0 10 * * *", start="2028-02-29", end="2028-02-29").schedule
    assert days_of(schedule, "2026-01-01", 4) == ["2028-02-29"]
    assert schedule.last_before(at("2028-02-29 10:00")) == EPOCH
    assert schedule.next_after(at("2028-02-29 10:00")) == NEVER


def test_a_region_has_its_own_holidays_too():
    epiphany = at("2027-01-06 08:00")
    assert entry("0 8 * * *", except_="DE").why_day_off(epiphany) is None
    assert entry("0 8 * * *", except_="de-by").why_day_off(epiphany) == (
        "2027-01-06 is a public holiday in DE-BY: Epiphany"
    )


def test_a_run_that_a_clock_change_pushes_past_midnight_keeps_its_day_off():
    saturday_off = entry("30 23 * * *", timezone="America/Nuuk", except_="2027-03-27")
    pushed = saturday_off.schedule.next_after(at("2027-03-27 12:00"))
    assert str(pushed.astimezone(saturday_off.schedule.zone).date()) == "2027-03-28"
    assert saturday_off.why_day_off(pushed) == "except= lists 2027-03-27"


@pytest.mark.parametrize(
    ("options", "last", "following"),
    [
        ({"every": "2w", "start": "2027-01-11"}, "2026-12-28", "2027-01-25"),
        ({"start": "2027-01-11", "end": "2027-01-11"}, "2027-01-04", "2027-01-18"),
        ({"except_": "2027-01-04"}, "2027-01-04", "2027-01-18"),
    ],
)
def test_sessions_follow_the_rhythm_also_at_its_ends(options, last, following):
    values = session_values(entry("0 10 * * MON", **options).schedule, at("2027-01-11 10:00"))
    assert (values["last_session_time"][:10], values["next_session_time"][:10]) == (last, following)


@pytest.mark.parametrize(
    ("text", "fix"),
    [
        ("0 9 * * 5L", "FRI#L"),
        ("0 9 * * L5", "FRI#L"),
        ("0 9 * * TUEL", "write TUE#L"),
        ("0 9 ? * TUE#2", "write * instead"),
        ("0 9 TUE#2 * *", "belongs in the weekday field"),
        ("0 9 1 * TUE#2", "write * for the day of the month"),
        ("0 9 * * TUE#0", "#1 to #5 or #L"),
        ("0 9 * * TUE#6", "#1 to #5 or #L"),
        ("0 9 * * MON-FRI#1", "one weekday"),
        ("0 9 * * MON#1#2", "one weekday"),
        ("0 9 * * MON#1,3", "MON#1,MON#3"),
        ("0 9 * * MON every=2w", "after the quotes"),
        ("0 9 * * #1", "one weekday"),
        ("0 9 * * TUESDAY#2", "three letters"),
        ("0 9 * * *,TUE#2", "* alone"),
    ],
)
def test_refusals_name_the_cure(text, fix):
    with pytest.raises(InvalidSchedule) as refused:
        parse_schedule(text)
    assert fix in refused.value.fix


@pytest.mark.parametrize(
    ("text", "options", "words"),
    [
        ("0 9 * * TUE#2", {}, "At 09:00 on the second Tuesday of the month"),
        ("0 9 * * MON,fri#l", {}, "At 09:00 on Monday and the last Friday of the month"),
        (
            "0 9 * * MON",
            {"every": "2w", "start": "2027-01-11", "end": "2027-06-30"},
            "At 09:00 on Monday, every 2 weeks from 2027-01-11 through 2027-06-30",
        ),
        ("0 9 * * *", {"start": "2027-01-11", "end": "2027-01-11"}, "At 09:00, only on 2027-01-11"),
        (
            "0 9 * * *",
            {"every": "3d", "start": "2027-01-11"},
            "At 09:00, every 3 days from 2027-01-11",
        ),
        (
            "0 9 * * *",
            {"every": "2w", "start": "2027-01-11"},
            "At 09:00 every day, but only in one week of every 2 from 2027-01-11",
        ),
        (
            "0 9 * * *",
            {"except_": "JP,DE-BY,2027-12-29..2028-01-03"},
            "At 09:00 every day, except on public holidays in JP and DE-BY "
            "and from 2027-12-29 through 2028-01-03",
        ),
    ],
)
def test_words(text, options, words):
    assert in_words(entry(text, **options).working_schedule) == f"{words} (UTC)"
