"""What the page tells a job's owners, in real Chromium, on every kind of screen."""

import re
from itertools import combinations, product

import pytest

from cronium_lint.base.instants import system_clock
from tests.support.clock import eventually
from tests.support.daemon import daily_at, in_seconds
from tests.support.repo import workflow
from tests.support.world import JOB, REGISTRY, write_registry

WIDTHS = (1130, 820, 390)
HEIGHT = 900

# The elements that reach beyond the screen, or whose own text doesn't fit into them.
CUT_OFF = """() => [...document.querySelectorAll('main *')]
    .filter(each => each.checkVisibility() && !each.closest('svg') && each.tagName !== 'INPUT')
    .filter(each => each.getBoundingClientRect().right > innerWidth
        || each.scrollWidth > each.clientWidth + 1)
    .map(each => each.outerHTML.slice(0, 80))"""
LABEL_BOXES = "texts => texts.map(text => text.getBoundingClientRect().toJSON())"


@pytest.fixture
def look(page):
    """A function that opens a URL, checks its layout on each screen, and returns the text that all show."""

    def look(url):
        page.goto(url)
        for width, scheme in product(WIDTHS, ("light", "dark")):
            page.set_viewport_size({"width": width, "height": HEIGHT})
            page.emulate_media(color_scheme=scheme)
            assert page.evaluate(CUT_OFF) == [], width
            boxes = page.locator("svg text").evaluate_all(LABEL_BOXES)
            assert not any(overlap(first, second) for first, second in combinations(boxes, 2)), width
        return " ".join(page.inner_text("main").split())

    return look


def overlap(first, second):
    side_by_side = first["right"] <= second["left"] or second["right"] <= first["left"]
    stacked = first["bottom"] <= second["top"] or second["bottom"] <= first["top"]
    return not side_by_side and not stacked


def jobs_listed(page):
    return page.locator("a.job").all_inner_texts()


def fail_with_bad_credentials(world, at):
    world.dispatch(at)
    world.runs[-1].finish("failure").log = "Error: Bad credentials"
    world.watch()


def test_a_failure_shows_its_cause_its_repair_its_escalation_and_its_issue(world, listen, look, page):
    world.start("'0 2 * * *' idempotent")
    url = f"{listen()}job?name={JOB}"
    fail_with_bad_credentials(world, "02:00")
    assert "Likely cause auth (a credential was refused)" in look(url)
    assert "a repair is on its way" in look(url)

    fail_with_bad_credentials(world, "02:10")
    text = look(url)
    assert "Repair sent: at Mon 2027-03-01 02:10 UTC" in text
    assert "Action no repair, because its one repair is spent" in text
    assert page.get_attribute("text=Issue #1", "href").endswith("/acme/app/issues/1")

    for at in ("2027-03-02 02:00", "02:10", "2027-03-03 02:00"):
        fail_with_bad_credentials(world, at)
    assert "Escalated it has been unhealthy on 3 days in a row" in look(url)
    assert page.locator(".good, rect.ours").count() == 0
    assert page.locator(".history .run a").first.is_visible()

    with page.expect_navigation():
        page.click(".history >> text=Mon 2027-03-01 >> nth=-1")
    assert "Likely cause" in page.inner_text("#answer")
    assert "2027-03-01 02:00" in page.inner_text("#answer")


def break_channel(world, inbox):
    inbox.down = True
    world.dispatch("02:00")
    world.runs[0].finish("failure")
    world.watch()
    world.runs[0].rerun(world.clock()).finish()
    world.watch()


def break_registry(world, inbox):
    REGISTRY.write_text("{")
    world.dispatch()


def hold_a_slot(world, inbox):
    limit = "You have exceeded a secondary rate limit."
    world.github.fail("POST", "/dispatches", 403, limit, headers={"retry-after": "120"})
    world.dispatch("02:00")


@pytest.mark.parametrize(
    ("arrange", "fault"),
    [
        (break_channel, "Alerts don't reach the channel default. 2 alerts undelivered"),
        (break_registry, "The registry can't be used"),
        (hold_a_slot, "1 slot can't be sent before Mon 2027-03-01 02:02 UTC"),
        (None, "the dispatcher's loop has stalled"),
    ],
)
def test_the_headline_says_when_cronium_is_unwell(world, inbox, listen, look, page, arrange, fault):
    world.start("'0 2 * * *'")
    assert look(listen()).startswith("No problem in 1 job")
    if arrange:
        arrange(world, inbox)

    text = look(listen(is_healthy=lambda: arrange is not None))

    assert (page.inner_text("h1"), fault in text) == ("cronium is unwell", True)
    assert page.title().startswith("cronium is unwell")


def test_a_channel_that_fails_is_shown_to_its_own_jobs(world, inbox, listen, look):
    world.schedule("'0 9 * * *'", job="acme/web/other.yml")
    world.start("'0 2 * * *' notify=data")
    break_channel(world, inbox)
    url = listen()

    assert "the channel data" in look(f"{url}job?name={JOB}")
    assert "the channel data" not in look(f"{url}job?name=acme/web/other.yml")


