"""A broken annotation is its owners' problem: it goes to their channels and their issue."""

import pytest

from cronium_lint.base.instants import system_clock
from tests.support.clock import eventually
from tests.support.repo import workflow
from tests.support.world import JOB, write_registry

BROKEN = f"{JOB} has an annotation error"
MENDED = f"{JOB} has valid annotations again"
SCAN = ("--scan", "--org", "acme")


@pytest.fixture(params=["scan", "verify", "verify by REST", "both"])
def read_branches(request, world, github):
    """A function that runs a dispatcher which reads default branches, in each way that there is."""
    github.has_graphql = request.param != "verify by REST"
    flags = {"scan": SCAN, "both": (*SCAN, "--verify")}.get(request.param, ("--verify",))
    return lambda at=None, **options: world.dispatch(at, *flags, **options)


def told(inbox):
    return [(message["channel"], message["title"]) for message in inbox.messages]


def test_it_goes_to_the_jobs_channel_and_issue_and_is_no_trouble(world, cronium, inbox, read_branches):
    world.start("'0 2 * * *' notify=data")
    world.repository().write(workflow("'0 25 * * *' notify=data"))

    read_branches("01:00", status=0)
    assert read_branches("02:00") == [("02:00", "sent", None)]

    assert told(inbox) == [("data", BROKEN)]
    (issue,) = world.repository().issues
    assert "nightly.yml:3: hour '25' is out of range" in issue["body"]
    assert "**Next:** Edit the annotation" in issue["body"]
    status = cronium.json("status")
    assert (status["troubles"], status["jobs"][0]["health"]) == ([], "broken")
    why = cronium.json("why", JOB)
    assert (why["state"], why["error"]["line"]) == ("sent", 3)
    assert why["next_step"].startswith("Mend the annotation")

    world.repository().write(workflow("'0 2 * * *' notify=data"))
    read_branches("02:10")

    assert told(inbox) == [("data", BROKEN), ("data", MENDED)]
    assert (issue["state"], cronium.json("why", JOB)["error"]) == ("closed", None)


@pytest.mark.parametrize(
    ("text", "channel"),
    [
        (workflow("'0 25 * * *' notify=data"), "data"),
        (workflow("0 2 * * * notify = 'data'"), "data"),
        (workflow("'0 2 * * *'", "notify=data") + "\tnot: [yaml", "data"),
        (workflow("'0 25 * * *' notify=data, idempotent, deadline=1h"), "data"),
        (workflow("'0 25 * * *'") + "# # cronium: notify=data", "default"),
    ],
)
def test_a_new_file_that_was_never_valid(world, cronium, inbox, either_database, text, channel):
    world.start("'0 2 * * *'", job="acme/web/other.yml")
    world.repository().write(text)

    world.dispatch("01:00", *SCAN)
    world.dispatch("01:10", *SCAN)

    assert told(inbox) == [(channel, BROKEN)]
    assert len(world.repository().issues) == 1
    assert "it doesn't run until this is mended" in cronium("why", JOB, status=0).stdout
    assert [job["job"] for job in cronium.json("status", "--problems")["jobs"]] == [JOB]
    assert "an error in its annotations" in cronium("trigger", JOB, status=1).stderr

    world.repository().write(workflow("'0 2 * * *'"))
    world.dispatch("01:20", *SCAN)
    world.dispatch("02:00", *SCAN)

    assert (told(inbox)[1:], len(world.runs)) == ([(channel, MENDED)], 1)


def test_a_job_that_is_renamed_with_a_typo_is_followed_until_it_is_mended(world, inbox, read_branches):
    world.start("'0 2 * * *'", job="acme/app/old.yml")
    read_branches()
    repository = world.repository()
    repository.files.clear()
    repository.write(workflow("'0 25 * * *'"))
    world.records.clear()
    write_registry({})

    read_branches("00:10")
    repository.files.clear()
    read_branches("00:20")

    assert inbox.titles == [BROKEN, f"{JOB} no longer has annotations, and doesn't run"]


