"""A scripted plug, with the ARP, ICMP, IPv6, EAPOL and TCP options that the simulator lacks."""

import numpy as np

from reedbed._capture import records
from reedbed._capture.addresses import parse_address
from reedbed._capture.builder import build
from reedbed._capture.decoder import decode
from reedbed._capture.records import (
    ACK,
    FIN,
    ICMP,
    ICMPV6,
    PSH,
    SYN,
    TCP,
    UDP,
    Packets,
    blank_rows,
    option_layout,
)
from reedbed.traffic._traces.trace import Trace

PLUG, ROUTER, PHONE = "a4:cf:12:9b:77:31", "00:1c:7f:c3:5a:e2", "3c:22:fb:8d:41:9c"
PLUG_IP, ROUTER_IP, PHONE_IP = "192.168.77.31", "192.168.77.1", "192.168.77.140"
PLUG_V6, SOLICITED = "fe80::a6cf:12ff:fe9b:7731", "ff02::1:ff9b:7731"
BROKER, SERVERS = "52.89.251.177", ["34.201.87.119", "34.201.93.202", "18.233.149.61"]
EVERYONE = "ff:ff:ff:ff:ff:ff"
START, UPTIME, CLOCK_HZ = 1_700_000_000, 0x5A17_C3E9, 100
SYN_OPTIONS = option_layout(records.OPTION_MSS, records.OPTION_NOP, records.OPTION_WINDOW_SCALE)
STAMPS = option_layout(records.OPTION_NOP, records.OPTION_NOP, records.OPTION_TIMESTAMPS)


class Plug:
    def __init__(self):
        self.packets, self.now, self.port = [], float(START), 41_234
        self.addresses = {"": 0}
        self.ip_id = 20_000

    def frame(self, sent, size, far=(ROUTER, ""), near=(PLUG, PLUG_IP), ports=(0, 0), **fields):
        self.now += 0.02
        self.ip_id += sent
        ends = (near, far) if sent else (far, near)
        for end, (mac, ip), port in zip(("src", "dst"), ends, ports[:: 2 * sent - 1], strict=True):
            fields[f"{end}_mac"] = self.addresses.setdefault(mac, len(self.addresses))
            fields[f"{end}_ip"] = self.addresses.setdefault(ip, len(self.addresses))
            fields[f"{end}_port"] = port
        usual = {"ip_version": 4, "ttl": 255 if sent else 47, "ip_id": self.ip_id * sent}
        self.packets.append({**usual, "time": round(self.now * 1e9), "size": size, **fields})

    def connect(self, server, service, *, stamped=False):
        """Shake hands, and return a function that sends a segment on the connection."""
        self.port += 1
        ports, numbers = (self.port, service), [0x7E57_0000 + self.port, 0x3C1D_0000 + self.port]

        def segment(sent, payload=0, flags=ACK, behind=0):
            length, options = (28, SYN_OPTIONS) if flags & SYN else (20, 0)
            if stamped and not flags & SYN:
                length, options = 32, STAMPS
            self.frame(
                sent,
                max(34 + length + payload, 60),
                (ROUTER, server),
                ports=ports,
                transport=TCP,
                ip_length=20 + length + payload,
                tcp_flags=flags | PSH * bool(payload),
                tcp_length=length,
                tcp_options=options,
                mss=1436,
                window=5744 if sent else 26883,
                seq=numbers[sent] - behind,
                ack=numbers[not sent] * bool(flags & ACK),
                ts_value=(UPTIME + int((self.now - START) * CLOCK_HZ)) * (options == STAMPS),
            )
            numbers[sent] += payload + bool(flags & (SYN | FIN))

        segment(True, flags=SYN), segment(False, flags=SYN | ACK), segment(True)
        return segment

    def upload(self, server, pieces):
        self.port += 1
        for sent, size in ((True, 80), (False, 96)):
            self.frame(sent, size, (ROUTER, ROUTER_IP), ports=(self.port, 53), transport=UDP)
        segment = self.connect(server, 443, stamped=True)
        for _ in range(pieces):
            segment(True, 1200), segment(True, 300), segment(False)
        segment(False, 150), segment(True, flags=FIN | ACK), segment(False, flags=FIN | ACK)
        segment(True)

    def chatter(self):
        self.frame(True, 60, (EVERYONE, ROUTER_IP), ip_version=0, arp_operation=1)
        self.frame(False, 60, (ROUTER, ROUTER_IP), ip_version=0, arp_operation=2)
        ssdp = ("01:00:5e:7f:ff:fa", "239.255.255.250")
        self.frame(True, 310, ssdp, ports=(1900, 1900), transport=UDP)
        for sent, kind in ((False, 8), (True, 0)):
            self.frame(sent, 98, (PHONE, PHONE_IP), transport=ICMP, icmp_type=kind)
        neighbours = {"ip_version": 6, "transport": ICMPV6, "icmp_type": 135}
        self.frame(True, 86, ("33:33:ff:9b:77:31", SOLICITED), (PLUG, PLUG_V6), **neighbours)
        self.frame(True, 113, near=(PLUG, ""), ip_version=0, ethertype=records.ETHERTYPE_EAPOL)


def record(rounds=12) -> tuple[Packets, Trace]:
    plug = Plug()
    mqtt = plug.connect(BROKER, 8883)
    for number in range(rounds):
        plug.now += 30
        mqtt(True, 31), mqtt(False, 31), mqtt(True)
        plug.now += 30
        mqtt(True, behind=1), mqtt(False)
        plug.now += 30
        plug.upload(SERVERS[number % 3], pieces=1 + number % 4)
        plug.now += 30
        plug.chatter()
    rows = blank_rows(len(plug.packets))
    for row, fields in zip(rows, plug.packets, strict=True):
        for name, value in fields.items():
            row[name] = value
    addresses = [parse_address(text) if text else b"" for text in plug.addresses]
    packets = decode(build(Packets(rows, addresses), as_pcapng=False, nanoseconds=True))
    sent = packets.holds("src_mac", parse_address(PLUG))
    return packets, Trace(rows["time"] / 1e9, rows["size"].copy(), sent, START, plug.now)


def replay(donor: Trace, rows, pause=5.0) -> Trace:
    """The donor's rows in a new order, with a pause wherever it made one."""
    gaps = np.minimum(np.diff(donor.time, prepend=0), pause)[rows]
    time = 1_800_000_000 + gaps.cumsum()
    return Trace(time, donor.size[rows], donor.sent[rows], time[0], time[-1])


def exchanges(donor: Trace):
    return np.split(np.arange(len(donor)), np.flatnonzero(np.diff(donor.time) > 1) + 1)