def test_missed_slots_count_against_punctuality(world, listen, look, either_database):
    world.start("'0 * * * *'")
    for hour in (*range(1, 13), 20):
        world.dispatch(f"{hour:02}:00")
    assert "Last day: 65% sent within 50ms; 7 of 20 missed" in look(listen())

    world.schedule("'0 0 1 1 *'")
    world.dispatch()
    world.dispatch("2027-03-04 00:00")
    assert "Last day: nothing was due Last week: 65% sent within 50ms; 7 of 20 missed" in look(listen())


def test_a_job_with_only_missed_slots_is_not_called_punctual(world, listen, look):
    world.start("'0 * * * *'")
    world.dispatch("2027-03-03 12:30")

    text = look(f"{listen()}job?name={JOB}")

    assert ("none was sent" in text, "0s late" in text) == (True, False)


@pytest.fixture
def teams(world):
    world.schedule("'0 9 * * *' notify=money", job="acme/payments/daily-report.yml")
    world.schedule("'0 9 * * *'", job="acme/payments/retired.yml")
    world.schedule("'0 9 * * *'", job="big-acme/payments/sweep.yml")
    world.start("'0 2 * * *'")
    del world.repository("acme/payments").files["retired.yml"]
    world.sync("acme/payments")
    world.dispatch("03:00")


@pytest.mark.parametrize(
    ("search", "found"),
    [
        ("payments*", ["daily-report.yml", "sweep.yml", "retired.yml"]),
        ("report PAYMENTS", ["daily-report.yml"]),
        ("money", ["daily-report.yml"]),
        ("retired", ["retired.yml"]),
        ("acme/payments/", ["daily-report.yml", "retired.yml"]),
    ],
)
def test_the_search_finds(teams, listen, look, page, search, found):
    look(f"{listen()}?q={search}")
    assert [name.rpartition("/")[2] for name in jobs_listed(page)] == found


def test_the_counts_and_the_headline_follow_the_search(teams, listen, look, page):
    assert look(listen()).startswith("1 of 3 jobs needs attention")

    look(f"{listen()}?q=payments")

    assert page.inner_text("h1") == "No problem in 2 jobs"
    assert page.locator(".filters a").all_inner_texts() == ["2 all", "2 waiting"]

    look(f"{listen()}?q=sweep")
    with page.expect_navigation():
        page.click(".filters >> text=waiting")
    assert jobs_listed(page) == ["big-acme/payments/sweep.yml"]


def test_the_next_run_is_when_it_will_really_be_sent(world, cronium, listen, look):
    world.schedule("'0 2 * * *' paused", job="acme/app/annotated.yml")
    for name in ("frozen", "thawing"):
        world.schedule("'0 2 * * *'", job=f"acme/app/{name}.yml")
    world.start("'0 2 * * *' spread=2h")
    cronium("pause", "*/frozen.yml", "--reason", "for good", status=0)
    cronium("pause", "*/thawing.yml", "--reason", "for now", "--for", "2d", status=0)
    world.dispatch("02:00")
    (waiting,) = world.slots()
    url = f"{listen()}job?name=acme/app/"

    assert f"Next run Mon 2027-03-01 {waiting.send_at:%H:%M}" in look(url + "nightly.yml")
    assert "Next run Wed 2027-03-03 02:00 UTC" in look(url + "thawing.yml")
    assert "Next run None until it is resumed" in look(url + "frozen.yml")
    assert "Next run None until it is resumed" in look(url + "annotated.yml")
    assert "None until it is resumed" in look(listen())


def test_every_time_has_its_zone_and_utc(world, listen, look):
    world.start("'0 11 * * *' timezone=Asia/Tokyo", "'0 23 * * *' timezone=America/New_York")
    world.dispatch("02:00")
    world.runs[0].status = "in_progress"
    world.watch()

    for url in (listen(), f"{listen()}job?name={JOB}"):
        text = look(url)
        assert "Mon 2027-03-01 11:00 Asia/Tokyo Mon 2027-03-01 02:00 UTC" in text
        assert "Sun 2027-02-28 23:00 America/New_York Mon 2027-03-01 04:00 UTC" in text
        assert re.findall(r"\d{4}-\d\d-\d\d \d\d:\d\d(?! UTC| A\w+/)", text) == []
        assert ("in progress" in text, "in_progress" in text) == (True, False)


def stalled(world):
    world.start("'0 * * * *'")
    world.dispatch("01:00")
    world.runs[0].finish("failure")
    world.watch()
    world.clock.set("02:30")


def seen_too_late(world):
    world.clock.set("02:30")
    world.start("'0 2 * * *'")


