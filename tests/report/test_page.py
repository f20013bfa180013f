"""The status page in real Chromium."""

import pytest

from cronium_lint.base.settings import Settings
from cronium_lint.server.ledger.ledger import Ledger
from tests.report import example
from tests.report.viewing import serving_page
from tests.support.clock import FakeClock
from tests.support.world import JOB


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with Ledger(
        str(tmp_path_factory.mktemp("page") / "cronium.db"), FakeClock(example.NOW), create=True
    ) as ledger:
        example.fill(ledger)
        with serving_page(ledger, Settings()) as url:
            yield url


def column(page, number):
    return [text.split("\n")[0].strip() for text in page.locator(f"td:nth-child({number})").all_inner_texts()]


def test_problems_come_first_and_nothing_comes_from_outside(page, url):
    requested = []
    page.on("request", lambda request: requested.append(request.url))

    reply = page.goto(url)

    assert page.inner_text("h1") == "3 of 120 jobs need attention"
    assert column(page, 1)[:4] == ["failed", "did-not-run", "stale", "ok"]
    assert all(chart.locator("rect").count() > 5 for chart in page.locator("svg").all())
    assert page.locator("svg").count() == 2
    assert all(one.startswith(url) for one in requested)
    assert reply.headers["content-security-policy"].startswith("default-src 'none'")


def test_paging_reaches_every_job_once(page, url):
    page.goto(url)
    names = column(page, 2)
    while page.locator("[rel=next]").count():
        with page.expect_navigation():
            page.click("[rel=next]")
        names += column(page, 2)

    assert len(names) == len(set(names)) == 120


def test_search_and_filter_combine(page, url):
    page.goto(url)
    page.fill("[name=q]", "*/BILLING-*/nightly*")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    assert len(column(page, 2)) == 3

    with page.expect_navigation():
        page.click(".filters >> text=failed")

    assert column(page, 2) == ["acme/billing-worker/nightly-export.yml"]


def test_a_jobs_history_gives_reasons_and_goes_back(page, url):
    page.goto(url + "job?name=acme/billing-worker/refresh-cache.yml")
    newer = column(page, 1)
    assert "an earlier run was unfinished" in column(page, 5)
    assert page.locator("td.run a").first.get_attribute("href").startswith("https://github.example/")

    with page.expect_navigation():
        page.click("text=Older")

    assert (newer[-1], column(page, 1)[0]) == ("Tue 2027-03-02 07:00 UTC", "Tue 2027-03-02 06:00 UTC")


def test_it_follows_the_colour_scheme(page, url):
    page.goto(url)
    background = "getComputedStyle(document.body).backgroundColor"
    light = page.evaluate(background)
    page.emulate_media(color_scheme="dark")

    assert page.evaluate(background) != light


def test_markup_stays_text(page, world, cronium, listen):
    job = "acme/app/<img src=x class=planted>\"'&amp;{{7*7}}#?.yml"
    reason = "<b class=planted>bold</b> <script>document.title = 'ran'</script>"
    world.start("'0 2 * * *'", job=job)
    cronium("pause", "acme", "--reason", reason, "--by", "<i class=planted>", status=0)
    world.dispatch("02:00")
    url = listen()

    page.goto(url + '?q="><img class=planted>')
    assert page.input_value("[name=q]") == '"><img class=planted>'
    page.goto(url)
    assert (column(page, 2), page.locator(".planted, script").count()) == ([job], 0)
    assert reason in page.inner_text(".notice")
    with page.expect_navigation():
        page.click("a.job")

    assert (page.inner_text("h1"), page.locator(".planted, script").count()) == (job, 0)
    assert column(page, 5)[0].endswith(reason)


def test_without_a_watchdog_a_missed_slot_still_comes_first(page, world, listen):
    world.schedule("'0 1 * * *'", job="zeta/web/early.yml")
    world.start("'0 2 * * *'")
    page.goto(listen())
    assert column(page, 1) == ["waiting", "waiting"]

    world.dispatch("02:00")
    page.reload()

    assert column(page, 1) == ["did-not-run", "running"]
    assert column(page, 2) == ["zeta/web/early.yml", JOB]
