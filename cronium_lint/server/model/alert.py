"""Something that people should be told. Everything in it is plain text, to be escaped where it is shown."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Literal

from cronium_lint.base.text import listed
from cronium_lint.model.options import DEFAULT_CHANNEL

Tone = Literal["failure", "warning", "success"]

MANY = 5  # so many alerts at once are one event, and get one message

_MOST_LISTED = 15


@dataclass(frozen=True)
class Alert:
    tone: Tone
    title: str
    facts: tuple[tuple[str, str], ...] = ()  # each a label and its text
    link: str | None = None


@dataclass(frozen=True)
class Trouble:
    """A lasting condition of cronium's own. It alerts once, and again when it is over."""

    key: str
    title: str = ""  # empty once it is over
    detail: str = ""
    patience: timedelta = timedelta()  # how long it may last before anyone is told


def credential_trouble(scope: str, detail: str) -> Trouble:
    return Trouble(f"credential/{scope}", "GitHub refuses cronium's credential", detail)


def route(alert: Alert, names: Collection[str], known: Collection[str]) -> list[tuple[str, Alert]]:
    """An unknown name falls back to the default channel, and says so, if there are any channels."""
    unknown = [name for name in names if known and name not in known and name != DEFAULT_CHANNEL]
    routed = {name: alert for name in names if name not in unknown}
    if unknown:
        note = (
            "Note",
            f"there is no channel called {listed(unknown, 'or')}, so this went to {DEFAULT_CHANNEL}",
        )
        routed[DEFAULT_CHANNEL] = replace(alert, facts=(*alert.facts, note))
    return list(routed.items())


def digest(title: str, alerts: Sequence[Alert]) -> Alert:
    """Many alerts as one message."""
    lines = [(str(number), alert.title) for number, alert in enumerate(alerts[:_MOST_LISTED], 1)]
    if len(alerts) > _MOST_LISTED:
        lines.append(("And", f"{len(alerts) - _MOST_LISTED:,} more, which 'cronium status' lists"))
    # What they all have in common, such as their cause, is worth saying once.
    shared = [fact for fact in alerts[0].facts if all(fact in alert.facts for alert in alerts)]
    notes = dict.fromkeys(
        fact for alert in alerts for fact in alert.facts if fact[0] == "Note" and fact not in shared
    )
    tone = min((alert.tone for alert in alerts), key=("failure", "warning", "success").index)
    return Alert(tone, title, (*shared, *list(notes)[:3], *lines))
