"""What is due, through edits, downtime and clocks that jump."""

import shutil
from pathlib import Path

import pytest

from tests.support.world import JOB, REGISTRY, write_registry

pytestmark = pytest.mark.usefixtures("either_database")

TEXT = "{a: {type: string}, b: {type: string}, c: {type: string}}"
SENT = "sent", None


def test_a_slot_is_sent_once_and_never_early(world):
    world.start("'0 2 * * *'")
    assert "starts from now" in world.log
    assert world.dispatch("01:59:59.999") == []
    assert world.dispatch("02:00") == [("02:00", *SENT)]
    assert world.dispatch("02:00:01") == []
    assert [(run.ref, run.inputs) for run in world.runs] == [("main", {})]


def test_a_new_schedule_is_not_retroactive(world):
    world.clock.set("02:00:01")
    world.start("'0 2 * * *'")
    assert world.dispatch("02:01") == []


def test_placeholders_are_in_the_schedules_zone(world):
    inputs = (
        "input.a=${scheduled_time} input.b='${session_date} ${session_time}' input.c=${next_session_time}"
    )
    world.repository().other_refs = {"v1"}
    world.start(f"'daily>: 11:00:30' timezone=Asia/Tokyo ref=v1 {inputs}", inputs=TEXT)
    world.dispatch("02:00:30")
    assert (world.runs[0].ref, world.runs[0].inputs) == (
        "v1",
        {
            "a": "2027-03-01T11:00:30+09:00",
            "b": "2027-03-01 2027-03-01T00:00:00+09:00",
            "c": "2027-03-02T00:00:00+09:00",
        },
    )


def test_schedules_due_together_are_one_slot_unless_their_work_differs(world):
    world.start("'0 2 * * *'", "'0 */2 * * *' ref=main", "'0 2 * * 1' input.a=weekly", inputs=TEXT)
    world.dispatch("02:00")
    assert sorted(str(run.inputs) for run in world.runs) == ["{'a': 'weekly'}", "{}"]


@pytest.mark.parametrize(
    ("synced", "option", "runs"), [("03:01", "", 1), ("02:30", "", 2), ("02:30", "once-per=day", 1)]
)
def test_moving_a_schedule_later(world, synced, option, runs):
    world.start("'0 2 * * *'")
    world.dispatch("02:00")
    world.clock.set(synced)
    world.start(f"'0 3 * * *' {option}")
    world.dispatch("03:02")
    assert len(world.runs) == runs
    assert world.dispatch("2027-03-02 03:00") == [("03:00", *SENT)]


def test_once_per_counts_an_unanswered_send(world, github):
    world.start("'0 2 * * *' once-per=day")
    github.fail("POST", "dispatches", 502)
    world.dispatch("02:00")
    world.clock.set("02:30")
    world.start("'0 3 * * *' once-per=day")
    assert world.dispatch("03:00") == [("03:00", "skipped", "once-per")]


def test_an_edit_seen_after_downtime_keeps_what_both_schedules_hold(world):
    world.start("'0 2 * * *'")
    world.schedule("'0 2 * * 1-5' input.a=new", inputs=TEXT)
    assert world.dispatch("02:01") == [("02:00", *SENT)]
    assert world.runs[0].inputs == {"a": "new"}


def test_an_instant_that_only_the_old_schedule_held_is_recorded_as_removed(world):
    world.start("'0 2 * * *'")
    world.schedule("'1 2 * * *'")
    assert world.dispatch("02:02") == [("02:00", "skipped", "removed")]


def test_after_downtime_only_the_newest_slot_runs(world):
    world.start("'*/10 * * * *'")
    states = [state for _, state, _ in world.dispatch("06:04")]
    assert states == ["missed"] * 35 + ["sent"]
    assert world.dispatch("06:15:01") == [("06:10", "missed", "deadline")]


def test_a_long_deadline_does_not_replay_a_backlog(world):
    world.start("'*/10 * * * *' deadline=2h")
    assert [state for _, state, _ in world.dispatch("00:35")] == ["missed", "missed", "sent"]


