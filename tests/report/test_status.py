from cronium_lint.server.ledger import timestamps
from tests.report.viewing import fetch
from tests.support.world import JOB, REGISTRY


def healths(status):
    return [(one["job"], one["health"]) for one in status["jobs"]]


def test_it_lists_health_last_and_next_with_problems_first(world, cronium):
    world.schedule("'0 9 * * *'", job="acme/api/later.yml")
    world.schedule("'0 1 * * *'", job="zeta/web/early.yml")
    world.start("'0 11 * * *' timezone=Asia/Tokyo")
    world.dispatch("02:00:04")
    world.runs[0].finish()
    world.watch("02:30")
    asked = len(world.github.requests)

    status = cronium.json("status", status=0)
    lines = [" ".join(line.split()) for line in cronium("status", status=0).stdout.splitlines()]

    assert healths(status) == [
        ("zeta/web/early.yml", "did-not-run"),
        ("acme/api/later.yml", "waiting"),
        (JOB, "ok"),
    ]
    assert (status["jobs"][2]["last"]["late_seconds"], status["jobs"][2]["next"]) == (
        4,
        "2027-03-02T02:00:00Z",
    )
    assert lines[3] == f"{JOB} ok Mon 2027-03-01 11:00 success 4s Tue 2027-03-02 11:00 Asia/Tokyo"
    assert lines[-1] == "3 jobs: 1 did-not-run, 1 waiting, 1 ok"
    assert len(world.github.requests) == asked


def test_a_pattern_chooses_jobs_and_their_pauses(world, cronium):
    world.schedule("'0 9 * * *'", job="zeta/web/daily.yml")
    world.start("'0 2 * * *'")
    cronium("pause", "zeta", "--reason", "moving house", "--for", "2h", status=0)

    frozen, free = cronium.json("status", "z*"), cronium.json("status", "acme/app")

    assert (healths(free), free["pauses"]) == ([(JOB, "waiting")], [])
    assert healths(frozen) == [("zeta/web/daily.yml", "paused")]
    assert [(one["reason"], one["until"]) for one in frozen["pauses"]] == [
        ("moving house", "2027-03-01T02:00:00Z")
    ]
    assert "did you mean 'acme/app'" in cronium("status", "acme/ap", status=1).stderr
    world.clock.set("02:00")
    assert cronium.json("status")["pauses"] == []


def test_it_says_when_the_dispatcher_is_down(world, cronium):
    world.start("'0 2 * * *'")
    assert cronium.json("status")["dispatcher"] == {"seen_at": None, "silent": False}
    with world.ledger() as ledger, ledger.write() as tx:
        tx.timestamps.set({timestamps.DISPATCHER_HEARTBEAT: world.clock()})
    world.clock.set("03:00")

    status = cronium.json("status", status=0)

    assert (status["dispatcher"]["silent"], healths(status)) == (True, [(JOB, "did-not-run")])
    assert "The dispatcher is silent: last heard from 3h ago" in cronium("status").stdout


def test_it_shows_open_troubles(world, cronium):
    world.start("'0 2 * * *'")
    REGISTRY.write_text("{")
    world.dispatch("01:00")

    assert "not valid JSON" in cronium.json("status")["troubles"][0]["detail"]
    assert "not valid JSON" in cronium("status").stdout


def test_names_and_reasons_stay_text_and_whole(world, cronium):
    job = "acme/app/[bold red]:smile:" + "long" * 30 + ".yml"
    world.start("'0 2 * * *'", job=job)
    cronium("pause", "acme", "--reason", "[/oops] \x1b[2J", status=0)

    text = cronium("status", env={"COLUMNS": "60"}, status=0).stdout

    assert job in text
    assert "[/oops]" in text
    assert "\x1b" not in text


def test_it_needs_a_ledger(cronium):
    assert "only 'cronium dispatch' creates one" in cronium("status", status=2).stderr


def test_it_shows_queued_backfills_and_resumed_jobs(world, cronium):
    world.schedule("'0 9 * * *'", job="acme/api/later.yml")
    world.start("'0 2 * * *'")
    cronium("pause", "acme", "--reason", "release", status=0)
    cronium("resume", JOB, status=0)
    cronium("trigger", JOB, "--from", "2027-02-25", "--to", "2027-02-27", "--yes", status=0)

    text = cronium("status", status=0).stdout

    assert f"{JOB}: 3 backfill runs queued" in text
    assert "release (1 job since resumed)" in text


def test_problems_lists_only_what_needs_attention(world, cronium):
    world.schedule("'0 9 * * *'", job="acme/web/fine.yml")
    world.start("'0 2 * * *'")
    assert (
        cronium("status", "--problems", status=0).stdout == "No job needs attention.\n\n2 jobs: 2 waiting\n"
    )

    world.dispatch("03:00")

    text = cronium("status", "--problems", status=0).stdout
    assert (JOB in text, "fine.yml" in text) == (True, False)
    assert [job["job"] for job in cronium.json("status", "--problems")["jobs"]] == [JOB]


def test_alerts_that_do_not_arrive_are_shown(world, cronium, inbox, either_database):
    world.start("'0 2 * * *' notify=data")
    world.dispatch("03:00")
    inbox.down = True
    world.watch()

    assert "warning: Alerts don't reach the channel data: 1 alert" in cronium("status").stdout
    (undelivered,) = cronium.json("status")["undelivered"]
    assert undelivered["failure"].endswith("the service answered 503")

    inbox.down = False
    world.watch()
    assert cronium.json("status")["undelivered"] == []


def test_a_failing_job_stays_in_the_metric_while_its_next_send_is_in_doubt(world, cronium, github, listen):
    world.start("'0 * * * *'")
    world.dispatch("01:00")
    world.runs[0].finish("failure")
    world.watch()
    github.fail("POST", "/dispatches", 500)
    world.dispatch("02:00")

    assert healths(cronium.json("status")) == [(JOB, "unknown")]
    assert b'cronium_job_unhealthy{health="failed"' in fetch(listen() + "metrics").data


def test_a_failing_job_needs_attention_while_its_next_run_is_under_way(world, cronium, listen):
    world.start("'0 * * * *'")
    world.dispatch("01:00")
    world.runs[0].finish("failure")
    world.watch()
    world.dispatch("02:00")

    (job,) = cronium.json("status", "--problems")["jobs"]
    assert (job["health"], job["detail"].endswith("(failed)")) == ("running", True)
    assert b"1 of 1 job needs attention" in fetch(listen()).data
    assert b'cronium_job_unhealthy{health="failed"' in fetch(listen() + "metrics").data

    world.runs[1].finish()
    world.watch("02:10")
    assert cronium.json("status", "--problems")["jobs"] == []


def test_the_table_has_the_lost_slot_and_the_real_next_run(world, cronium):
    world.start("'0 * * * *'")
    world.dispatch("01:00")
    world.clock.set("02:30")
    assert "02:00  missed (deadline)  -     Mon 2027-03-01 03:00" in cronium("status").stdout

    cronium("pause", JOB, "--reason", "freeze", "--for", "2h", status=0)
    assert "Mon 2027-03-01 05:00  UTC" in cronium("status").stdout
