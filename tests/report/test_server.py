import socket
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress

import pytest
from prometheus_client.parser import text_string_to_metric_families
from urllib3.exceptions import HTTPError

from tests.report.viewing import fetch
from tests.support.clock import eventually
from tests.support.fake_github import TOKEN
from tests.support.peers import free_port, program
from tests.support.world import JOB, write_registry


def samples(url):
    families = text_string_to_metric_families(fetch(url + "metrics").data.decode())
    return {(one.name, *one.labels.values()): one.value for family in families for one in family.samples}


def dispatching(github, port):
    return [sys.executable, "-m", "cronium_lint", "dispatch", "--listen", str(port), "--api-url", github.url]


def test_dispatch_serves_on_loopback_when_no_host_is_given(github):
    github.add("acme/app")
    write_registry({"acme/app": {"workflows": {"nightly.yml": [{"schedule": "0 2 29 2 *"}]}}})
    port = free_port()

    def shows_the_job():
        with suppress(HTTPError):
            return b"nightly.yml" in fetch(f"http://127.0.0.1:{port}/").data

    with subprocess.Popen(dispatching(github, port), stderr=subprocess.PIPE, text=True) as process:
        try:
            eventually(shows_the_job)
            assert fetch(f"http://127.0.0.1:{port}/healthz").status == 200
        finally:
            process.terminate()
        assert f"http://127.0.0.1:{port}/" in process.stderr.read()


@pytest.mark.parametrize("path", ["healthz", "livez"])
def test_a_probe_fails_when_the_loop_has_stalled(world, listen, path):
    world.start("'0 2 * * *'")
    url = listen(is_healthy=iter([True, False]).__next__)

    assert [fetch(url + path).status for _ in range(2)] == [200, 503]


def test_a_port_in_use_is_a_clear_error(github):
    write_registry({})
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        done = subprocess.run(dispatching(github, port), capture_output=True, text=True, timeout=60)

    assert done.returncode == 2
    assert f"error: can't listen on 127.0.0.1:{port}: " in done.stderr
    assert "help: set listen to a free port" in done.stderr


def test_it_listens_on_ipv6(world, listen):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this host has no IPv6 loopback")
    world.start("'0 2 * * *'")

    url = listen(host="::1")

    assert url.startswith("http://[::1]:")
    assert fetch(url + "healthz").status == 200


def test_bad_requests_are_refused(world, listen):
    world.start("'0 2 * * *'")
    url = listen()
    paths = ["nowhere", "job", "job?name=acme/app/%00.yml", "?page=0", "?page=x", "?page=9&q=%ff[&health=x"]

    assert [fetch(url + path).status for path in paths] == [404, 404, 404, 400, 400, 200]
    assert [fetch(url, method).status for method in ("POST", "HEAD")] == [405, 200]


def test_a_broken_ledger_is_a_503(world, listen):
    world.start("'0 2 * * *'")
    url = listen()
    with closing(sqlite3.connect("cronium.db")) as database:
        database.execute("DROP TABLE cronium_marks")

    assert [fetch(url + path).status for path in ("", "metrics", "healthz")] == [503, 503, 200]


def test_no_credential_reaches_a_page(world, cronium, listen):
    world.start("'0 2 * * *'")
    cronium("pause", JOB, "--reason", f"rotating {TOKEN}", status=0)
    world.dispatch("02:00")
    url = listen()

    for page in (fetch(url).data.decode(), fetch(f"{url}job?name={JOB}").data.decode()):
        assert "rotating" in page
        assert TOKEN not in page


def test_metrics_count_outcomes_and_both_kinds_of_lateness(either_database, world, listen):
    world.schedule("'0 1 * * *'", job='acme/web/a"b\\.yml')
    world.start("'0 2 * * *'")
    world.dispatch("02:00:03")
    world.runs[0].finish()
    world.watch("02:30")
    url = listen()

    found = samples(url)

    assert found == samples(listen())
    assert found["cronium_slots_total", "", "sent"] == found["cronium_slots_total", "deadline", "missed"] == 1
    assert found["cronium_slots_total", "no-answer", "unknown"] == 0
    assert [found["cronium_sent_lateness_seconds_bucket", le] for le in ("2.0", "5.0", "+Inf")] == [0, 1, 1]
    assert (
        found["cronium_sent_lateness_seconds_sum",],
        found["cronium_started_lateness_seconds_count",],
    ) == (3, 1)
    assert [key[1:] for key in found if key[0] == "cronium_job_unhealthy"] == [
        ("did-not-run", 'acme/web/a"b\\.yml')
    ]
    assert found["cronium_jobs", "ok"] == 1
    subprocess.run([program("promtool"), "check", "metrics"], input=fetch(url + "metrics").data, check=True)


def test_an_outage_of_many_jobs_gives_few_series_and_a_short_page(world, listen):
    world.start("'0 2 * * *'")
    many = {f"w{number}.yml": [{"schedule": "0 2 * * *"}] for number in range(1500)}
    write_registry({"acme/app": {"workflows": many}})
    world.dispatch("00:01")
    world.clock.set("03:00")
    url = listen()

    found = samples(url)

    assert found["cronium_jobs", "did-not-run"] == 1500
    assert sum(key[0] == "cronium_job_unhealthy" for key in found) == 1000
    assert fetch(url).data.count(b'class="job"') == 50
