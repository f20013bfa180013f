"""Healthchecks.io and Honeybadger on loopback: their validation, limits and alarms."""

import json
import re
from base64 import b64encode
from contextlib import contextmanager
from datetime import UTC, timedelta
from urllib.parse import parse_qs, urlsplit
from uuid import uuid4
from zoneinfo import ZoneInfo

from cronsim import CronSim

from cronium_lint.schedule.parse import parse_schedule
from tests.support.http import loopback_server

KEY = "k" * 32
READ_ONLY_KEY = "hcr_" + "r" * 28
RAILS_ZONES = {"UTC": "UTC", "Tokyo": "Asia/Tokyo", "Kolkata": "Asia/Kolkata"}
PAGE_SIZE = 25


def reply(status, content=None):
    if content is None:
        return status, {}, b""
    return status, {}, json.dumps(content).encode()


def last_ping_of(check):
    if check["last_ping"] is None:
        return None
    return check["last_ping"].isoformat()


class Monitor:
    """What the two fakes share: their checks, a rate limit, and a second server that takes pings."""

    def __init__(self, clock):
        self.clock = clock
        self.checks = {}
        self.calls = []  # (time, method) of each call to the API
        self.pings = []  # (time, slug) of each ping that counted
        self.ids = set()  # of every check that there ever was
        self.quota = 10_000
        self.api_status = None  # to answer every call with
        self.ping_status = None  # to answer every ping with
        self.throttled = 0

    @contextmanager
    def serving(self):
        with loopback_server(self._api) as self.url, loopback_server(self._ping) as self.ping_url:
            yield self

    @property
    def only(self):
        [check] = self.checks.values()
        return check

    @property
    def writes(self):
        return [method for _, method in self.calls if method != "GET"]

    def alarms(self):
        """Return the names of the checks that are down."""
        names = []
        for check in self.checks.values():
            if check["state"] == "up" and self.clock() >= self.goes_down_at(check):
                names.append(check["name"])
        return names

    def add(self, **fields):
        check_id = str(uuid4())
        self.ids.add(check_id)
        self.checks[check_id] = {"id": check_id, "state": "new", "last_ping": None, **fields}
        return self.checks[check_id]

    def _api(self, method, url, headers, body):
        self.calls.append((self.clock(), method))
        if self._is_over_rate_limit():
            self.throttled += 1
            return self.rate_limited_reply
        if self.api_status:
            return reply(self.api_status)
        headers = {name.lower(): value for name, value in headers.items()}
        return self.route(method, urlsplit(url), headers, json.loads(body or "{}"))

    def _is_over_rate_limit(self):
        most, span = self.limit
        recent = [at for at, _ in self.calls[-most - 1 :] if self.clock() - at < span]
        return len(recent) > most

    def _ping(self, method, url, headers, body):
        if any(name.lower() in ("x-api-key", "authorization") for name in headers):
            return reply(400)
        if self.ping_status:
            return reply(self.ping_status)
        check = self.checks.get(url.removeprefix("/ping/"))
        if check is None:
            return reply(404)
        check.update(state="up", last_ping=self.clock())
        self.pings.append((f"{self.clock():%H:%M}", check["slug"]))
        return 200, {}, b"OK"