def only_ever_paused(world):
    world.start("'0 2 * * *'")
    world.cronium("pause", JOB, "--reason", "freeze", "--for", "130m", status=0)
    world.dispatch("02:00")
    world.dispatch("02:30")


@pytest.mark.parametrize(
    ("arrange", "newest"),
    [(stalled, ["missed (deadline)"]), (seen_too_late, []), (only_ever_paused, ["skipped (paused)"])],
)
def test_a_job_has_whys_answer(world, cronium, listen, look, page, arrange, newest):
    arrange(world)
    why = cronium.json("why", JOB)

    text = look(f"{listen()}job?name={JOB}")

    assert why["next_step"].endswith("--at 2027-03-01T02:00:00Z")
    assert all(why[key] in text for key in ("detail", "next_step", "next_step_on_github"))
    assert page.locator(".history .badge").all_inner_texts()[:1] == newest


def test_who_resumed_and_who_triggered(world, cronium, listen, look):
    world.start("'0 2 * * *'")
    cronium("pause", JOB, "--reason", "first line\nsecond line", status=0)
    world.clock.set("01:00")
    cronium("resume", JOB, "--by", "on-call", "--reason", "all clear", status=0)
    cronium("trigger", JOB, "--by", "billing", "--reason", "month end", "--yes", status=0)
    world.dispatch()
    world.dispatch("02:00")

    text = look(f"{listen()}job?name={JOB}")

    assert all(
        part in text for part in ("first line second line", "by on-call: all clear", "by billing: month end")
    )


def test_an_error_is_on_its_own_page_and_on_no_other(world, listen, look):
    world.start("'0 2 * * *'", job="acme/web/other.yml")
    world.repository().write(workflow("'0 25 * * *' notify=data"))
    world.dispatch(None, "--scan")
    url = listen()

    assert "nightly.yml:3: hour '25' is out of range" in look(f"{url}job?name={JOB}")
    assert look(url).startswith("1 of 2 jobs needs attention")
    assert look(f"{url}?q=data").startswith("1 of 1 job needs attention")
    assert "25" not in look(f"{url}job?name=acme/web/other.yml")


def test_many_notices_are_folded_and_shown_where_they_apply(world, cronium, listen, look, page):
    for number in range(8):
        world.schedule("'0 2 * * *'", job=f"acme/paused{number}/nightly.yml")
    world.start("'0 2 * * *'")
    broken = {f"acme/broken{number}": {"workflows": {"a.yml": [{"schedule": "x"}]}} for number in range(60)}
    write_registry(world.records | broken)
    world.dispatch()
    for number in range(8):
        cronium("pause", f"acme/paused{number}", "--reason", "a long story " * 400, status=0)
    url = listen()

    assert "60 faults" in look(url)
    assert page.locator("a.job").first.bounding_box()["y"] < HEIGHT
    page.click("text=8 pauses")
    assert page.locator("text=acme/paused7 is paused").is_visible()

    look(f"{url}job?name=acme/paused0/nightly.yml")
    assert page.locator(".notice").count() == 1
    assert page.locator("#answer").bounding_box()["y"] < HEIGHT / 2
    for clean in (f"{url}job?name={JOB}", f"{url}?q=acme/app"):
        look(clean)
        assert page.locator(".notice").count() == 0


def test_a_dry_run_says_so(world, daemons, look, page):
    world.clock.now = system_clock()
    world.schedule(daily_at(in_seconds(4)))
    daemon = daemons("--dry-run", "--listen", "0").wait_for("serving the status page")
    (url,) = re.findall(r"http://127.0.0.1:\d+/", daemon.log)

    eventually(lambda: "would be sent" in look(url))

    for address in (url, f"{url}job?name={JOB}"):
        text = look(address)
        assert "This is a dry run" in text
        assert page.title().startswith("Dry run")
        assert page.locator(".badge").all_inner_texts()[0] == "waiting"
        assert re.findall(r"running|(?<!would be )(?<!really )\bsent\b", text) == []


def test_calendars_and_planned_pauses_are_shown(world, cronium, listen, look):
    world.schedule("'0 2 * * *' end=2027-01-31", job="acme/app/over.yml")
    world.start("'0 2 * * MON' every=2w start=2027-03-01 except=JP,2027-03-01")
    world.dispatch("02:00")
    cronium("pause", "acme", "--from", "2027-03-10", "--for", "1w", "--reason", "<b>audit</b>", "--by", "ops")
    url = listen()

    planned = "acme will be paused. By ops, from Wed 2027-03-10 00:00 UTC until Wed 2027-03-17 00:00 UTC"
    overview = look(url)
    assert f"{planned}: <b>audit</b>" in overview
    assert "None: its schedule has ended" in overview
    job = look(f"{url}/job?name={JOB}")
    assert planned in job
    assert "every 2 weeks from 2027-03-01, except on public holidays in JP and on 2027-03-01" in job
    assert "skipped (excepted)" in job
    assert "Next run Mon 2027-03-29 02:00" in job