def test_every_channel_of_a_list_is_told(world, inbox):
    world.repository().write(workflow("'0 25 * * *' notify=default, data"))
    world.dispatch(None, *SCAN)
    assert sorted(told(inbox)) == [("data", BROKEN), ("default", BROKEN)]


def test_an_error_follows_a_repository_whose_name_is_reused(world, inbox, read_branches):
    world.start("'0 2 * * *'")
    old = world.repository()
    old.write(workflow("'0 25 * * *'"))
    read_branches("00:05")
    old.name = "acme/aaa"
    world.records[old.name] = {**world.records.pop("acme/app"), "id": old.id}
    world.schedule("'0 3 * * *'", job="acme/app/other.yml")

    read_branches("00:10")
    read_branches("00:20")

    assert [title for title in inbox.titles if "annotation error" in title] == [BROKEN]


def test_it_ends_when_its_repository_is_deleted(world, github, inbox, read_branches):
    world.schedule("'0 2 * * *'", job="acme/web/other.yml")
    world.start("'0 2 * * *'")
    world.repository().write(workflow("'0 25 * * *'"))
    read_branches()
    github.repositories.remove(world.repository())
    del world.records["acme/app"]
    write_registry(world.records)

    read_branches("00:10")

    assert f"No longer checked: {BROKEN}" in inbox.titles


def test_with_issues_switched_off_an_old_one_stays_closed(world):
    world.start("'0 2 * * *'")
    for annotation in ("'0 25 * * *'", "'0 2 * * *'"):
        world.repository().write(workflow(annotation))
        world.dispatch(None, *SCAN)
    world.repository().write(workflow("'0 25 * * *'"))

    world.dispatch(None, *SCAN, "--no-issues")

    assert [issue["state"] for issue in world.repository().issues] == ["closed"]


def test_only_another_error_alerts_again(world, inbox, read_branches):
    world.start("'0 2 * * *'")
    for text in (workflow("'0 25 * * *'"), "\n\n" + workflow("'0 25 * * *'"), workflow("'61 2 * * *'")):
        world.repository().write(text)
        read_branches()

    assert inbox.titles == [BROKEN, BROKEN]
    assert len(world.repository().issues) == 1


def test_it_ends_when_nothing_reads_the_branch_any_more(world, cronium, inbox, read_branches):
    world.start("'0 2 * * *'")
    world.repository().write(workflow("'0 25 * * *'"))
    read_branches()

    world.dispatch("00:10")

    assert inbox.titles == [BROKEN, f"No longer checked: {BROKEN}"]
    assert cronium.json("status")["jobs"][0]["health"] == "waiting"


@pytest.mark.parametrize("first_to_end", ["the error", "the incident"])
def test_an_issue_stays_open_until_both_its_problems_are_over(world, first_to_end):
    world.start("'0 2 * * *'")
    world.dispatch("02:00", *SCAN)
    world.runs[0].finish("failure")
    world.watch()
    world.repository().write(workflow("'0 25 * * *'"))
    world.dispatch("02:10", *SCAN)
    (issue,) = world.repository().issues

    def mend():
        world.repository().write(workflow("'0 2 * * *'"))
        world.dispatch(None, *SCAN)

    def rerun():
        world.runs[0].rerun(world.clock()).finish()
        world.watch()

    first, second, remaining = {
        "the error": (mend, rerun, "the run ended in failure"),
        "the incident": (rerun, mend, "hour '25'"),
    }[first_to_end]
    first()
    assert issue["state"] == "open"
    assert remaining in issue["remarks"][-1]
    second()
    assert issue["state"] == "closed"


def test_a_running_dispatcher_tells_of_what_it_scans(world, inbox, daemons):
    world.clock.now = system_clock()
    world.repository().write(workflow("'0 25 * * *' notify=data"))
    world.repository("acme/web").write(workflow("'0 2 29 2 *'"))

    daemons(*SCAN, "--commit-statuses")

    repositories = world.github.repositories
    eventually(lambda: inbox.messages and all(repository.statuses for repository in repositories))
    assert told(inbox) == [("data", BROKEN)]
    assert [repository.statuses[0]["state"] for repository in repositories] == ["failure", "success"]
