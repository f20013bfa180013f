"""The fake GitHub itself: it authenticates, limits and routes each request, and injects faults."""

import hashlib
import json
import re
import threading
from collections import defaultdict, deque
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from email.utils import format_datetime
from itertools import count
from urllib.parse import parse_qsl, unquote, urlsplit

from cronium_lint.github.errors import NoAnswer, NotConnected
from cronium_lint.github.transport import Reply
from tests.support.fake_github.routes_app import ALL_PERMISSIONS, check_jwt, check_permission
from tests.support.fake_github.routing import ROUTES, Request, Response, error
from tests.support.fake_github.state import Repository, Run
from tests.support.http import loopback_server

TOKEN = "ghp_" + "t0ken" * 8
API_VERSION = "2022-11-28"
MAX_STALL_SECONDS = 60

# GitHub's secondary rate limits, for each endpoint.
READS_PER_MINUTE = 900
WRITES_PER_MINUTE = 180
QUERIES_PER_MINUTE = 2000  # GraphQL without mutations


@contextmanager
def serving(github):
    """Serve a FakeGitHub on a loopback port, and set its URLs."""
    with loopback_server(github.answer) as url:
        github.url = url
        github.storage_url = url.replace("127.0.0.1", "localhost")  # another origin, as for real logs
        try:
            yield github
        finally:
            for fault in github.faults:
                if fault.gate:
                    fault.gate.set()


@dataclass
class Fault:
    """A failure that replaces the response to matching requests."""

    method: str
    pattern: str  # a regular expression to search the URL for
    times: float  # how many more requests it applies to
    takes_effect: bool  # whether the request is carried out all the same
    response: Response | None = None  # None drops the connection
    gate: threading.Event | None = None  # the request hangs until this is set


@dataclass
class HourlyUsage:
    """How much of the primary rate limit a caller has used."""

    resets_at: datetime
    used: int = 0


