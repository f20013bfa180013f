"""Healthchecks.io's management API, version 3."""

from collections.abc import Iterator, Mapping
from typing import Any

from cronium_lint.base.durations import DAY, MINUTE, SECOND
from cronium_lint.base.errors import CroniumError
from cronium_lint.base.text import printable, shorten
from cronium_lint.server.check_ins.plan import Check, DesiredCheck, Spec, Status
from cronium_lint.server.check_ins.service import Service, read_instant
from cronium_lint.server.check_ins.spelling import portable

_LONGEST_TEXT = 100
_STATUSES: Mapping[str, Status] = {"new": "new", "paused": "paused"}


class Healthchecks(Service):
    title = "Healthchecks.io"
    default_url = "https://healthchecks.io"
    can_pause = True
    allowance = 90, MINUTE  # of 100
    list_every = 10 * MINUTE
    login_fix = "check its url, and that api-key is the project's read-write key"

    def express(self, need: DesiredCheck) -> Spec | str:
        if len(cron := portable(need.schedule.cron)) > _LONGEST_TEXT:
            return f"it takes at most {_LONGEST_TEXT} characters of cron"
        if need.grace > 365 * DAY:
            return "it waits at most a year for a ping"
        return Spec(shorten(printable(str(need)), _LONGEST_TEXT), cron, need.schedule.zone_name, need.grace)

    def create(self, slug: str, spec: Spec) -> Check:
        # Without channels a check alerts nobody. They are set only here, so that people can change them.
        once = {"slug": slug, "unique": ["slug"], "channels": "*", "tags": self.prefix}
        with self._understood():
            return self._read(self._call("POST", self._api("checks/"), _fields(spec) | once))

    def update(self, check: Check, spec: Spec) -> None:
        self._call("POST", self._api(f"checks/{check.id}"), _fields(spec), about=check)

    def change(self, check: Check, action: str) -> None:
        if action == "delete":
            self._call("DELETE", self._api(f"checks/{check.id}"), about=check)
        else:
            self._call("POST", self._api(f"checks/{check.id}/{action}"), {}, about=check)

    def try_out(self) -> int:
        with self._understood():
            integrations = self._call("GET", self._api("channels/"))["channels"]  # refuses a read-only key
        if not integrations:
            raise CroniumError(f"the project at {self.title} would alert nobody", "add an integration to it")
        return super().try_out()

    def _api(self, path: str) -> str:
        return f"{self._url}/api/v3/{path}"

    def _login(self) -> Mapping[str, str]:
        return {"x-api-key": self._options["api-key"]}

    def _records(self) -> Iterator[Any]:
        yield from self._call("GET", self._api("checks/"))["checks"]

    def _read(self, record: Any) -> Check:
        if "unique_key" in record and "uuid" not in record:
            raise CroniumError(f"the api-key for {self.title} is read-only", "give the read-write key")
        return Check(
            record["slug"],
            Spec(record["name"], record.get("schedule", ""), record.get("tz", ""), record["grace"] * SECOND),
            _STATUSES.get(record["status"], "watching"),
            read_instant(record.get("last_ping")),
            record["uuid"],
            record["ping_url"],
        )


def _fields(spec: Spec) -> dict[str, object]:
    return {"name": spec.name, "schedule": spec.cron, "tz": spec.zone, "grace": spec.grace // SECOND}
