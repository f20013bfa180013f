"""A reply of the wrong shape or size is NoAnswer, and harms no other repository."""

from datetime import timedelta
from itertools import count
from math import inf, nan

import pytest

from cronium_lint.github import history
from cronium_lint.github.auth import Token
from cronium_lint.github.client import GitHub
from cronium_lint.github.dispatches import UNKNOWN_STATE, dispatch, workflow_states
from cronium_lint.github.errors import NoAnswer, RateLimited
from cronium_lint.github.organizations import list_repositories
from cronium_lint.github.repositories import identify, list_workflow_files
from cronium_lint.github.rest import Server
from cronium_lint.github.transport import Reply
from cronium_lint.github.values import id_of, instant_of
from cronium_lint.model.run import Identity
from tests.support.connection import connect
from tests.support.fake_github import TOKEN
from tests.support.fake_github.routing import Response
from tests.support.fake_github.server import Fault

NESTED = b"[" * 100_000
ODD_JOB = "acme/odd/nightly.yml"
WORKFLOW_PATH = ".github/workflows/nightly.yml"
REPOSITORY = {"id": 1, "node_id": "R_1", "full_name": "acme/app", "default_branch": "main"}
IDENTITY = Identity(1, "acme/app", "main")
MOST_CALLS = 1500  # in place of for ever


def answer_with(github, method, pattern, response, times=inf):
    github.faults.append(Fault(method, pattern, times, takes_effect=False, response=response))


@pytest.fixture
def client(github, clock):
    github.add()
    return connect(github.url, {"GITHUB_TOKEN": TOKEN}, clock)


class Scripted:
    """A client whose server answers its nth call with `respond(n)`, without a socket."""

    def __init__(self, clock, respond):
        self.calls = 0
        self._respond = respond
        server = Server("http://127.0.0.1:9", self._exchange, clock)
        self.client = GitHub(server, Token(server, TOKEN), caller_paces=True)

    def _exchange(self, *request):
        self.calls += 1
        assert self.calls < MOST_CALLS
        response = self._respond(self.calls)
        return Reply(response.status, response.headers, response.content)


def link_to(address):
    return {"link": f'<{address}>; rel="next"'}


def odd_list_of_workflows(kind, url):
    empty = {"total_count": 0, "workflows": []}
    disabled = b'{"workflows": [{"path": "nightly.yml", "state": "disabled_manually"}]}'
    if kind == "too large":
        return Response(200, disabled + b" " * 33 * 1024**2)
    responses = {
        "null state": Response(200, {"workflows": [{"path": WORKFLOW_PATH, "state": None}]}),
        "nested": Response(200, NESTED),
        "nested error": Response(500, NESTED),
        "loop": Response(200, empty, link_to(f"{url}/repos/acme/odd/actions/workflows?page=2")),
        "endless total": Response(200, {"total_count": inf, "workflows": [{"path": "a", "state": "active"}]}),
    }
    return responses[kind]


@pytest.mark.parametrize(
    "kind", ["null state", "nested", "nested error", "too large", "loop", "endless total"]
)
def test_watch_reports_a_failure_although_another_repository_misbehaves(world, github, cronium, kind):
    world.schedule("'0 2 * * *'", job=ODD_JOB)
    world.start("'0 2 * * *'")
    world.dispatch("02:00")
    world.runs[0].finish("failure")
    world.repository("acme/odd").runs[0].finish()
    answer_with(github, "GET", r"/odd/actions/workflows\?", odd_list_of_workflows(kind, github.url), times=50)

    world.clock.set("02:10")
    report = cronium.json("watch", status=1)
    health = {status["job"]: status["health"] for status in report["jobs"]}
    assert health == {"acme/app/nightly.yml": "failed", ODD_JOB: "ok"}
    assert len(github.calls("GET", "/odd/actions/workflows$")) <= 4


def test_an_odd_workflow_hides_no_other(client, github):
    items = [None, {"path": 7}, {"path": "odd.yml", "state": []}, {"path": WORKFLOW_PATH, "state": "active"}]
    answer_with(github, "GET", "/workflows", Response(200, {"workflows": items}))
    assert workflow_states(client, "acme/app") == {"odd.yml": UNKNOWN_STATE, "nightly.yml": "active"}