class FakeGitHub:
    """A GitHub on the test's clock. Tests arrange its state through its attributes and methods.

    Requests reach it over HTTP inside `serving`, or directly through `exchange`.
    """

    def __init__(self, clock):
        self._host_clock = clock
        self.clock_skew = timedelta()  # how far its clock is ahead of the test's
        self.url = "http://github.invalid"
        self.storage_url = self.url
        self.repositories = []
        self.requests = []  # all that the API has received, oldest first
        self.storage = {}  # the logs that can be downloaded, by path

        # The App.
        self.installations = []  # the owners that have installed it
        self.suspended = set()  # the owners that have suspended it
        self.permissions = defaultdict(lambda: dict(ALL_PERMISSIONS))  # what each owner has granted it
        self.manifest_codes = {}  # when each code for a new App was issued
        self.tokens = {}  # an InstallationToken for each token issued

        # Failures and limits.
        self.faults = []
        self.down = False  # refuses connections; only `exchange` heeds it
        self.outage = None  # a status with which to answer every request
        self.token_expiry = None  # the header that tells when TOKEN expires
        self.runs_in_time = 100  # a page of more runs or jobs than this times out
        self.index_lag = {}  # by filter, such as "event": how far behind a list of runs with it is
        self.deepest_run = 40_000  # an unfiltered list can't be paged beyond this many runs
        self.tree_limit = 100_000  # a tree is truncated after this many entries
        self.old_server = False  # refuses return_run_details, as Enterprise Server 3.20 does
        self.has_graphql = True  # a server such as Gitea has none
        self.hourly_limit = 5000
        self.blob_limit = 512_000  # GraphQL truncates a file after this many bytes
        self.texts_in_time = 100  # GraphQL times out on the files of more repositories than this
        self.unreadable = set()  # the names of the repositories for which GraphQL gives an error

        self._ids = count(1001)
        self._found = {}  # repositories by name
        self._hourly_usage = {}  # by caller and resource
        self._recent_requests = defaultdict(deque)  # their times, by caller and endpoint
        self._lock = threading.RLock()

    def clock(self):
        return self._host_clock() + self.clock_skew

    def add(self, name="acme/app", **options):
        """Create a repository and return it."""
        repository = Repository(next(self._ids), name, **options)
        self.repositories.append(repository)
        return repository

    def add_run(self, repository, workflow="nightly.yml", created_at=None, **options):
        """Create a run and return it."""
        run = Run(next(self._ids), workflow, created_at or self.clock(), **options)
        repository.runs.append(run)
        return run

    def fail(
        self,
        method,
        pattern,
        status=None,
        message="Server Error",
        *,
        times=1,
        takes_effect=False,
        headers=None,
    ):
        """Answer the next matching requests with an error. Without a status, drop their connection."""
        response = None
        if status:
            response = error(status, message, headers)
        self.faults.append(Fault(method, pattern, times, takes_effect, response=response))

    def stall(self, method, pattern, *, times=1, takes_effect=False):
        """Leave the next matching requests unanswered until the returned event is set, and then drop them."""
        gate = threading.Event()
        self.faults.append(Fault(method, pattern, times, takes_effect, gate=gate))
        return gate

    def calls(self, method, pattern=""):
        """Return the requests received with this method and a path that matches `pattern`."""
        matching = []
        for request in list(self.requests):  # a copy, because the server's threads add to it
            if request.method == method and re.search(pattern, request.path):
                matching.append(request)
        return matching

    @property
    def counted(self):
        """The requests that GitHub counts against the hourly REST budget of a token or an installation."""
        counted = []
        for request in list(self.requests):
            is_free = request.path in ("/rate_limit", "/graphql") or request.login == "the app itself"
            if not is_free and (request.response is None or request.response.status != 304):
                counted.append(request)
        return counted

    @property
    def dispatches(self):
        return self.calls("POST", "/dispatches$")

    def exchange(self, method, url, headers, body, tail=None):
        """Answer a request in place of cronium's transport, for tests in which a socket would be too slow."""
        if self.down:
            raise NotConnected("connection refused")
        answer = self.answer(method, url, headers, body)
        if answer is None:
            raise NoAnswer("connection reset")
        return Reply(*answer)

    def answer(self, method, url, headers, body):
        """Return the status, headers and body of the response, or None to drop the connection."""
        address = urlsplit(url)
        headers = {name.lower(): value for name, value in headers.items()}
        if address.path in self.storage:
            if "authorization" in headers:  # the token must not follow a redirect to another origin
                return 403, {}, b""
            return 200, {}, self.storage[address.path]

        request = Request(
            method=method,
            path=address.path,
            query=dict(parse_qsl(address.query)),
            headers=headers,
            body=json.loads(body or "null"),
            at=self.clock(),
        )
        with self._lock:
            fault = self._take_fault(method, url)
            if fault is None:
                response = self._respond(request)
            else:
                if fault.takes_effect:
                    self._respond(request)
                response = fault.response
            request.response = response
            self.requests.append(request)

        if fault and fault.gate:
            fault.gate.wait(MAX_STALL_SECONDS)
        if response is None:
            return None
        headers = {"date": format_datetime(self.clock(), usegmt=True), **response.headers}
        return response.status, headers, response.content

    def _take_fault(self, method, url):
        """Return the first fault that applies to a request, if any does, and use up one of its times."""
        for fault in self.faults:
            if fault.times > 0 and fault.method == method and re.search(fault.pattern, url):
                fault.times -= 1
                return fault
        return None

    def _respond(self, request):
        if self.outage:
            return error(self.outage, "No server is currently available to service your request.")
        limit_headers = {}
        try:
            _check_headers(request)
            handler = _route(request)
            self._authenticate(request)
            limit_headers = self._apply_rate_limits(request)
            if "repo" in request.parts:
                request.repository = self._find_repository(request)
            response = handler(self, request)
        except Response as raised:
            response = raised

        if request.method == "GET" and response.status == 200:
            # An ETag is tied to the token, so each new token of an App starts cold.
            tagged = request.headers.get("authorization", "").encode() + response.content
            etag = f'"{hashlib.sha1(tagged).hexdigest()}"'
            response.headers["etag"] = etag
            if request.headers.get("if-none-match") == etag:
                response = Response(304)
                limit_headers = self._refund(request, limit_headers)
        response.headers = {**limit_headers, **response.headers}
        if self.token_expiry and request.login == "octo":
            response.headers["github-authentication-token-expiration"] = self.token_expiry
        return response

    def _refund(self, request, limit_headers):
        """Give back a call that GitHub doesn't count, and return the headers that say so."""
        if not limit_headers:
            return limit_headers
        usage = self._hourly_usage[request.installation or request.login, "core"]
        usage.used -= 1
        return {**limit_headers, "x-ratelimit-remaining": str(self.hourly_limit - usage.used)}

    def _authenticate(self, request):
        """Note on the request who sent it, or raise the response that refuses it."""
        _, _, token = request.headers.get("authorization", "").partition(" ")
        issued = self.tokens.get(token)
        if request.template.startswith("/app-manifests") and "authorization" not in request.headers:
            request.login = "anonymous"
        elif request.template.startswith("/app") or request.template.endswith("/installation"):
            check_jwt(token, request.at)
            request.login = "the app itself"
        elif issued and request.at < issued.expires_at:
            request.login = "cronium[bot]"
            request.installation = issued.owner
            if issued.owner in self.suspended:
                raise error(403, "This installation has been suspended")
            check_permission(self, request)
        elif token == TOKEN:
            request.login = "octo"
        else:
            raise error(401, "Bad credentials")

    def _apply_rate_limits(self, request):
        """Count the request and return the x-ratelimit headers, or raise the response that refuses it."""
        caller = request.installation or request.login
        headers = self._apply_primary_limit(request, caller)
        self._apply_secondary_limit(request, caller)
        return headers

    def _apply_primary_limit(self, request, caller):
        resource = "core"
        if request.path == "/graphql":
            resource = "graphql"

        # A new hour also starts when a test has set the clock back to before the current one.
        hour = timedelta(hours=1)
        usage = self._hourly_usage.get((caller, resource))
        if usage is None or not usage.resets_at - hour <= request.at < usage.resets_at:
            usage = HourlyUsage(resets_at=request.at + hour)
        is_counted = request.path != "/rate_limit"
        if is_counted:
            usage.used += 1
            self._hourly_usage[caller, resource] = usage

        headers = {
            "x-ratelimit-limit": str(self.hourly_limit),
            "x-ratelimit-remaining": str(max(self.hourly_limit - usage.used, 0)),
            "x-ratelimit-reset": str(int(usage.resets_at.timestamp())),
            "x-ratelimit-resource": resource,
        }
        if is_counted and usage.used > self.hourly_limit:
            raise error(403, "API rate limit exceeded", headers)
        return headers

    def _apply_secondary_limit(self, request, caller):
        limit = WRITES_PER_MINUTE
        if request.method == "GET":
            limit = READS_PER_MINUTE
        elif request.path == "/graphql":
            limit = QUERIES_PER_MINUTE

        recent = self._recent_requests[caller, request.method, request.template]
        while recent and abs(request.at - recent[0]) >= timedelta(minutes=1):  # the clock can go back, too
            recent.popleft()
        if len(recent) >= limit:
            raise error(403, "You have exceeded a secondary rate limit.", {"retry-after": "60"})
        recent.append(request.at)

    def _find_repository(self, request):
        """Return the repository that the path names. Raise a redirect if that is a former name."""
        name = f"{request.parts['owner']}/{request.parts['repo']}".lower()
        visible = self.repositories
        known = self._found.get(name)  # which spares a search among thousands
        if known and known.name.lower() == name and len(visible) > 100:
            visible = [known]
        if request.installation is not None:
            visible = [each for each in visible if each.owner == request.installation and each.is_seen_by_app]

        for repository in visible:
            if name in (repository.name.lower(), f"-/{repository.id}"):
                self._found[name] = repository
                return repository
        for repository in visible:
            if name in repository.former_names:
                rest_of_path = request.path[len(f"/repos/{name}") :]
                headers = {"location": f"{self.url}/repositories/{repository.id}{rest_of_path}"}
                if request.method == "GET":
                    raise error(301, "Moved Permanently", headers)
                raise error(307, "Moved Permanently", headers)
        raise error(404, "Not Found")


def _check_headers(request):
    if "user-agent" not in request.headers:
        raise error(403, "Request forbidden by administrative rules")
    if request.headers.get("x-github-api-version", API_VERSION) != API_VERSION:
        raise error(400, "Unsupported 'X-GitHub-Api-Version'")


def _route(request):
    """Return the request's handler, and note its route's template and parameters on the request."""
    # A path that names a repository by its id takes the same routes, with "-" for the owner.
    path = re.sub(r"^/repositories/(\d+)", r"/repos/-/\1", request.path)
    for route in ROUTES:
        if route.method != request.method:
            continue
        match = route.pattern.fullmatch(path)
        if match:
            request.template = route.template
            request.parts = {name: unquote(value) for name, value in match.groupdict().items()}
            return route.handler
    raise error(404, "Not Found")
