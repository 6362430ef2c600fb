"""A gateway's status for Prometheus."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit

from prometheus_client import CollectorRegistry, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from reedbed._core.errors import InputError
from reedbed.gateway._status import Watched

LOOPBACK = "127.0.0.1"


class _StatusCollector(Collector):
    status: Watched | None = None

    def update(self, status: Watched) -> None:
        self.status = status

    def collect(self) -> Iterator[Metric]:
        if (status := self.status) is None:
            return
        counts, is_healthy = status.counts, status.online and not status.trouble
        readings = CounterMetricFamily("reedbed_readings", "Readings judged.", labels=["verdict"])
        readings.add_metric(["credible"], counts.credible)
        readings.add_metric(["incredible"], counts.incredible)
        yield readings
        for name, meaning, total in (
            ("messages", "Messages received.", counts.messages),
            ("unreadable_messages", "Messages sent to the rejects topic.", counts.unreadable),
            ("dropped_messages", "QoS 0 messages past the backlog's limit.", counts.dropped),
            ("broker_dropped_messages", "By its own count.", counts.dropped_by_broker),
            ("redelivered_readings", "Readings recognised as already judged.", counts.redelivered),
            ("reconnections", "Connections after the first.", status.reconnections),
        ):
            yield CounterMetricFamily(f"reedbed_{name}", meaning, total)
        for name, meaning, level in (
            ("healthy", "1 if connected and saving its state.", is_healthy),
            ("series", "Series known.", status.series),
            ("backlog", "Messages not yet read, and readings not yet saved.", status.backlog),
            ("silent_devices", "Devices that have stopped reporting.", len(status.silent)),
        ):
            yield GaugeMetricFamily(f"reedbed_{name}", meaning, level)
        for name, meaning, field in (
            ("health", "The credible share of a device's readings.", "health"),
            ("problem", "1 while an episode is going on in a device.", "has_problem"),
        ):
            family = GaugeMetricFamily(f"reedbed_device_{name}", meaning, labels=["area", "device"])
            for one in status.devices:
                family.add_metric([one.area or "", one.device], getattr(one, field))
            yield family


@contextmanager
def served_metrics(address: str) -> Iterator[Callable[[Watched], None]]:
    """Serve at `[HOST:]PORT` the last status given to the function that this yields."""
    collector, registry = _StatusCollector(), CollectorRegistry()
    registry.register(collector)
    try:
        parts = urlsplit(f"//{address}" if ":" in address else f"//:{address}")
        server, _ = start_http_server(parts.port or -1, parts.hostname or LOOPBACK, registry)
    except (OSError, OverflowError, ValueError) as error:
        cause = f'metrics cannot be served at "{address}" ({error})'
        raise InputError(cause, "Give `metrics` a free PORT or HOST:PORT") from None
    try:
        yield collector.update
    finally:
        server.shutdown()
        server.server_close()
