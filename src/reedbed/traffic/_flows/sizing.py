"""Make headers and payload add up to each packet's exact size on the wire."""

import numpy as np

from reedbed._capture import records
from reedbed._capture.layers.link import ETHERNET_LENGTH
from reedbed._capture.layers.network import ARP_LENGTH, IPV4_LENGTH, IPV6_LENGTH
from reedbed._capture.layers.transport import TCP_LENGTH, UDP_LENGTH
from reedbed._capture.records import SYN, TCP, Records
from reedbed._core.arrays import Integers
from reedbed.traffic._flows.header_model import Role, blank_templates

SMALLEST_FRAME = 60  # Ethernet pads shorter ones to this.
TIMESTAMPED_LENGTH = 32  # Of a TCP header with these options:
TIMESTAMPED = records.option_layout(
    records.OPTION_NOP, records.OPTION_NOP, records.OPTION_TIMESTAMPS
)
ARP_REQUEST, ARP_REPLY = 1, 2
ETHERTYPE_EXPERIMENTAL = 0x88B5  # IEEE 802's, for local use.


def header_bytes(templates: Records) -> Integers:
    """From the start of the frame to the payload. UDP's and ICMP's headers are equally long."""
    ip = (
        np.where(templates["ip_version"] == 4, IPV4_LENGTH, IPV6_LENGTH)
        + templates["ip_options_length"]
    )
    transport = np.where(templates["transport"] == TCP, _tcp_bytes(templates), UDP_LENGTH)
    ip += transport * (templates["transport"] > 0)
    arp = ARP_LENGTH * (templates["arp_operation"] > 0)
    return ETHERNET_LENGTH + np.where(templates["ip_version"] > 0, ip, arp)


def _tcp_bytes(templates: Records) -> Integers:
    established = np.where(templates["timestamps"], TIMESTAMPED_LENGTH, TCP_LENGTH)
    return np.where(templates["tcp_flags"] & SYN, templates["tcp_length"], established)


def replace_undersized(templates: Records) -> None:
    """A packet too small for its headers sheds its timestamps; failing that, it becomes ARP."""
    templates["timestamps"] &= header_bytes(templates) <= templates["size"]
    undersized = header_bytes(templates) > templates["size"]
    size, sent = templates["size"][undersized], templates["sent"][undersized]
    small = blank_templates(len(size))
    small["size"], small["sent"] = size, sent
    small["src_mac"] = np.where(sent, Role.DEVICE_MAC, Role.ROUTER_MAC)
    small["dst_mac"] = np.where(sent, Role.ROUTER_MAC, Role.DEVICE_MAC)
    small["src_ip"] = np.where(sent, Role.DEVICE_IPV4, Role.ROUTER_IPV4)
    small["dst_ip"] = np.where(sent, Role.ROUTER_IPV4, Role.DEVICE_IPV4)
    fits = size >= ETHERNET_LENGTH + ARP_LENGTH
    small["arp_operation"] = np.where(sent, ARP_REQUEST, ARP_REPLY) * fits
    small["ethertype"] = ETHERTYPE_EXPERIMENTAL
    templates[undersized] = small


def set_lengths(templates: Records, rows: Records) -> None:
    """Bytes freed by a dropped option or tag become payload; any others are Ethernet's padding."""
    established = (templates["transport"] == TCP) & (templates["tcp_flags"] & SYN == 0)
    rows["tcp_length"] = _tcp_bytes(templates)
    rows["tcp_options"][established] = TIMESTAMPED * templates["timestamps"][established]

    headers = header_bytes(templates)
    room = templates["size"] - headers
    shed_options = templates["tcp_length"] > rows["tcp_length"]
    fills_frame = established & (templates["size"] > SMALLEST_FRAME) & ~templates["probe"]
    fills_frame &= (templates["payload_length"] > 0) | shed_options
    rows["payload_length"] = np.where(fills_frame, room, templates["payload_length"].clip(0, room))
    rows["ip_length"] = headers - ETHERNET_LENGTH + rows["payload_length"]
    rows["udp_length"] = np.where(
        templates["more_fragments"], templates["datagram_length"], records.FROM_SIZE
    )
    rows["llc_length"] = np.where(templates["llc"], templates["size"] - ETHERNET_LENGTH, 0)
