"""/metrics. Everything comes from the ledger, so replicas agree and counters outlast a restart."""

from collections.abc import Iterator, Mapping
from itertools import accumulate

from prometheus_client import CollectorRegistry, Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from cronium_lint.server.model.counters import LATENESS_BUCKETS
from cronium_lint.server.model.health import Health
from cronium_lint.server.model.outcome import Reason, State, meaning_of
from cronium_lint.server.web.snapshot import Snapshot

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_MOST_JOB_SERIES = 1000  # an outage must not flood Prometheus too
_HISTOGRAMS = {
    "sent": "From when a scheduled slot was to be sent until cronium sent it.",
    "started": "From when a scheduled slot was to be sent until its run started.",
}


def exposition(snapshot: Snapshot) -> bytes:
    registry = CollectorRegistry()
    registry.register(_Collector(snapshot))
    return generate_latest(registry)


class _Collector(Collector):
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot

    def collect(self) -> Iterator[Metric]:
        yield from _counters(self._snapshot.counters)
        yield from _jobs(self._snapshot)
        yield from _own_state(self._snapshot)


def _counters(counters: Mapping[str, int]) -> Iterator[Metric]:
    slots = CounterMetricFamily("cronium_slots", "Slots by what became of them.", labels=["state", "reason"])
    # Reported from zero, or increase() would overlook the first of each.
    known = {f"slots/{meaning_of(reason).state}/{reason}" for reason in Reason}
    known.add(f"slots/{State.SENT}/")
    for key in sorted(known | {key for key in counters if key.startswith("slots/")}):
        slots.add_metric(key.split("/")[1:], counters.get(key, 0))
    yield slots
    for name, meaning in _HISTOGRAMS.items():
        totals = accumulate(counters.get(f"{name}/{bound}", 0) for bound in LATENESS_BUCKETS)
        buckets = list(zip(map(_bound, LATENESS_BUCKETS), totals, strict=True))
        seconds = counters.get(f"{name}/milliseconds", 0) / 1000
        yield HistogramMetricFamily(f"cronium_{name}_lateness_seconds", meaning, buckets, seconds)


def _bound(seconds: float) -> str:
    return str(floatToGoString(seconds))  # type: ignore[no-untyped-call]


def _jobs(snapshot: Snapshot) -> Iterator[Metric]:
    jobs = GaugeMetricFamily("cronium_jobs", "Registered jobs by health.", labels=["health"])
    for health in Health:
        jobs.add_metric([health], snapshot.healths[health])
    yield jobs
    # Prometheus keeps the label `job` for itself.
    unhealthy = GaugeMetricFamily(
        "cronium_job_unhealthy", "1 for each unhealthy job.", labels=["workflow", "health"]
    )
    worst = snapshot.standings[:_MOST_JOB_SERIES]
    for labels in {one.job.name: one.health for one in worst if one.health.is_problem}.items():
        unhealthy.add_metric(labels, 1)
    yield unhealthy


def _own_state(snapshot: Snapshot) -> Iterator[Metric]:
    situation = snapshot.situation
    beats = GaugeMetricFamily(
        "cronium_heartbeat_timestamp_seconds", "When each part was last at work.", labels=["component"]
    )
    for component, seen in (("dispatcher", situation.dispatcher_seen), ("watchdog", situation.watchdog_seen)):
        if seen:
            beats.add_metric([component], seen.timestamp())
    yield beats
    yield GaugeMetricFamily(
        "cronium_troubles", "Lasting conditions of cronium's own.", len(situation.troubles)
    )
    yield GaugeMetricFamily(
        "cronium_open_slots", "Slots that the dispatcher isn't done with.", snapshot.open_slots
    )
    yield GaugeMetricFamily("cronium_undelivered_alerts", "Alerts in the outbox.", snapshot.waiting_alerts)
