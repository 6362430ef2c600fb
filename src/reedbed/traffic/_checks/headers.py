"""Tests on the header fields of two devices."""

from collections import Counter

import numpy as np
import polars as pl

from reedbed._capture.records import Packets
from reedbed._core.wording import counted, listed
from reedbed.profiler._features.device_packets import service_ports
from reedbed.traffic._checks.contents import NO_HEADERS
from reedbed.traffic._checks.findings import Check, measured, untested
from reedbed.traffic._traces.recording import Recording

NAMES = ("header fingerprint", "service ports")
STACK_FIELDS = ("ip_version", "protocol", "ttl", "tos", "dont_fragment", "tcp_options", "window")
FINGERPRINT_LIMIT = 0.9
EVERYDAY_PORTS = {0, 53, 67, 68, 80, 123, 443, 546, 547, 1900, 5353}
FEWEST_PACKETS_A_PORT = 3
SERVERS = {
    22: "an SSH server",
    23: "a Telnet server",
    502: "a Modbus server",
    554: "an RTSP camera",
    1883: "an MQTT broker",
    5683: "a CoAP server",
    5684: "a CoAP server",
    8883: "an MQTT broker",
}


def check_headers(original: Recording, published: Recording) -> list[Check]:
    if original.packets is None or published.packets is None:
        return [untested(name, NO_HEADERS) for name in NAMES]
    return [
        _check_fingerprint(
            original.packets.take(original.trace.sent), published.packets.take(published.trace.sent)
        ),
        _check_ports(original.packets, published.packets),
    ]


def _fingerprints(sent: Packets) -> Counter[tuple[int, ...]]:
    columns = np.column_stack([*(sent[field] for field in STACK_FIELDS), service_ports(sent.rows)])
    counts = (
        pl.DataFrame(columns[sent["ip_version"] > 0].astype(np.int64), orient="row")
        .group_by(pl.all())
        .len()
    )
    return Counter({tuple(fields): count for *fields, count in counts.iter_rows()})


def _check_fingerprint(original: Packets, published: Packets) -> Check:
    """The overlap between the two mixes of TTL, window, options and service in sent packets.

    Unrelated devices share network stacks, and services too, but seldom both in one proportion.
    """
    ours, theirs = _fingerprints(original), _fingerprints(published)
    if not ours or not theirs:
        return untested(NAMES[0], "One of the two devices sends no IP packet.")
    totals = ours.total(), theirs.total()
    overlap = sum(
        min(ours[fingerprint] / totals[0], theirs[fingerprint] / totals[1]) for fingerprint in ours
    )
    finding = f"{overlap:.0%} of sent packets have the original's TTL, window, options and service."
    return measured(NAMES[0], finding, value=overlap, floor=0, limit=FINGERPRINT_LIMIT)


def _unusual_ports(packets: Packets) -> set[int]:
    used = np.flatnonzero(np.bincount(service_ports(packets.rows)) >= FEWEST_PACKETS_A_PORT)
    return set(used.tolist()) - EVERYDAY_PORTS


def _check_ports(original: Packets, published: Packets) -> Check:
    """A caution only: the persona may well use the same service."""
    unusual = _unusual_ports(original)
    shown = sorted(
        unusual & _unusual_ports(published), key=lambda port: (port not in SERVERS, port)
    )
    ports = [f"{port} ({SERVERS[port]})" if port in SERVERS else port for port in shown]
    finding = f"{len(shown)} of the original's {counted(len(unusual), 'unusual port')} can be seen"
    finding += f": {listed(ports, 4)}." if shown else "."
    finding = finding if unusual else "The original uses everyday ports only."
    whole = max(len(unusual), 1)
    return measured(
        NAMES[1], finding, value=len(shown) / whole, floor=0, limit=1 / whole, beyond="caution"
    )
