"""What /metrics shows. Every label has a fixed set of values, so the series do not grow with the estate."""

from collections.abc import Callable, Iterator

from prometheus_client import CollectorRegistry, Counter, ProcessCollector, disable_created_metrics
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from moorings.core.clock import Clock
from moorings.engine.outcome import Outcome
from moorings.hosts.service.config_file import ConfigFile
from moorings.hosts.service.controller import Controller

# By the code of the outage's alarm.
_DOWNTIMES = {
    "vm-left-stopped": ("moorings_vm_stopped_seconds", "The longest that any VM is now stopped for a move."),
    "address-down": ("moorings_address_down_seconds", "The longest that any address is now on no NIC."),
}


class Metrics(Collector):
    def __init__(self, controller: Callable[[], Controller], file: ConfigFile, clock: Clock) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = registry = CollectorRegistry()
        self._controller = controller
        self._file = file
        self._clock = clock
        self._swept_at = self._clock.now()
        self._outcomes = Counter(
            "moorings_outcomes", "Outcomes.", ("job", "status", "code"), registry=registry
        )
        self._requests = Counter(
            "moorings_arm_requests",
            "Requests to ARM, retries included.",
            ("method", "status"),
            registry=registry,
        )
        self._throttled = Counter("moorings_arm_throttled", "Replies of 429 from ARM.", registry=registry)
        ProcessCollector(registry=registry)
        registry.register(self)

    def count_outcome(self, outcome: Outcome) -> None:
        self._outcomes.labels(outcome.job, outcome.status, outcome.code).inc()
        if outcome.code == "swept":
            self._swept_at = self._clock.now()

    def count_arm_request(self, method: str, status: int | None) -> None:
        self._requests.labels(method, status or "none").inc()
        if status == 429:
            self._throttled.inc()

    def collect(self) -> Iterator[GaugeMetricFamily]:
        controller, now = self._controller(), self._clock.now()
        depth = GaugeMetricFamily("moorings_queue_depth", "Messages that wait.", labels=["queue"])
        for queue, count in controller.depths().items():
            depth.add_metric([queue], count)
        yield depth
        yield GaugeMetricFamily(
            "moorings_sweep_age_seconds",
            "Since a sweep last reached its end, or since the start.",
            now - self._swept_at,
        )
        for code, (name, meaning) in _DOWNTIMES.items():
            starts = (each.down_since or now for each in controller.open_moves if each.alarm_code == code)
            yield GaugeMetricFamily(name, meaning, now - min([now, *starts]))
        yield GaugeMetricFamily(
            "moorings_config_ok", "0 while the configuration file is broken.", self._file.is_ok
        )
        if watch := controller.watch:
            yield GaugeMetricFamily(
                "moorings_node_watch_connected", "0 while the nodes cannot be watched.", watch.connected
            )
