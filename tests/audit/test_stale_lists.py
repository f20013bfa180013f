"""GitHub's filtered lists of runs go stale, and big pages time out. Neither may read as a missed run."""

from math import inf

import pytest

from cronium_lint.base.durations import DAY
from tests.audit.fake_history import LONG_AGO, commit, native
from tests.audit.histories import END, generate
from tests.support.fake_github.routing import Response
from tests.support.fake_github.server import Fault

UNFILTERED = r"/runs\?(?!.*event=)"


@pytest.fixture
def play(github):
    """A function that gives acme/app a history, with pushes spread evenly over the same days."""

    def play(history, pushes=0):
        app = github.add("acme/app")
        commit(app, native(history.cron), LONG_AGO)
        for run in history.runs:
            github.add_run(app, created_at=run, event="schedule")
        for number in range(pushes):
            github.add_run(app, created_at=END - history.days * DAY * number / pushes, event="push")
        return app

    return play


def nightly(dropped=()):
    """Return 30 days of a nightly schedule, with no run on the days that have these numbers."""
    history = generate(1, "0 2 * * *", 30, (1, 5))
    for day in dropped:
        del history.delays[history.slots[day]]
    return history


def figures(cronium, days=30):
    total = cronium.json("audit", "acme/app", "--days", days, status=0)["total"]
    return total["expected"], total["actual"], total["missed"], total["unchecked"]


def list_calls(github):
    return len(github.calls("GET", "/runs$"))


@pytest.mark.parametrize("stale_filter", ["event", "created"])
@pytest.mark.parametrize(("pushes", "most_calls"), [(0, 1), (3000, 32)])
@pytest.mark.parametrize("days_behind", [20, 35])
def test_a_stale_list_changes_no_figure(cronium, github, play, stale_filter, days_behind, pushes, most_calls):
    play(nightly(dropped=[3, 25]), pushes)
    github.index_lag[stale_filter] = days_behind * DAY
    assert figures(cronium) == (30, 28, 2, 0)
    assert list_calls(github) <= most_calls


def test_a_run_that_the_index_lost_is_found(cronium, play):
    app = play(nightly(), pushes=300)
    app.runs[4].indexed = False
    assert figures(cronium) == (30, 30, 0, 0)


def test_a_fresh_list_spares_reading_thousands_of_pushes(cronium, github, play):
    play(nightly(dropped=[3, 25]), pushes=9000)
    assert figures(cronium) == (30, 28, 2, 0)
    assert list_calls(github) == 6


def test_a_list_that_has_lost_recent_runs_is_not_trusted_for_older_ones(cronium, play):
    app = play(nightly(), pushes=2000)
    app.runs[4].indexed = False
    app.runs[27].indexed = False
    assert figures(cronium) == (30, 30, 0, 0)


def test_beyond_the_bound_slots_are_unchecked_and_not_missed(cronium, github, play):
    play(nightly(dropped=[3, 15, 25]), pushes=12_000)
    github.index_lag["event"] = 20 * DAY
    assert figures(cronium) == (22, 20, 2, 8)
    assert list_calls(github) == 51
    text = cronium("audit", "acme/app", status=0).stdout
    assert "nightly.yml: 8 due times from Mon 2027-02-08 02:0" in text
    assert "couldn't be checked" in text


def test_a_frequent_schedule_is_read_whole(cronium, github, play):
    history = generate(1, "1-59/5 * * * *", 20, (0, 2))
    play(history)
    github.index_lag["event"] = 35 * DAY
    assert figures(cronium, days=20) == (5760, 5760, 0, 0)


def test_the_filtered_list_goes_on_where_github_stops_paging(cronium, github, play):
    play(generate(1, "1-59/5 * * * *", 10, (0, 2)))
    github.deepest_run = 500
    assert figures(cronium, days=10) == (2880, 2880, 0, 0)


@pytest.mark.parametrize(("runs_in_time", "pushes"), [(60, 900), (30, 900), (10, 150)])
def test_pages_shrink_until_they_come_in_time(cronium, github, play, runs_in_time, pushes):
    play(nightly(dropped=[3, 25]), pushes)
    github.index_lag["event"] = 20 * DAY
    github.runs_in_time = runs_in_time
    assert figures(cronium) == (30, 28, 2, 0)


def test_a_timeout_in_the_middle_of_a_list_skips_no_run(cronium, github, play):
    play(generate(1, "7 * * * *", 30, (1, 5)))
    github.fail("GET", r"/runs\?.*&page=3", 502)
    assert figures(cronium) == (720, 720, 0, 0)


@pytest.mark.parametrize(("days_behind", "expected"), [(20, (10, 9, 1, 20)), (35, (0, 0, 0, 30))])
def test_without_the_unfiltered_list_the_rest_is_unchecked(cronium, github, play, days_behind, expected):
    play(nightly(dropped=[3]))
    github.index_lag["event"] = days_behind * DAY
    github.fail("GET", UNFILTERED, 502, times=inf)
    assert figures(cronium) == expected


def test_a_switched_off_workflow_may_have_run_after_its_last_listed_run(cronium, github, play):
    app = play(nightly())
    app.disabled["nightly.yml"] = "disabled_manually"
    github.index_lag["event"] = 20 * DAY
    github.fail("GET", UNFILTERED, 502, times=inf)
    assert figures(cronium) == (10, 10, 0, 20)


def test_an_empty_page_short_of_the_total_is_not_the_end_of_the_list(cronium, github, play):
    play(nightly(), pushes=300)
    empty_page = Response(200, {"total_count": 330, "workflow_runs": []})
    github.faults.append(Fault("GET", UNFILTERED + ".*&page=2", 1, takes_effect=False, response=empty_page))
    assert figures(cronium) == (30, 30, 0, 0)
