import sys

import pytest

from tests.support.world import JOB


def problems(cronium, *arguments, **options):
    checks = cronium.json("dispatch", "--check", *arguments, status=1, **options)["checks"]
    return {check["subject"]: check["detail"] for check in checks if check["result"] == "problem"}


def test_it_says_what_it_cannot_test(world, cronium):
    world.schedule("'0 2 * * *'")

    assert "can't be tested without using it" in cronium("dispatch", "--check", status=0).stdout


def test_a_disabled_workflow_and_an_archived_repository_are_problems(world, cronium):
    world.schedule("'0 2 * * *'")
    world.repository().disabled["nightly.yml"] = "disabled_manually"
    assert "someone switched it off" in problems(cronium)[JOB]

    world.repository().archived = True
    assert "archived" in problems(cronium)["acme/app"]


def test_alerts_with_no_channel_are_problems(world, cronium, inbox):
    world.schedule("'0 2 * * *' notify=data,ops")

    found = problems(cronium, env={"CRONIUM_CHANNELS": inbox.channels("data")})

    assert "none is called default" in found["channels"]
    assert found[JOB].startswith("notify=ops ")


def test_an_address_where_nothing_is_found_accepts_nothing(world, cronium):
    world.schedule("'0 2 * * *'")
    world.github.fail("GET", "", 404, times=10)

    assert "/api/v1" in problems(cronium)["credential"]


@pytest.mark.usefixtures("world")
def test_listen_needs_the_server_extra(cronium, monkeypatch):
    monkeypatch.setitem(sys.modules, "jinja2", None)

    assert (
        "--listen needs the 'server' extra"
        in cronium("dispatch", "--check", "--listen", 8080, status=2).stderr
    )