def test_spread_shifts_the_sending_but_not_the_placeholders(world):
    for number in range(8):
        world.schedule(
            "'0 2 * * *' spread=1h input.a=${scheduled_time}", job=f"acme/r{number}/n.yml", inputs=TEXT
        )
    world.start("'0 2 * * *' spread=1h input.a=${scheduled_time}", inputs=TEXT)
    world.dispatch("02:00")
    (slot,) = world.slots()
    assert len({world.slots(f"acme/r{number}")[0].send_at for number in range(8)}) == 8
    assert (slot.state, world.runs) == ("queued", [])
    world.clock.now = slot.send_at
    world.clock.advance(minutes=4)
    world.dispatch()
    assert world.runs[0].inputs == {"a": "2027-03-01T02:00:00+00:00"}
    world.repository().rename("acme/renamed")
    world.dispatch("2027-03-02 02:00")
    first, second = world.slots()
    assert second.send_at - second.due == first.send_at - first.due


def test_a_clock_set_back_repeats_nothing(world):
    world.start("'0 2 * * *'")
    world.dispatch("02:00")
    world.clock.set("03:01")
    world.start("'0 2 * * *'", "'0 3 * * *'")
    for time in ("01:30", "02:00", "03:00"):
        world.dispatch(time)
    assert len(world.runs) == 1


def test_a_clock_that_was_far_ahead_silences_nothing(world):
    world.start("'0 2 * * *'")
    world.clock.set("2027-05-01 12:00")
    world.start("'0 4 * * *'", job="acme/app/late.yml")
    world.dispatch("2027-03-01 01:00")
    world.dispatch("02:00")
    world.dispatch("04:00")
    assert [run.workflow for run in world.runs] == ["nightly.yml", "late.yml"]


@pytest.mark.parametrize("damage", [REGISTRY.unlink, lambda: REGISTRY.write_text("{")])
def test_a_broken_registry_leaves_the_last_good_one_in_force(world, damage):
    world.start("'0 2 * * *'")
    damage()
    assert world.dispatch("02:00", status=1) == [("02:00", *SENT)]
    world.dispatch("02:10")
    world.sync("acme/app")
    world.dispatch("02:20", status=0)
    assert [title[:25] for title in world.alerts()] == [
        "The registry can't be use",
        "Resolved: The registry ca",
    ]


def test_an_unusable_entry_keeps_its_last_good_form_and_stops_nothing_else(world):
    world.start("'0 2 * * *'")
    world.schedule("'0 2 * * *'", job="acme/app/other.yml")
    world.records["acme/app"]["workflows"]["nightly.yml"][0]["options"] = {"timezone": "Mars/Olympus"}
    write_registry(world.records | {"../../x": {}, "acme/junk": 7})
    world.dispatch("01:00")
    world.dispatch("02:00")
    assert sorted(run.workflow for run in world.runs) == ["nightly.yml", "other.yml"]
    assert len(world.alerts()) == 3


def test_a_rename_keeps_history_and_pauses_and_doubles_nothing(world, cronium):
    world.start("'0 * * * *' input.a=${last_executed_session_time}", inputs=TEXT)
    repository = world.repository()
    world.dispatch("01:00")
    repository.rename("acme/new")
    world.sync("acme/new")  # the old name's entry stays behind
    world.dispatch("02:01")
    cronium("pause", JOB, "--reason", "freeze", status=0)
    repository.rename("acme/newer")
    world.records.clear()
    world.sync("acme/newer")
    assert world.dispatch("03:01") == [("03:00", "skipped", "paused")]
    assert [run.inputs["a"] for run in repository.runs] == ["", "2027-03-01T01:00:00+00:00"]


def test_a_second_name_that_was_seen_while_github_was_down_doubles_nothing(world, github):
    world.start("'0 2 * * *'")
    repository = world.repository()
    repository.rename("acme/new")
    world.sync("acme/new")
    github.has_graphql = False
    github.fail("GET", "/repos/acme/new$", 500, times=2)
    world.dispatch("01:00")
    world.dispatch("02:00")
    world.dispatch("02:01")
    assert len(repository.runs) == len(world.slots("acme/new")) == 1


