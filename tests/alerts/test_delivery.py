"""The outbox, as a dispatcher that keeps running delivers it."""

import json

from cronium_lint.base.settings import Settings
from cronium_lint.server.alerts.delivery import Delivery
from cronium_lint.server.ledger.ledger import Ledger
from cronium_lint.server.model.alert import Alert
from tests.support.connection import connect
from tests.support.fake_github import TOKEN


def test_a_recovery_never_overtakes_its_failure(clock, github, inbox):
    settings = Settings(channels=json.loads(inbox.channels("default")))
    with Ledger("cronium.db", clock, create=True) as ledger:
        delivery = Delivery(settings, ledger, connect(github.url, {"GITHUB_TOKEN": TOKEN}, clock))
        with ledger.write() as tx:
            tx.outbox.add(Alert("failure", "It failed"), ["default"], clock())
            tx.outbox.add(Alert("success", "It has recovered"), ["default"], clock())
        inbox.refusals = 1
        delivery.to_channels()
        assert inbox.titles == []
        delivery.to_channels()  # the recovery is due, but the failure's retry is not
        assert inbox.titles == []
        clock.advance(seconds=5)
        delivery.to_channels()
    assert inbox.titles == ["It failed", "It has recovered"]


def test_alerts_of_one_topic_are_gathered_and_hold_up_no_other(clock, github, inbox):
    settings = Settings(channels=json.loads(inbox.channels("default")))
    with Ledger("cronium.db", clock, create=True) as ledger:
        delivery = Delivery(settings, ledger, connect(github.url, {"GITHUB_TOKEN": TOKEN}, clock))
        for minute in range(12):
            with ledger.write() as tx:
                tx.outbox.add(Alert("warning", f"Slot {minute}", topic="in doubt"), ["default"], clock())
                if minute == 3:
                    tx.outbox.add(Alert("failure", "It failed"), ["default"], clock())
            delivery.to_channels()
            clock.advance(minutes=1)
        assert inbox.titles == ["It failed", "11 in doubt"]
        clock.advance(seconds=30)
        delivery.to_channels()
    assert inbox.titles[2:] == ["Slot 11"]


def test_a_relapse_never_overtakes_the_recovery_before_it(clock, github, inbox):
    settings = Settings(channels=json.loads(inbox.channels("default")))
    alerts = [
        Alert("failure", "a did not run", topic="lost", job="a"),
        Alert("success", "a has recovered", job="a"),
        Alert("failure", "b did not run", topic="lost", job="b"),
        Alert("failure", "a did not run again", topic="lost", job="a"),
    ]
    with Ledger("cronium.db", clock, create=True) as ledger:
        with ledger.write() as tx:
            for alert in alerts:
                tx.outbox.add(alert, ["default"], clock())
        Delivery(settings, ledger, connect(github.url, {"GITHUB_TOKEN": TOKEN}, clock)).to_channels()
    assert inbox.titles == ["2 lost", "a has recovered", "a did not run again"]