class FakeHealthchecks(Monitor):
    """One project at Healthchecks.io."""

    name = "healthchecks"
    limit = 100, timedelta(minutes=1)
    rate_limited_reply = reply(429)
    integrations = ({"kind": "email"},)

    @property
    def settings(self):
        return {"api-key": KEY, "url": self.url}

    def goes_down_at(self, check):
        last_ping = check["last_ping"].astimezone(ZoneInfo(check["tz"]))
        due = next(CronSim(check["schedule"], last_ping)).astimezone(UTC)  # the library that it uses
        return due + timedelta(seconds=check["grace"])

    def route(self, method, url, headers, fields):
        key = headers.get("x-api-key")
        path = url.path.removeprefix("/api/v3/")
        if method == "GET" and path == "checks/" and key in (KEY, READ_ONLY_KEY):
            return reply(200, {"checks": [self._to_json(check, key) for check in self.checks.values()]})
        if key != KEY:
            return reply(401, {"error": "wrong api key"})
        if path == "channels/":
            return reply(200, {"channels": self.integrations})
        error = self._validation_error(fields)
        if error:
            return reply(400, {"error": f"json validation error: {error}"})
        if path == "checks/":
            return self._create(fields)
        check_id, _, action = path.removeprefix("checks/").partition("/")
        return self._change(method, check_id, action, fields)

    def _create(self, fields):
        unique = fields.pop("unique", None)
        for check in self.checks.values():
            if unique == ["slug"] and check["slug"] == fields["slug"]:
                check.update(fields)
                return reply(200, self._to_json(check))
        if len(self.checks) >= self.quota:
            return reply(403)
        return reply(201, self._to_json(self.add(**fields)))

    def _change(self, method, check_id, action, fields):
        check = self.checks.get(check_id)
        if check is None:
            return reply(404)
        if method == "DELETE":
            del self.checks[check_id]
        elif action == "pause":
            check.update(state="paused")
        elif action == "resume":
            if check["state"] != "paused":
                return reply(409)
            check.update(state="new", last_ping=None)
        else:
            assert action == ""
            check.update(fields)
        return reply(200, self._to_json(check))

    def _validation_error(self, fields):
        is_too_long = any(len(fields.get(key) or "") > 100 for key in ("name", "slug", "schedule"))
        if None in fields.values() or is_too_long:
            return "a value is null or too long"
        if not re.fullmatch("[a-z0-9_-]*", fields.get("slug", "")):
            return "slug does not match pattern"
        if not 60 <= fields.get("grace", 60) <= 31_536_000:
            return "grace is out of range"
        if not re.fullmatch(r"\S+( \S+){4}", fields.get("schedule", "* * * * *")):
            return "schedule is not a valid cron expression"
        if fields.get("tz") == "America/Coyhaique":
            return "tz is not a valid timezone"
        return None

    def _to_json(self, check, key=KEY):
        record = {name: check[name] for name in ("name", "slug", "grace", "schedule", "tz") if name in check}
        if record.get("tz") == "Asia/Calcutta":
            record["tz"] = "Asia/Kolkata"
        record["status"] = check["state"]
        record["last_ping"] = last_ping_of(check)
        if key == READ_ONLY_KEY:
            record["unique_key"] = "0" * 40
        else:
            record["uuid"] = check["id"]
            record["ping_url"] = f"{self.ping_url}/ping/{check['id']}"
        return record


class FakeHoneybadger(Monitor):
    """Project 7 at Honeybadger."""

    name = "honeybadger"
    limit = 360, timedelta(hours=1)
    rate_limited_reply = reply(403, {"errors": "Rate limit exceeded"})
    pages_at = ""  # the origin in the link to the next page

    @property
    def settings(self):
        return {"token": KEY, "project-id": 7, "url": self.url}

    def goes_down_at(self, check):
        schedule = parse_schedule(check["cron_schedule"], RAILS_ZONES[check["cron_timezone"]])
        number, unit = check["grace_period"].split()
        return schedule.next_after(check["last_ping"]) + timedelta(**{unit: int(number)})

    def route(self, method, url, headers, body):
        login = b64encode(f"{KEY}:".encode()).decode()
        if headers.get("authorization") != f"Basic {login}":
            return reply(403, {"errors": "Access denied"})
        match = re.fullmatch("/v2/projects/7/check_ins/?(.*)", url.path)
        if not match:
            return reply(404)
        if method == "GET":
            return self._page(url)

        check_id = match[1]
        fields = body.get("check_in", {})
        error = self._validation_error(fields, check_id)
        if error:
            return reply(422, {"errors": error})
        if method == "POST":
            return self._create(fields)
        return self._change(method, check_id, fields)

    def _page(self, url):
        start = int(parse_qs(url.query).get("from", [0])[0])
        end = start + PAGE_SIZE
        checks = list(self.checks.values())
        links = {}
        if len(checks) > end:
            links["next"] = f"{self.pages_at}{url.path}?from={end}"
        return reply(200, {"results": [self._to_json(check) for check in checks[start:end]], "links": links})

    def _create(self, fields):
        if len(self.checks) >= self.quota:
            return reply(403, {"errors": "Upgrade your plan"})
        return reply(201, self._to_json(self.add(**fields)))

    def _change(self, method, check_id, fields):
        if not check_id:
            self.checks.clear()
        elif check_id not in self.checks:
            return reply(404)
        elif method == "DELETE":
            del self.checks[check_id]
        else:
            check = self.checks[check_id]
            if fields["cron_schedule"] != check["cron_schedule"]:
                check["state"] = "new"
            check.update(fields)
        return reply(204)

    def _validation_error(self, fields, check_id):
        other_checks = [check for check in self.checks.values() if check["id"] != check_id]
        for key in ("name", "slug"):
            if key in fields and any(check[key] == fields[key] for check in other_checks):
                return f"{key} has already been taken"
        if len(fields.get("name", "")) > 255:
            return "name is too long"
        if fields.get("cron_timezone", "UTC") not in RAILS_ZONES:
            return "zone is not included in the list"
        return None

    def _to_json(self, check):
        record = dict(check)
        del record["last_ping"]
        record["state"] = {"new": "pending", "up": "reporting"}[check["state"]]
        record["reported_at"] = last_ping_of(check)
        record["url"] = f"{self.ping_url}/ping/{check['id']}"
        return record