def test_a_new_repository_under_an_old_name_inherits_nothing(world, github, cronium):
    world.start("'0 * * * *' input.a=${last_executed_session_time}", inputs=TEXT)
    world.dispatch("01:00")
    cronium("pause", "acme/app", "--reason", "freeze", status=0)
    github.repositories.clear()
    world.schedule("'0 * * * *' input.a=${last_executed_session_time}", inputs=TEXT)
    world.records["acme/app"]["id"] = world.repository().id
    write_registry(world.records)
    world.dispatch("01:30")
    world.dispatch("02:00")
    assert [run.inputs for run in world.runs] == [{"a": ""}]


def test_an_entry_written_for_another_repository_is_not_run(world):
    world.schedule("'0 2 * * *'")
    write_registry({"acme/app": world.records["acme/app"] | {"id": 7}})
    world.dispatch()
    assert world.alerts() == ["acme/app is not run: sync it again"]
    assert world.dispatch("02:00") == []


def test_retention_keeps_what_once_per_and_the_placeholder_need(world):
    annotation = "once-per=month input.a=${last_executed_session_time}"
    world.start(f"'0 2 1 * *' {annotation}", inputs=TEXT)
    world.start("'0 2 * * *'", job="acme/app/daily.yml")
    world.dispatch("02:00")
    world.dispatch("2027-03-02 02:00")
    world.clock.set("2027-03-10 12:00")
    world.start(f"'0 2 20 * *' {annotation}", inputs=TEXT)
    for time in ("2027-03-19 02:00", "2027-03-20 02:00", "2027-04-19 02:00", "2027-04-20 02:00"):
        world.dispatch(time, "--retention", "1d")
    assert [run.inputs["a"] for run in world.runs if run.inputs] == ["", "2027-03-01T02:00:00+00:00"]
    assert [slot.due.day for slot in world.slots("acme/app/daily.yml")] == [19, 20]


def test_a_restored_backup_finds_the_run_instead_of_repeating_it(world, monkeypatch):
    monkeypatch.setenv("CRONIUM_STATE", "cronium.db")
    world.start("'0 2 * * *'")
    shutil.copy("cronium.db", "backup.db")
    world.dispatch("02:00")
    Path("backup.db").replace("cronium.db")
    assert world.dispatch("02:03") == [("02:00", *SENT)]
    assert [run.id for run in world.runs] == [world.slots()[0].run_id]


def test_a_slot_that_once_per_would_skip_is_not_missed(world):
    world.start("'0 2 * * *' once-per=day")
    world.dispatch("02:00")
    world.clock.set("02:30")
    world.start("'0 3 * * *' once-per=day")
    assert world.dispatch("04:00") == [("03:00", "skipped", "once-per")]


def test_the_default_branch_by_name_and_by_omission_is_one_run(world, github):
    github.has_graphql = False
    github.fail("GET", "/repos/acme/app$", 500, times=2)
    world.start("'0 2 * * *'", "'0 2 * * *' ref=main")
    world.dispatch("02:00")
    assert len(world.runs) == 1


def test_an_entry_under_a_former_name_does_not_revive_a_removed_schedule(world):
    world.start("'0 2 * * *'")
    world.repository().rename("acme/new")
    world.sync("acme/new")
    world.dispatch("00:30")
    world.start(job="acme/new/nightly.yml")
    assert world.dispatch("02:00") == []


def test_the_registrys_id_carries_a_rename_while_github_is_down(world, github):
    world.start("'0 2 * * *'")
    repository = world.repository()
    repository.rename("acme/new")
    write_registry({"acme/new": world.records["acme/app"] | {"id": repository.id}})
    github.has_graphql = False
    github.fail("GET", "/repos/acme/new$", 500)
    assert world.dispatch("02:01") == [("02:00", *SENT)]


def test_a_restored_backup_recognises_a_backfills_run_by_its_id(world, cronium, monkeypatch):
    monkeypatch.setenv("CRONIUM_STATE", "cronium.db")
    world.start("'0 2 * * *' input.a=${dispatch_id}", inputs=TEXT, run_name="Run ${{ inputs.a }}")
    cronium("trigger", JOB, "--at", "02:00", "--yes", status=0)
    shutil.copy("cronium.db", "backup.db")
    world.dispatch("00:01")
    world.runs[0].finish()
    Path("backup.db").replace("cronium.db")
    assert (world.dispatch("00:30"), len(world.runs)) == ([("02:00", *SENT)], 1)