@pytest.mark.parametrize(
    "response",
    [
        Response(200, {"workflow_run_id": inf}),
        Response(200, NESTED),
        Response(502, NESTED),
        Response(307, headers={"location": "http://["}),
    ],
    ids=["infinite id", "nested", "nested error", "malformed location"],
)
def test_a_dispatch_with_an_odd_reply_is_not_sent_again(world, github, response):
    world.start("'0 2 * * *'")
    github.faults.append(Fault("POST", "/dispatches", 1, takes_effect=True, response=response))
    world.dispatch("02:00")
    assert "unexpected error" not in world.log
    world.dispatch("02:03")
    assert len(github.dispatches) == 1
    assert world.slots()[0].run_id == world.runs[0].id


def test_a_malformed_location_does_not_spoil_a_success(client, github):
    answer_with(github, "POST", "/dispatches", Response(204, headers={"location": "http://["}))
    assert dispatch(client, "acme/app", "nightly.yml", "main", {}).run_id is None


@pytest.mark.parametrize(
    ("respond", "calls"),
    [
        pytest.param(lambda n: Response(200, {"x": [n]}, link_to(f"/x?page={n % 2}")), 3, id="loop"),
        pytest.param(lambda n: Response(200, {"x": [n]}, link_to(f"/x?page={n}")), 100, id="endless links"),
        pytest.param(lambda n: Response(200, {"x": [n], "total_count": 10**9}), 100, id="endless total"),
        pytest.param(lambda n: Response(200, {"x": [1], "total_count": 10**9}), 2, id="same page"),
        pytest.param(lambda n: Response(200, {"x": [n], "total_count": "2"}), 1, id="total is text"),
        pytest.param(lambda n: Response(200, {"x": [n]}, link_to("http://[")), 1, id="malformed link"),
        pytest.param(lambda n: Response(200, {"x": [n]}, link_to("")), 1, id="empty link"),
        pytest.param(lambda n: Response(200, b"null"), 1, id="null"),
        pytest.param(lambda n: Response(200, []), 1, id="no key"),
    ],
)
def test_a_list_that_never_ends_or_is_malformed_is_no_answer(clock, respond, calls):
    server = Scripted(clock, respond)
    with pytest.raises(NoAnswer):
        list(server.client.items("/x", "acme", key="x"))
    assert server.calls == calls


def test_an_organization_may_have_50_000_repositories_but_not_endless_ones(clock):
    ids = count(1)

    def page_of_50_000(number):
        items = [{**REPOSITORY, "id": next(ids)} for _ in range(100)]
        if number == 500:
            return Response(200, items)
        return Response(200, items, link_to(f"/x?page={number}"))

    def endless_page(number):
        return Response(200, [{**REPOSITORY, "id": number}], link_to(f"/x?page={number}"))

    assert len(list_repositories(Scripted(clock, page_of_50_000).client, "acme")) == 50_000
    with pytest.raises(NoAnswer):
        list_repositories(Scripted(clock, endless_page).client, "acme")


def test_a_total_that_never_shrinks_does_not_split_a_period_for_ever(clock):
    server = Scripted(clock, lambda n: Response(200, {"total_count": 5000, "workflow_runs": []}))
    with pytest.raises(NoAnswer):
        history.scheduled_runs(server.client, "acme/app", "a.yml", clock() - timedelta(days=30), clock())


@pytest.mark.parametrize(
    "change",
    [
        {"id": 2**63},
        {"id": inf},
        {"id": True},
        {"default_branch": ["main"]},
        {"default_branch": "\ud800"},
        {"default_branch": "a\0b"},
        {"archived": "false"},
    ],
    ids=ascii,
)
def test_an_odd_repository_is_no_answer(client, github, change):
    answer_with(github, "GET", "/repos/acme/app", Response(200, REPOSITORY | change))
    with pytest.raises(NoAnswer):
        identify(client, "acme/app")


def test_an_id_that_the_ledger_cannot_store_stops_no_other_dispatch(world, github):
    world.schedule("'0 2 * * *'", job=ODD_JOB)
    odd = {**REPOSITORY, "full_name": "acme/odd", "id": 2**63}
    answer_with(github, "GET", "/repos/acme/odd$", Response(200, odd))
    world.start("'0 2 * * *'")
    world.dispatch("02:00")
    assert len(world.runs) == 1


