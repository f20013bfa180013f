from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cronium_lint.audit.lateness import cross_check, measure, median, p95
from cronium_lint.schedule.parse import parse_schedule
from tests.audit.histories import END, RHYTHMS, generate
from tests.support.clock import at

SEEDS = range(25)


def measured(history):
    return measure([parse_schedule(history.cron)], history.runs, END - timedelta(days=history.days), END)


def figures(lateness):
    delays = lateness.delays
    values = {"median": median(delays), "p95": p95(delays), "worst": delays[-1]}
    return {name: int(value.total_seconds()) for name, value in values.items()}


def of_times(crons, runs, start, end, zone="UTC"):
    return measure([parse_schedule(cron, zone) for cron in crons], map(at, runs), at(start), at(end))


@pytest.mark.parametrize(
    ("cron", "days", "delays", "drop"),
    [
        ("0 2 * * *", 60, (0, 600), 0.2),
        ("0 2 * * *", 30, (780, 1140), 0.1),
        ("7 * * * *", 7, (2, 35), 0.3),
        ("2-59/15 * * * *", 2, (0, 12), 0),
    ],
)
def test_delays_within_the_gap_are_measured_exactly(cron, days, delays, drop):
    for history in (generate(seed, cron, days, delays, drop) for seed in SEEDS):
        lateness = measured(history)
        assert (lateness.expected, lateness.actual) == (len(history.slots), len(history.runs))
        assert lateness.missed == len(history.slots) - len(history.runs)
        assert figures(lateness) == history.figures
        assert lateness.ambiguity is None


@pytest.mark.parametrize(
    ("cron", "days", "delays", "drop"),
    [
        ("7 * * * *", 7, (20, 300), 0),
        ("7 * * * *", 7, (60, 400), 0.7),
        ("7 * * * *", 2, (180, 400), 0.9),
        ("7 * * * *", 7, (190, 195), 0),
        ("2-59/15 * * * *", 2, (5, 25), 0.1),
        ("0 2 * * *", 60, (600, 1900), 0.1),
    ],
)
def test_delays_beyond_the_gap_are_admitted(cron, days, delays, drop):
    for history in (generate(seed, cron, days, delays, drop) for seed in SEEDS):
        lateness = measured(history)
        assert lateness.ambiguity
        assert lateness.actual == len(history.runs)
        assert lateness.expected + lateness.pending == len(history.slots)


@given(
    st.integers(), st.sampled_from(list(RHYTHMS)), st.integers(0, 600), st.integers(0, 600), st.floats(0, 1)
)
def test_no_figure_is_ever_above_the_truth(seed, cron, least, spread, drop):
    history = generate(seed, cron, 2, (least, least + spread), drop)
    assert all(value <= history.figures[name] for name, value in figures(measured(history)).items())


def test_a_steady_delay_of_whole_gaps_is_given_away_by_a_daily_neighbour():
    history = generate(1, "7 * * * *", 7, (190, 195))
    hourly = measure([parse_schedule(history.cron)], history.runs, END - timedelta(days=3), END)
    slow, quick = (measured(generate(1, "0 2 * * *", 7, delays)) for delays in ((190, 195), (10, 15)))
    assert cross_check(hourly, [hourly, quick]).ambiguity is None
    assert cross_check(hourly, [hourly, slow]).ambiguity == "slow-repository"
    assert cross_check(slow, [hourly, slow]).ambiguity is None


@pytest.mark.parametrize(("now", "missed", "pending"), [("05:00", 0, 1), ("07:00", 1, 0)])
def test_a_slot_is_not_missed_while_its_run_could_be_as_late_as_the_others(now, missed, pending):
    lateness = of_times(["0 2 * * *"], ["2027-03-01 06:00"], "2027-03-01 00:00", f"2027-03-02 {now}")
    assert (lateness.expected, lateness.missed, lateness.pending) == (1 + missed, missed, pending)


def test_a_late_run_of_a_slot_before_the_period_is_left_out():
    runs = ["2027-03-01 04:00", "2027-03-02 02:30"]
    lateness = of_times(["0 2 * * *"], runs, "2027-03-01 03:00", "2027-03-02 12:00")
    assert (lateness.expected, lateness.delays) == (1, (timedelta(minutes=30),))


def test_slots_follow_their_zone_across_a_clock_change():
    runs = ["2027-03-27 08:10", "2027-03-28 07:10"]
    lateness = of_times(["0 9 * * *"], runs, "2027-03-27 00:00", "2027-03-29 00:00", "Europe/Berlin")
    assert lateness.delays == (timedelta(minutes=10),) * 2


def test_two_crons_that_are_due_together_expect_two_runs():
    runs = ["2027-03-01 02:10", "2027-03-01 02:11"]
    lateness = of_times(["0 2 * * *", "0 2 * * MON"], runs, "2027-03-01 00:00", "2027-03-02 00:00")
    assert (lateness.expected, lateness.actual, lateness.ambiguity) == (2, 2, None)


def test_no_more_runs_are_expected_than_githubs_floor_allows():
    lateness = of_times(["* 2 * * *"], ["2027-03-01 02:10"], "2027-03-01 00:00", "2027-03-02 00:00")
    assert (lateness.expected, lateness.ambiguity) == (12, "floor")


def test_a_schedule_that_was_never_due_has_nothing_to_report():
    lateness = of_times(["0 0 1 1 *"], ["2027-03-01 02:10"], "2027-03-01 00:00", "2027-03-02 00:00")
    assert (lateness.expected, lateness.actual, lateness.missed) == (0, 0, 0)
