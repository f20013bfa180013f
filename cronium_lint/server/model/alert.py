"""Alerts, which channel gets one, and how many become one message."""

import shlex
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal

from cronium_lint.base.instants import iso
from cronium_lint.base.text import listed
from cronium_lint.model.options import DEFAULT_CHANNEL

Tone = Literal["failure", "warning", "success"]
Fact = tuple[str, str]  # a label and its text

NEXT = "Next"  # the label of the fact that says what to do
DIGEST_FROM = 5  # so many alerts at once are one event, and get one message

_TONES_WORST_FIRST: tuple[Tone, ...] = ("failure", "warning", "success")
_NOTE = "Note"
_MOST_TITLES = 15
_MOST_NOTES = 3


@dataclass(frozen=True)
class Alert:
    """Something that people should be told. All of it is plain text, to be escaped where it is shown."""

    tone: Tone
    title: str
    facts: tuple[Fact, ...] = ()
    link: str | None = None
    # Alerts with the same topic that come close together are sent as one. It reads well after a number.
    topic: str | None = None
    # The job and the due time that it is about, if any.
    job: str | None = None
    at: datetime | None = None


def why_command(job: str, at: datetime | None) -> str:
    """Return the shell command that explains what an alert is about."""
    command = f"cronium why {shlex.quote(job)}"
    if at:
        command += f" --at {iso(at)}"
    return command


def route(alert: Alert, names: Collection[str], configured: Collection[str]) -> dict[str, Alert]:
    """Return the alert for each channel that should get it.

    The default channel stands in for a name that isn't configured, with a note that says so. With no channels
    configured the names are kept, since another process on the same ledger may have them.
    """
    routed = {}
    unknown = []
    for name in names:
        if name in configured or name == DEFAULT_CHANNEL or not configured:
            routed[name] = alert
        else:
            unknown.append(name)
    if unknown:
        note = f"there is no channel called {listed(unknown, 'or')}, so this went to {DEFAULT_CHANNEL}"
        routed[DEFAULT_CHANNEL] = replace(alert, facts=(*alert.facts, (_NOTE, note)))
    return routed


def digest(title: str, alerts: Sequence[Alert]) -> Alert:
    """Return one alert that lists many."""
    shared = _shared_facts(alerts)
    notes = [note for note in _distinct_notes(alerts) if note not in shared]
    facts = shared + notes[:_MOST_NOTES]
    for number, alert in enumerate(alerts[:_MOST_TITLES], start=1):
        facts.append((str(number), alert.title))
    if len(alerts) > _MOST_TITLES:
        facts.append(("And", f"{len(alerts) - _MOST_TITLES:,} more, which 'cronium status' lists"))
    tones = {alert.tone for alert in alerts}
    worst_tone = min(tones, key=_TONES_WORST_FIRST.index)
    return Alert(worst_tone, title, tuple(facts))


def _shared_facts(alerts: Sequence[Alert]) -> list[Fact]:
    """Return what all the alerts have in common, such as their cause."""
    shared = []
    for fact in alerts[0].facts:
        if all(fact in alert.facts for alert in alerts):
            shared.append(fact)
    return shared


def _distinct_notes(alerts: Sequence[Alert]) -> list[Fact]:
    notes = []
    for alert in alerts:
        for label, text in alert.facts:
            if label == _NOTE:
                notes.append((label, text))
    return list(dict.fromkeys(notes))
