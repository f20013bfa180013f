"""What a job's issue and alerts tell someone who has no shell."""

import pytest

from cronium_lint.base.instants import EPOCH
from cronium_lint.server.model.alert import Alert
from tests.support.world import JOB

PAGE = f"https://ci.example/cronium/job?name={JOB}&at=2027-03-01T02:00:00Z"


@pytest.fixture
def public_url(monkeypatch):
    monkeypatch.setenv("CRONIUM_PUBLIC_URL", "https://ci.example/cronium")


def test_an_issue_holds_whys_answer_and_a_step_that_needs_no_shell(world, ran, public_url, inbox):
    world.repository().other_refs.add("release")
    run = ran("ref=release input.day=${session_date}", inputs="{day: {}}")
    run.finish("failure").log = "Error: Bad credentials"

    world.watch("02:10")

    body = world.repository().issues[0]["body"]
    for part in (
        "- **Source:** `.github/workflows/nightly.yml:3  '0 2 * * *'",
        "- **Ref:** release",
        "- **Inputs:** `day=2027-03-01`",
        "- **Likely cause:** auth (a credential was refused)",
        "- **Action:** no repair, because the job is not marked idempotent",
        "press Re-run jobs",
        f"/actions/runs/{run.id}>",
        f"<{PAGE}>",
    ):
        assert part in body
    assert "cronium why" not in body
    assert "cronium trigger" not in body
    assert f"Status page: {PAGE}" in inbox.messages[0]["message"]


def test_an_unknown_cause_is_left_out(world, cronium, ran, inbox):
    ran().finish("failure")

    said = cronium("watch", status=1).stdout + cronium("why", JOB).stdout

    said += inbox.messages[0]["message"] + world.repository().issues[0]["body"]
    assert "the run ended in failure" in said
    assert "likely cause" not in said.lower()


def test_an_input_stays_text(world, ran):
    ran('input.note="@acme/all `x` <img src=y> #1"', inputs="{note: {}}").finish("failure")

    world.watch()

    assert "- **Inputs:** `` note=@acme/all `x` <img src=y> #1 ``\n" in world.repository().issues[0]["body"]


def test_jobs_that_are_still_unhealthy_an_hour_after_an_outage_get_their_issues(world, inbox):
    names = [f"acme/app{number}" for number in range(5)]
    for name in names:
        world.schedule("'0 2 * * *'", job=f"{name}/nightly.yml")
    world.start("'0 9 * * *'")
    world.dispatch("02:00")
    repositories = [world.repository(name) for name in names]
    runs = [repository.runs[0].finish("failure") for repository in repositories]

    def issues_at(time):
        world.dispatch(time)
        world.watch()
        return [len(repository.issues) for repository in repositories]

    assert issues_at("02:10") == [0] * 5
    runs[0].rerun(world.clock()).finish()
    assert issues_at("03:09") == [0] * 5
    assert issues_at("03:10") == issues_at("04:30") == [0, 1, 1, 1, 1]
    assert inbox.titles == ["5 jobs became unhealthy", "acme/app0/nightly.yml has recovered"]
    assert repositories[1].issues[0]["remarks"] == []

    runs[1].rerun(world.clock()).finish()
    issues_at("05:00")
    assert repositories[1].issues[0]["state"] == "closed"


def queue_recoveries(world, count):
    """Give so many jobs an open issue, and an alert that closes it."""
    for number in range(count):
        world.schedule("'0 2 * * *'", job=f"acme/app/w{number:03}.yml")
    world.dispatch()
    with world.ledger() as ledger, ledger.write() as tx:
        for number, job in enumerate(tx.repositories.jobs(), start=1):
            world.repository().issues.append({"number": number, "state": "open", "remarks": []})
            tx.issues.save(job.key, number, EPOCH)
            tx.outbox.add_for_issue(Alert("success", "it has recovered"), job.key, world.clock())


def test_many_issues_are_updated_within_githubs_content_limit_across_commands(world, github):
    queue_recoveries(world, 110)

    closed = []
    for time in ("00:10", "00:10:30", "00:12", "00:14", "00:16", "00:18", "01:11"):
        world.dispatch(time)
        closed.append(len(github.calls("PATCH", "/issues/")))

    assert closed == [25, 25, 50, 75, 100, 100, 110]


def test_an_update_counts_even_if_only_its_first_write_succeeds(world, github):
    queue_recoveries(world, 30)
    github.fail("POST", "/comments", 500, times=30)

    world.dispatch("00:10")

    assert len(github.calls("PATCH", "/issues/")) == 25


@pytest.mark.parametrize("status", [500, 403])
def test_updates_that_fail_do_not_hold_back_the_others(world, github, status):
    queue_recoveries(world, 30)
    github.fail("GET", "/issues/", status, times=29)

    world.dispatch("00:10")

    assert world.repository().issues[-1]["state"] == "closed"


@pytest.mark.parametrize("url", ["https://ann:pw@ci.example", "https://ci.example/?key=1", "ci.example"])
def test_a_public_url_is_a_plain_address(world, cronium, url):
    world.start("'0 2 * * *'")
    assert "--public-url is not valid" in cronium("watch", "--public-url", url, status=2).stderr
