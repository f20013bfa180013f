"""Reads a schedule's words back as a person would, and compares what they say with the real runs."""

import calendar
import re
from datetime import timedelta
from itertools import product

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from cronium_lint.schedule.cron import InvalidSchedule
from cronium_lint.schedule.parse import parse_schedule
from cronium_lint.schedule.words import in_words
from tests.support.clock import at
from tests.support.peers import CASES

REAL_EXPRESSIONS = [line.split("\t")[0] for line in (CASES / "real-crons.tsv").read_text().splitlines()[1:]]
ORDINALS = ["first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth"]
LEAP_YEAR = [at("2028-01-01").date() + timedelta(days=offset) for offset in range(366)]

WORDS = {
    "0 2 * * *": "At 02:00 every day",
    "0 0 * */2 *": "At 00:00 every day in January, March, May, July, September, and November",
    "0 0 */5 * *": (
        "At 00:00 on the first, the sixth, the 11th, the 16th, the 21st, the 26th, and the 31st day of month"
    ),
    "0 9-17 * * 1-5": "At minute 0 past every hour from 9 through 17 on Monday through Friday",
    "*/10 9-17 * * *": "Every 10th minute from 0 through 50 past every hour from 9 through 17",
    "*/7 * * * *": "Every seventh minute from 0 through 56 of every hour",
    "*/45 * * * *": "At minutes 0 and 45 of every hour",
    "5/10 * * * *": "Every 10th minute from 5 through 55 of every hour",
    "59/15 9-9 * * *": "At 09:59 every day",
    "* 14 * * *": "Every minute from 14:00 through 14:59",
    "0 0 L * *": "At 00:00 on the last day of every month",
    "0 0 22,23 * *": "At 00:00 on the 22nd and the 23rd day of month",
    "0 0 13 * 5": "At 00:00 on the 13th day of every month; also at 00:00 on Friday",
    "0 0 L 2 mon": "At 00:00 on the last day of February; also at 00:00 on Monday in February",
    "0 0 1-31 * 5": "At 00:00 every day",
    "0 0 13 * 0-7": "At 00:00 every day",
    "0 0 * * 7": "At 00:00 on Sunday",
    "0 0 * * 5-7": "At 00:00 on Sunday, Friday, and Saturday",
    "0 0 * * 2/2": "At 00:00 on Tuesday, Thursday, and Saturday",
    "@hourly": "At the start of every hour",
    "daily>: 07:00:30": "At 07:00:30 every day",
    "weekly>: Sun,09:00:00": "At 09:00 on Sunday",
    "monthly>: 2,10:32:32": "At 10:32:32 on the second day of every month",
}


def numbers_in(words):
    """Return the numbers that a list of values and 'every Nth ... from A through B' names."""
    numbers = set()
    series = r"every (?:(\d+)(?:st|nd|rd|th) )?[a-z ]+? from (\d+) through (\d+)"
    for step, first, last in re.findall(series, words):
        numbers.update(range(int(first), int(last) + 1, int(step or 1)))
    rest = re.sub(series, "", words)
    assert not re.search(r"every \d", rest), "a step that doesn't say where it starts and ends"
    return numbers | {int(number) for number in re.findall(r"\d+", rest)}


def names_in(words, names):
    for number, name in enumerate(names):
        words = words.replace(name.lower(), f"<{number}>")
    numbers = {int(number) for number in re.findall(r"<(\d+)>", words)}
    for first, last in re.findall(r"<(\d+)> through <(\d+)>", words):
        numbers.update(range(int(first), int(last)))
    return numbers


def times_in(words):
    """Return the seconds of the day that the words name."""
    clocks = re.findall(r"(\d\d):(\d\d)(?::(\d\d))?", words)
    seconds = [int(hour) * 3600 + int(minute) * 60 + int(second or 0) for hour, minute, second in clocks]
    if seconds and words.startswith("every minute from"):
        return set(range(seconds[0], seconds[1] + 1, 60))
    if seconds:
        assert words.startswith("at ")
        return set(seconds)
    minute_words, _, hour_words = words.replace("the start", "0").partition(" past ")
    minutes = numbers_in(minute_words) or range(60)
    hours = numbers_in(hour_words) or range(24)
    return {hour * 3600 + minute * 60 for hour, minute in product(hours, minutes)}


def dates_in(words):
    days = numbers_in(words)
    months = names_in(words, calendar.month_name[1:])
    weekdays = names_in(words, ["Sunday", *calendar.day_name[:6]])
    dates = set()
    for date in LEAP_YEAR:
        is_last = (date + timedelta(days=1)).day == 1
        if ("last" in words and not is_last) or (days and date.day not in days):
            continue
        if (months and date.month - 1 not in months) or (weekdays and date.isoweekday() % 7 not in weekdays):
            continue
        dates.add(date)
    return dates


def assert_words_are_true(schedule):
    words = in_words(schedule).lower().removesuffix(" (utc)")
    for number, ordinal in enumerate(ORDINALS, start=1):
        words = words.replace(ordinal, f"{number}th")
    dates = {date for date in LEAP_YEAR if schedule.fires_on(date)}
    midnight = at(str(min(dates)))
    runs = schedule.between(midnight - timedelta(seconds=1), midnight + timedelta(seconds=86399))
    times = {(run - midnight).seconds for run in runs}

    said_dates = set()
    for clause in words.split("; also "):
        time_words, date_words = re.fullmatch(r"(.*?)((?: on | in | every day).*|)", clause).groups()
        assert times_in(time_words) == times, words
        said_dates |= dates_in(date_words)
    assert said_dates == dates, words


@pytest.mark.parametrize("text", WORDS)
def test_words(cronium, text):
    [run] = cronium.json("next", "--schedule", text, "--count", 1)["runs"]
    assert run["description"] == f"{WORDS[text]} (UTC)"


@pytest.mark.parametrize("text", [*REAL_EXPRESSIONS, *WORDS])
def test_the_words_name_exactly_the_real_runs(text):
    assert_words_are_true(parse_schedule(text))


def fields(low, high):
    values = st.integers(low, high)
    ranges = st.lists(values, min_size=2, max_size=2).map(lambda ends: f"{min(ends)}-{max(ends)}")
    starts = st.one_of(st.just("*"), values, ranges)
    steps = st.builds("{}/{}".format, starts, st.integers(1, high // 2))
    items = st.one_of(values.map(str), ranges, steps)
    return st.just("*") | st.lists(items, min_size=1, max_size=3).map(",".join)


@given(st.tuples(fields(0, 59), fields(0, 23), fields(1, 31) | st.just("L"), fields(1, 12), fields(0, 7)))
def test_the_words_of_any_expression_are_true(expression):
    try:
        schedule = parse_schedule(" ".join(expression))
    except InvalidSchedule:
        assume(False)
    assert_words_are_true(schedule)
