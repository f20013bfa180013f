"""The body of /metrics. It all comes from the ledger, so replicas agree and counters outlast a restart."""

from collections.abc import Iterator, Mapping

from prometheus_client import CollectorRegistry, Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from cronium_lint.server.model.counters import LATENESS_BUCKETS
from cronium_lint.server.model.health import Health
from cronium_lint.server.model.outcome import Reason, State, meaning_of
from cronium_lint.server.report.status import Situation
from cronium_lint.server.web.snapshot import Snapshot

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_MOST_JOB_SERIES = 1000  # an outage must not flood Prometheus too
_HISTOGRAM_DESCRIPTIONS = {
    "sent": "From when a scheduled slot was to be sent until cronium sent it.",
    "started": "From when a scheduled slot was to be sent until its run started.",
}


def render_metrics(snapshot: Snapshot) -> bytes:
    """Return the metrics in Prometheus's text format."""
    registry = CollectorRegistry()
    registry.register(_SnapshotCollector(snapshot))
    return generate_latest(registry)


class _SnapshotCollector(Collector):
    """The metrics of one snapshot, in the form that prometheus_client takes them."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot

    def collect(self) -> Iterator[Metric]:
        snapshot = self._snapshot
        yield _slot_outcomes(snapshot.counters)
        for histogram, description in _HISTOGRAM_DESCRIPTIONS.items():
            yield _lateness(snapshot.counters, histogram, description)
        yield _jobs_by_health(snapshot)
        yield _unhealthy_jobs(snapshot)
        yield _heartbeats(snapshot.situation)
        yield GaugeMetricFamily(
            "cronium_troubles", "Lasting conditions of cronium's own.", len(snapshot.situation.troubles)
        )
        yield GaugeMetricFamily(
            "cronium_open_slots", "Slots that the dispatcher isn't done with.", snapshot.open_slots
        )
        yield GaugeMetricFamily(
            "cronium_undelivered_alerts", "Alerts in the outbox.", snapshot.waiting_alerts
        )


def _slot_outcomes(counters: Mapping[str, int]) -> Metric:
    # Every known outcome is reported from zero, or increase() would overlook the first of each.
    keys = {f"slots/{State.SENT}/"}
    for reason in Reason:
        keys.add(f"slots/{meaning_of(reason).state}/{reason}")
    for key in counters:
        if key.startswith("slots/"):
            keys.add(key)

    metric = CounterMetricFamily("cronium_slots", "Slots by what became of them.", labels=["state", "reason"])
    for key in sorted(keys):
        state_and_reason = key.removeprefix("slots/").split("/")
        metric.add_metric(state_and_reason, counters.get(key, 0))
    return metric


def _lateness(counters: Mapping[str, int], histogram: str, description: str) -> Metric:
    buckets = []
    so_far = 0  # Prometheus's buckets are cumulative, and the ledger's are not
    for bound in LATENESS_BUCKETS:
        so_far += counters.get(f"{histogram}/{bound}", 0)
        bound_label = floatToGoString(bound)  # type: ignore[no-untyped-call]
        buckets.append((bound_label, so_far))
    total_seconds = counters.get(f"{histogram}/milliseconds", 0) / 1000
    return HistogramMetricFamily(f"cronium_{histogram}_lateness_seconds", description, buckets, total_seconds)


def _jobs_by_health(snapshot: Snapshot) -> Metric:
    metric = GaugeMetricFamily("cronium_jobs", "Registered jobs by health.", labels=["health"])
    for health in Health:
        metric.add_metric([health], snapshot.jobs_by_health[health])
    return metric


def _unhealthy_jobs(snapshot: Snapshot) -> Metric:
    # Two repositories can have had the same name, and a series must not appear twice.
    health_by_name = {}
    for status in snapshot.statuses[:_MOST_JOB_SERIES]:
        health = status.incident or status.health  # or each new run would restart an alert rule's wait
        if health.is_problem:
            health_by_name[status.job.name] = health

    # The label is `workflow`, because Prometheus keeps `job` for itself.
    metric = GaugeMetricFamily(
        "cronium_job_unhealthy", "1 for each unhealthy job.", labels=["workflow", "health"]
    )
    for name, health in health_by_name.items():
        metric.add_metric([name, health], 1)
    return metric


def _heartbeats(situation: Situation) -> Metric:
    metric = GaugeMetricFamily(
        "cronium_heartbeat_timestamp_seconds", "When each part was last at work.", labels=["component"]
    )
    for status in (situation.dispatcher, situation.watchdog):
        if status.last_seen:
            metric.add_metric([status.component.name], status.last_seen.timestamp())
    return metric
