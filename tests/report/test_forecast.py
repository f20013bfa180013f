from collections import Counter
from datetime import timedelta

from hypothesis import given
from hypothesis import strategies as st

from cronium_lint.model.policy import NO_POLICY
from cronium_lint.server.report.forecast import Limits, forecast, registered_jobs
from tests.support.clock import at
from tests.support.world import JOB, write_registry


def record(number, *schedules, **options):
    entries = [{"schedule": schedule, "options": options} for schedule in schedules]
    return {"workflows": {f"w{index}.yml": entries for index in range(number)}}


def load(rows):
    return [(row["at"][11:16], row["dispatches"], row["delay_seconds"]) for row in rows]


def test_a_crowded_minute_delays_itself_and_what_follows(cronium):
    write_registry({"acme/a": record(1000, "0 2 * * *"), "acme/b": record(60, "3 2 * * *")})

    day = cronium.json("forecast", status=0)
    text = cronium("forecast", status=0).stdout

    assert load(day["crowded"]) == [("02:00", 1000, 360), ("02:03", 60, 240)]
    assert [hour for hour in load(day["hours"]) if hour[1]] == [("02:00", 1060, 360)]
    assert "Mon 2027-03-01 02:00   1,000 due, the last 6m late" in text
    assert cronium.json("forecast", "--dispatches-per-minute", 1000)["crowded"] == []


def test_an_app_has_a_pace_for_each_owner(cronium):
    write_registry({"acme/a": record(100, "0 2 * * *"), "zeta/a": record(100, "0 2 * * *")})

    with_app = cronium.json("forecast", env={"CRONIUM_APP_ID": "7"})

    assert load(cronium.json("forecast")["crowded"]) == [("02:00", 200, 60)]
    assert (with_app["crowded"], [one["credential"] for one in with_app["credentials"]]) == (
        [],
        ["acme", "zeta"],
    )


def test_it_says_when_the_hourly_budget_is_overdrawn(cronium):
    asks_first = {"skip-on-overtime": True}
    write_registry({"acme/a": record(60, "40 2 * * *"), "acme/b": record(25, "20 3 * * *", **asks_first)})

    [token] = cronium.json("forecast", "--hourly-budget", 109)["credentials"]

    assert token["busiest_hour"] == {
        "from": "2027-03-01T02:40:00Z",
        "calls": 110,
        "watching_calls": 85 * 2 + 2 * 12,  # for each run, and for each repository every five minutes
        "scan_calls": 20,
        "all_calls": 324,
    }
    assert token["overdrawn_at"] == "2027-03-01T03:20:00Z"
    assert "overdrawn at Mon 2027-03-01 03:20" in cronium("forecast", "--hourly-budget", 109).stdout
    assert "the watchdog will fall behind" in cronium("forecast", "--hourly-budget", 110).stdout
    assert "API calls holds.\n" in cronium("forecast", "--hourly-budget", 324).stdout


def test_a_budget_of_one_call_is_in_the_singular(cronium):
    write_registry({"acme/a": record(1, "0 2 * * *")})
    assert "budget of 1 API call holds" in cronium("forecast", "--hourly-budget", 1).stdout

    write_registry({"acme/a": record(2, "0 2 * * *")})
    assert "budget of 1 API call would be overdrawn" in cronium("forecast", "--hourly-budget", 1).stdout


def test_one_slot_counts_once(cronium):
    twice = record(1, "0 */6 * * *", "0 */4 * * *") | {"id": 7}
    write_registry({"acme/new": twice, "acme/old": twice})

    assert cronium.json("forecast")["dispatches"] == 8


def test_a_spread_job_is_forecast_for_the_minute_in_which_it_is_sent(world, cronium):
    world.start("'0 2 * * *' spread=12h")
    [minute] = cronium.json("forecast")["minutes"]
    world.dispatch("02:00")

    assert cronium.json("forecast")["minutes"][0] == minute  # due, but still to be sent
    assert cronium.json("why", JOB)["slots"][0]["send_at"][:16] == minute["at"][:16]


def test_it_leaves_out_what_it_cannot_read_and_says_so(cronium):
    assert "run 'cronium sync' first" in cronium("forecast", status=2).stderr
    write_registry({"acme/a": record(1, "never"), "nameless": {}})

    done = cronium("forecast", status=0)

    assert done.stdout.startswith("Nothing is due")
    assert "acme/a/w0.yml is left out" in done.stderr
    assert "nameless is left out" in done.stderr


@given(
    st.lists(st.tuples(st.integers(0, 5), st.integers(0, 59), st.integers(1, 9)), max_size=8),
    st.integers(1, 7),
)
def test_delays_are_those_of_sending_one_by_one(bursts, pace):
    repositories = {
        f"acme/r{index}": record(number, f"daily>: 02:{minute:02}:{second:02}")
        for index, (minute, second, number) in enumerate(bursts)
    }
    sent, expected = [], Counter()
    for due in sorted(minute * 60 + second for minute, second, number in bursts for _ in range(number)):
        sent.append(max(due, sent[-pace] + 60) if len(sent) >= pace else due)
        expected[due // 60] = max(expected[due // 60], sent[-1] - due)

    jobs = registered_jobs({"repositories": repositories}, [], NO_POLICY)
    day = forecast(jobs, [], at("2027-03-01 00:00"), Limits(pace, 5000, per_owner=False))

    assert {one.at.minute: one.delay / timedelta(seconds=1) for one in day.minutes} == dict(expected)
