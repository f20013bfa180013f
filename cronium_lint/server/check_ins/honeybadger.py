"""Honeybadger's check-ins, through version 2 of its data API."""

import re
from collections.abc import Iterator, Mapping
from datetime import timedelta
from typing import Any
from urllib.parse import quote, urljoin

from cronium_lint.base.durations import DAY, HOUR, MINUTE
from cronium_lint.base.text import printable, shorten
from cronium_lint.server.check_ins.http import basic_login, origin
from cronium_lint.server.check_ins.plan import Check, DesiredCheck, Spec
from cronium_lint.server.check_ins.service import Service, read_instant
from cronium_lint.server.check_ins.spelling import portable
from cronium_lint.server.check_ins.zone_names import rails_name

_LONGEST_NAME = 255
_UNITS = {"minute": MINUTE, "hour": HOUR, "day": DAY, "week": 7 * DAY}


class Honeybadger(Service):
    title = "Honeybadger"
    default_url = "https://app.honeybadger.io"
    can_pause = False
    allowance = 300, HOUR  # of 360
    list_every = 30 * MINUTE
    login_fix = "check its url and project-id, and that token is a personal authentication token"

    def express(self, need: DesiredCheck) -> Spec | str:
        if not need.schedule.cron.days:
            return "its cron has no L for the last day of the month"
        if (zone := rails_name(need.schedule.zone_name)) is None:
            return "it has no name for the time zone"
        unique = f" ({need.slug})"  # no two names in a project may be the same
        name = shorten(printable(str(need)), _LONGEST_NAME - len(unique)) + unique
        return Spec(name, portable(need.schedule.cron), zone, need.grace)

    def create(self, slug: str, spec: Spec) -> Check:
        fields = _fields(spec) | {"slug": slug, "schedule_type": "cron"}
        with self._understood():
            return self._read(self._call("POST", self._collection, {"check_in": fields}))

    def update(self, check: Check, spec: Spec) -> None:
        self._call("PUT", f"{self._collection}/{check.id}", {"check_in": _fields(spec)}, about=check)

    def change(self, check: Check, action: str) -> None:
        assert action == "delete"
        self._call("DELETE", f"{self._collection}/{check.id}", about=check)

    @property
    def _collection(self) -> str:
        return f"{self._url}/v2/projects/{quote(str(self._options['project-id']), safe='')}/check_ins"

    def _login(self) -> Mapping[str, str]:
        return basic_login(f"{self._options['token']}:")

    def _records(self) -> Iterator[Any]:
        url, seen = self._collection, set()
        while url not in seen:
            seen.add(url)
            page = self._call("GET", url)
            yield from page["results"]
            if page["results"] and (following := (page.get("links") or {}).get("next")):
                url = urljoin(url, following)
                if origin(url) != origin(self._url):
                    raise ValueError("the token goes nowhere else")

    def _read(self, record: Any) -> Check:
        if not record["id"]:
            raise ValueError("a PUT without an id would replace all of the project's check-ins")
        schedule = record.get("cron_schedule") or "", record.get("cron_timezone") or "UTC"
        return Check(
            record["slug"],
            Spec(record.get("name") or "", *schedule, _period(record.get("grace_period") or "")),
            "new" if record["state"] == "pending" else "watching",
            read_instant(record.get("reported_at")),
            str(record["id"]),
            record["url"],
        )


def _fields(spec: Spec) -> dict[str, str]:
    grace = f"{spec.grace // MINUTE} minutes"
    return {"name": spec.name, "cron_schedule": spec.cron, "cron_timezone": spec.zone, "grace_period": grace}


def _period(text: str) -> timedelta:
    parts = re.findall(rf"(\d{{1,7}}) ({'|'.join(_UNITS)})", text)
    return sum((int(number) * _UNITS[unit] for number, unit in parts), timedelta())
