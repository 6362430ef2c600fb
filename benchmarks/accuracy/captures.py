"""Sanitise every real capture, and let tshark judge the reading and the result.

Run: python -m benchmarks.accuracy.captures
"""

import subprocess
import tempfile
from collections import Counter
from decimal import Decimal
from ipaddress import ip_address
from itertools import islice
from pathlib import Path

from benchmarks.harness import real_data
from reedbed import traffic
from reedbed._capture.detection import find_captures
from reedbed._io.inputs import open_input

KEY = bytes(range(32))
MACS = ["eth.src", "eth.dst", "arp.src.hw_mac", "dhcp.hw.mac_addr", "sll.src.eth", "wlan.addr"]
IPS = ["ip.src", "ip.dst", "ipv6.src", "ipv6.dst", "arp.src.proto_ipv4", "dns.a", "dns.aaaa"]
NAMES = [
    "dns.qry.name",
    "dhcp.option.hostname",
    "http.host",
    "tls.handshake.extensions_server_name",
]
CHECKSUMS = [f"{layer}.checksum.status" for layer in ("ip", "tcp", "udp", "icmp", "icmpv6")]
FRAME = ["frame.time_epoch", "frame.len", "frame.protocols", "_ws.malformed"]
PORTS = ["tcp.srcport", "tcp.dstport", "udp.srcport", "udp.dstport"]
SETTINGS = [f"{layer}.check_checksum:TRUE" for layer in ("ip", "tcp", "udp")]
SETTINGS += ["ip.defragment:FALSE", "ipv6.defragment:FALSE", "tcp.desegment_tcp_streams:FALSE"]


def dissect(captures, fields, folder):
    """Each packet's values of each field. Files are joined first, since tshark starts slowly."""
    joined = folder / "joined.pcapng"
    if len(captures) > 1:
        subprocess.run(["mergecap", "-a", "-w", joined, *captures], check=True)
    command = ["tshark", "-n", "-r", joined if len(captures) > 1 else captures[0], "-T", "fields"]
    command += [word for setting in SETTINGS for word in ("-o", setting)]
    command += [word for field in fields for word in ("-e", field)]
    listing = subprocess.run(command, capture_output=True, check=True).stdout
    for line in listing.decode(errors="replace").split("\n")[:-1]:
        cells = (cell.split(",") if cell else [] for cell in line.split("\t"))
        yield dict(zip(fields, cells, strict=True))


def identifiers(packets):
    """The bytes of each unicast address that is not mostly zeros, and of each longer name."""

    def values(fields):
        return {value for packet in packets for field in fields for value in packet[field]}

    macs = [bytes.fromhex(mac.replace(":", "")) for mac in values(MACS)]
    ips = [ip_address(ip) for ip in values(IPS)]
    return {
        "MACs": {mac for mac in macs if not mac[0] & 1 and mac.count(0) < 4},
        "IP addresses": {
            ip.packed
            for ip in ips
            if not (ip.is_multicast or ip.is_reserved or ip.is_loopback)
            and len(ip.packed) - ip.packed.count(0) > 2
        },
        "names": {name.encode() for name in values(NAMES) if len(name) >= 6},
    }


def reads_alike(row, time, packet):
    layers = packet["frame.protocols"][0].split(":")
    network = next((layer for layer in layers if layer in ("ip", "ipv6")), None)
    transport = next((t for t in layers if t in ("tcp", "udp", "icmp", "icmpv6")), None)
    fields = {"size": "frame.len", "src_mac": "eth.src", "dst_mac": "eth.dst"}
    fields |= {"src_ip": f"{network}.src", "dst_ip": f"{network}.dst"}
    fields |= {"src_port": f"{transport}.srcport", "dst_port": f"{transport}.dstport"}
    return time == Decimal(packet["frame.time_epoch"][0]) * 10**9 and all(
        str(row[column]) == next(iter(packet.get(field, [])), "None")
        for column, field in fields.items()
    )


def judge(sources, folder, tally, *, compare_fields):
    (key := folder / "fixed.key").write_bytes(KEY)
    outputs = traffic.sanitize(sources, output=folder, key=key, force=True, jobs=1).files
    originals = dissect(sources, [*FRAME, *MACS, *IPS, *NAMES, *PORTS], folder)
    malformed = []
    for source, output in zip(sources, outputs, strict=True):
        table = traffic.packets(source, jobs=1).table
        packets = list(islice(originals, len(table)) if len(sources) > 1 else originals)
        malformed += [bool(p["_ws.malformed"]) for p in packets]
        tally["captures"] += 1
        tally["packets"] += len(table)
        if compare_fields:
            rows = zip(
                table.iter_rows(named=True), table["time"].dt.epoch("ns"), packets, strict=True
            )
            tally["packets read unlike tshark"] += sum(not reads_alike(*row) for row in rows)
        with open_input(output) as stream:
            published = stream.read()
        for kind, found in identifiers(packets).items():
            tally[f"{kind} sought"] += len(found)
            tally[f"{kind} left"] += sum(identifier in published for identifier in found)
    afterwards = dissect(outputs, ["_ws.malformed", *CHECKSUMS], folder)
    for packet, before in zip(afterwards, malformed, strict=False):  # tshark lists custom blocks.
        tally["newly malformed"] += bool(packet["_ws.malformed"]) and not before
        tally["wrong checksums afterwards"] += any("0" in packet[field] for field in CHECKSUMS)


def main():
    formats, real = Counter(), Counter()
    with tempfile.TemporaryDirectory() as folder:
        for sample in find_captures(real_data() / "capture-formats"):
            judge([sample], Path(folder), formats, compare_fields=False)
        judge(find_captures(real_data() / "captures"), Path(folder), real, compare_fields=True)
    print("| | Real captures | Format samples |\n|---|---|---|")
    for measure, count in real.items():
        print(f"| {measure} | {count:,} | {formats.get(measure, '')} |")


if __name__ == "__main__":
    main()
