"""The client for Healthchecks.io."""

from collections.abc import Iterator, Mapping
from typing import Any

from cronium_lint.base.durations import DAY, MINUTE, SECOND
from cronium_lint.base.errors import CroniumError
from cronium_lint.base.text import printable, shorten
from cronium_lint.server.check_ins.checks import Check, DesiredCheck, Spec, Status
from cronium_lint.server.check_ins.notation import portable_cron
from cronium_lint.server.check_ins.service import Inexpressible, PausableService, parse_timestamp

_LONGEST_TEXT = 100
_LONGEST_GRACE = 365 * DAY
_STATUSES = {"new": Status.NEW, "paused": Status.PAUSED}  # any other is active


class Healthchecks(PausableService):
    """A project at Healthchecks.io, through version 3 of its management API."""

    title = "Healthchecks.io"
    default_url = "https://healthchecks.io"
    rate_limit = 90  # of the 100 that it allows
    rate_window = MINUTE
    list_every = 10 * MINUTE
    login_fix = "check its url, and that api-key is the project's read-write key"
    knows_nth_weekdays = True

    def spec_for(self, desired: DesiredCheck) -> Spec:
        cron = portable_cron(desired.expected.cron)
        if len(cron) > _LONGEST_TEXT:
            raise Inexpressible(f"it takes at most {_LONGEST_TEXT} characters of cron")
        if desired.grace > _LONGEST_GRACE:
            raise Inexpressible("it waits at most a year for a ping")
        name = shorten(printable(desired.name), _LONGEST_TEXT)
        return Spec(name=name, cron=cron, zone=desired.schedule.zone_name, grace=desired.grace)

    def create(self, slug: str, spec: Spec) -> Check:
        fields = _spec_to_json(spec)
        fields["slug"] = slug
        fields["unique"] = ["slug"]
        # Without channels a check alerts nobody. They are set only here, so that people can change them.
        fields["channels"] = "*"
        fields["tags"] = self.prefix
        with self._reading_reply():
            record = self._call("POST", self._api_url("checks/"), fields)
            return self._parse_check(record)

    def update(self, check: Check, spec: Spec) -> None:
        self._call("POST", self._api_url(f"checks/{check.id}"), _spec_to_json(spec), check=check)

    def delete(self, check: Check) -> None:
        self._call("DELETE", self._api_url(f"checks/{check.id}"), check=check)

    def pause(self, check: Check) -> None:
        self._call("POST", self._api_url(f"checks/{check.id}/pause"), {}, check=check)

    def resume(self, check: Check) -> None:
        self._call("POST", self._api_url(f"checks/{check.id}/resume"), {}, check=check)

    def verify_setup(self) -> None:
        with self._reading_reply():
            document = self._call("GET", self._api_url("channels/"))  # this refuses a read-only key
            integrations = document["channels"]
        if not integrations:
            raise CroniumError(f"the project at {self.title} would alert nobody", "add an integration to it")

    def _api_url(self, path: str) -> str:
        return f"{self._url}/api/v3/{path}"

    def _auth_headers(self) -> Mapping[str, str]:
        return {"x-api-key": self._options["api-key"]}

    def _list_records(self) -> Iterator[Any]:
        document = self._call("GET", self._api_url("checks/"))
        yield from document["checks"]

    def _parse_check(self, record: Any) -> Check:
        if "unique_key" in record and "uuid" not in record:
            raise CroniumError(f"the api-key for {self.title} is read-only", "give the read-write key")
        spec = Spec(
            name=record["name"],
            cron=record.get("schedule", ""),
            zone=record.get("tz", ""),
            grace=record["grace"] * SECOND,
        )
        return Check(
            slug=record["slug"],
            spec=spec,
            status=_STATUSES.get(record["status"], Status.ACTIVE),
            pinged_at=parse_timestamp(record.get("last_ping")),
            id=record["uuid"],
            ping_url=record["ping_url"],
        )


def _spec_to_json(spec: Spec) -> dict[str, object]:
    return {"name": spec.name, "schedule": spec.cron, "tz": spec.zone, "grace": spec.grace // SECOND}
