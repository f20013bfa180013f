import logging
import traceback

import pytest

from cronium_lint.base.errors import CroniumError
from cronium_lint.server.check_ins.heartbeat import ping_heartbeat
from tests.support.http import loopback_server

SECRET = "5f1e0c7a-secret"


class Recorder(list):
    def __init__(self, *replies):
        self.replies = iter(replies)

    def __call__(self, method, url, headers, body):
        self.append((url, {name.lower(): value for name, value in headers.items()}))
        return next(self.replies, (200, {}, b"OK"))


def test_it_pings_with_the_urls_query_and_login():
    with loopback_server(seen := Recorder()) as url:
        ping_heartbeat(f"{url.replace('//', '//ops:p%40ss@')}/{SECRET}?status=up")
    [(path, headers)] = seen
    assert (path, headers["authorization"]) == (f"/{SECRET}?status=up", "Basic b3BzOnBAc3M=")


def test_a_redirect_is_followed_only_within_the_origin():
    with loopback_server(elsewhere := Recorder()) as other:
        moves = (301, {"location": "/moved"}, b""), (307, {"location": f"{other}/{SECRET}"}, b"")
        with loopback_server(seen := Recorder(*moves)) as url, pytest.raises(CroniumError, match="redirect"):
            ping_heartbeat(f"{url}/{SECRET}")
    assert ([path for path, _ in seen], elsewhere) == ([f"/{SECRET}", "/moved"], [])


def test_it_honours_the_proxy_variables(monkeypatch):
    with loopback_server(direct := Recorder()) as url, loopback_server(proxied := Recorder()) as proxy:
        monkeypatch.setenv("http_proxy", proxy)
        ping_heartbeat(f"{url}/a")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        ping_heartbeat(f"{url}/b")
    assert [path for path, _ in proxied + direct] == [f"{url}/a", "/b"]


@pytest.mark.parametrize(
    ("reply", "address", "cause"),
    [
        ((404, {}, SECRET.encode()), "", "answered 404"),
        (None, "", "gave no answer"),
        (None, "http://127.0.0.1:9", "can't connect"),
        (None, "http://127.0.0.1:99999", "malformed"),
    ],
)
def test_a_failure_names_its_cause_and_never_the_url(reply, address, cause, caplog):
    caplog.set_level(logging.DEBUG)
    with loopback_server(Recorder(reply)) as url, pytest.raises(CroniumError, match=cause) as caught:
        ping_heartbeat(f"{address or url}/{SECRET}")
    assert SECRET not in "".join(traceback.format_exception(caught.value)) + caplog.text
