"""The client for Honeybadger."""

import re
from collections.abc import Iterator, Mapping
from datetime import timedelta
from typing import Any
from urllib.parse import quote, urljoin

from cronium_lint.base.durations import DAY, HOUR, MINUTE
from cronium_lint.base.text import printable, shorten
from cronium_lint.server.check_ins.checks import Check, DesiredCheck, Spec, Status
from cronium_lint.server.check_ins.http import basic_auth_header, origin_of
from cronium_lint.server.check_ins.notation import portable_cron, rails_name
from cronium_lint.server.check_ins.service import Inexpressible, Service, parse_timestamp

_LONGEST_NAME = 255
_UNITS = {"minute": MINUTE, "hour": HOUR, "day": DAY, "week": 7 * DAY}
_PERIOD_PART = re.compile(r"(\d{1,7}) (minute|hour|day|week)")


class Honeybadger(Service):
    """A project's check-ins at Honeybadger, through version 2 of its data API."""

    title = "Honeybadger"
    default_url = "https://app.honeybadger.io"
    rate_limit = 300  # of the 360 that it allows
    rate_window = HOUR
    list_every = 30 * MINUTE
    login_fix = "check its url and project-id, and that token is a personal authentication token"
    knows_nth_weekdays = False

    def spec_for(self, desired: DesiredCheck) -> Spec:
        schedule = desired.expected
        if not schedule.cron.days:
            raise Inexpressible("its cron has no L for the last day of the month")
        zone = rails_name(schedule.zone_name)
        if zone is None:
            raise Inexpressible("it has no name for the time zone")
        suffix = f" ({desired.slug})"  # no two names in a project may be the same
        name = shorten(printable(desired.name), _LONGEST_NAME - len(suffix)) + suffix
        return Spec(name=name, cron=portable_cron(schedule.cron), zone=zone, grace=desired.grace)

    def create(self, slug: str, spec: Spec) -> Check:
        fields = _spec_to_json(spec)
        fields["slug"] = slug
        fields["schedule_type"] = "cron"
        with self._reading_reply():
            record = self._call("POST", self._check_ins_url, {"check_in": fields})
            return self._parse_check(record)

    def update(self, check: Check, spec: Spec) -> None:
        self._call("PUT", f"{self._check_ins_url}/{check.id}", {"check_in": _spec_to_json(spec)}, check=check)

    def delete(self, check: Check) -> None:
        self._call("DELETE", f"{self._check_ins_url}/{check.id}", check=check)

    @property
    def _check_ins_url(self) -> str:
        project = quote(str(self._options["project-id"]), safe="")
        return f"{self._url}/v2/projects/{project}/check_ins"

    def _auth_headers(self) -> Mapping[str, str]:
        token = self._options["token"]
        return basic_auth_header(f"{token}:")

    def _list_records(self) -> Iterator[Any]:
        url = self._check_ins_url
        visited = set()
        while url not in visited:
            visited.add(url)
            page = self._call("GET", url)
            yield from page["results"]
            if not page["results"]:
                return
            links = page.get("links") or {}
            if not links.get("next"):
                return
            url = urljoin(url, links["next"])
            if origin_of(url) != origin_of(self._url):
                raise ValueError("the token must not be sent to another origin")

    def _parse_check(self, record: Any) -> Check:
        if not record["id"]:
            raise ValueError("a PUT without an id would replace all of the project's check-ins")
        spec = Spec(
            name=record.get("name") or "",
            cron=record.get("cron_schedule") or "",
            zone=record.get("cron_timezone") or "UTC",
            grace=_parse_period(record.get("grace_period") or ""),
        )
        status = Status.ACTIVE
        if record["state"] == "pending":
            status = Status.NEW
        return Check(
            slug=record["slug"],
            spec=spec,
            status=status,
            pinged_at=parse_timestamp(record.get("reported_at")),
            id=str(record["id"]),
            ping_url=record["url"],
        )


def _spec_to_json(spec: Spec) -> dict[str, str]:
    return {
        "name": spec.name,
        "cron_schedule": spec.cron,
        "cron_timezone": spec.zone,
        "grace_period": f"{spec.grace // MINUTE} minutes",
    }


def _parse_period(text: str) -> timedelta:
    """Return the duration in text like '1 hour 30 minutes'."""
    period = timedelta()
    for number, unit in _PERIOD_PART.findall(text):
        period += int(number) * _UNITS[unit]
    return period