@pytest.mark.parametrize("listing", [b"null", {}, b'""', [{"type": "file", "name": "a.yml", "sha": "../x"}]])
def test_an_odd_listing_is_not_taken_for_a_folder(client, github, listing):
    answer_with(github, "GET", "/contents/", Response(200, listing))
    with pytest.raises(NoAnswer):
        list_workflow_files(client, IDENTITY)


def test_not_modified_is_no_answer_if_nothing_was_cached(client, github):
    answer_with(github, "GET", "/repos/acme/app", Response(304))
    with pytest.raises(NoAnswer):
        identify(client, "acme/app")


def test_an_odd_login_is_no_answer(client, github):
    answer_with(github, "GET", "/user", Response(200, {"login": 7}), times=1)
    with pytest.raises(NoAnswer):
        client.credentials.actor()
    assert client.credentials.actor() == "octo"


@pytest.mark.parametrize("value", [inf, nan, 1.5, True, None, [], 0, 2**63])
def test_an_odd_run_id_is_a_value_error(value):
    with pytest.raises(ValueError):
        id_of(value)


@pytest.mark.parametrize("value", ["9999-12-31T23:59:59-23:00", "9999-12-31T23:59:59Z", 20270301])
def test_an_extreme_time_is_unreadable(value):
    assert instant_of(value) is None


@pytest.mark.parametrize("date", ["Fri, 31 Dec 9999 23:59:59 GMT", "Thu, 01 Jan 1970 00:00:00 GMT", "1 Jan"])
def test_a_silly_date_says_nothing_of_the_servers_clock(client, github, clock, date):
    answer_with(github, "GET", "/x", Response(200, {}, {"date": date}))
    client.get("/x", "acme")
    assert client.server.on_our_clock(clock()) == clock()


@pytest.mark.parametrize("retry_after", ["\u0663", "\u00b2", "soon"])
def test_an_unreadable_wait_backs_off(clock, retry_after):
    server = Scripted(clock, lambda n: Response(429, {}, {"retry-after": retry_after}))
    for minutes in (1, 2):
        with pytest.raises(RateLimited) as raised:
            server.client.get("/x", "acme")
        assert raised.value.until == clock() + timedelta(minutes=minutes)
        clock.advance(minutes=minutes)


def test_an_endless_number_of_remaining_calls_is_ignored(client, github):
    headers = {"x-ratelimit-remaining": "9" * 5000, "x-ratelimit-reset": "1"}
    answer_with(github, "GET", "/x", Response(200, {}, headers))
    assert client.get("/x", "acme") == {}


def test_a_quota_that_resets_in_centuries_does_not_stop_all_calls(client, github):
    headers = {"x-ratelimit-remaining": "0", "x-ratelimit-reset": "99999999999"}
    answer_with(github, "GET", "/x", Response(200, {}, headers))
    client.get("/x", "acme")
    assert identify(client, "acme/app").name == "acme/app"


def test_a_hold_on_issues_is_not_one_on_a_repository_named_issues(client, github):
    github.add("acme/issues-archive").write("on: workflow_dispatch")
    github.fail("POST", "/issues$", 403, "You have exceeded a secondary rate limit.")
    for path in ("/repos/acme/app/issues", "/repos/acme/app/issues/1/comments"):
        with pytest.raises(RateLimited):
            client.call("POST", path, "acme", {})
    assert dispatch(client, "acme/issues-archive", "nightly.yml", "main", {}).run_id


def test_a_slow_list_is_given_up_long_before_its_last_page(clock):
    def slow_page(number):
        clock.advance(seconds=25)
        return Response(200, {"x": [number]}, link_to(f"/x?page={number}"))

    server = Scripted(clock, slow_page)
    with pytest.raises(NoAnswer, match="too long"):
        list(server.client.items("/x", "acme", key="x"))
    assert server.calls == 13


def test_a_null_state_does_not_enable_a_disabled_workflow(world, github):
    world.start("'0 2 * * *'")
    world.repository().disabled["nightly.yml"] = "disabled_manually"
    assert world.watch()["health"] == "disabled"
    world.repository().disabled["nightly.yml"] = None
    assert world.watch()["health"] == "disabled"
