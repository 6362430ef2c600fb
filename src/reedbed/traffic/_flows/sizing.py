"""Make headers and payload add up to each packet's exact size on the wire."""

import numpy as np

from reedbed._capture import records
from reedbed._capture.layers.link import ETHERNET_LENGTH
from reedbed._capture.layers.network import ARP_LENGTH, IPV4_LENGTH, IPV6_LENGTH
from reedbed._capture.layers.transport import TCP_LENGTH, UDP_LENGTH
from reedbed._capture.records import SYN, TCP, Rows
from reedbed._core.arrays import Integers
from reedbed.traffic._flows.header_model import Role, blank_habits

SMALLEST_FRAME = 60  # Ethernet pads shorter ones to this.
TIMESTAMPED_LENGTH = 32  # Of a TCP header with these options:
TIMESTAMPED = records.option_layout(
    records.OPTION_NOP, records.OPTION_NOP, records.OPTION_TIMESTAMPS
)
ARP_REQUEST, ARP_REPLY = 1, 2
ETHERTYPE_EXPERIMENTAL = 0x88B5  # IEEE 802's, for local use.


def header_bytes(plan: Rows) -> Integers:
    """From the start of the frame to the payload. UDP's and ICMP's headers are equally long."""
    ip = np.where(plan["ip_version"] == 4, IPV4_LENGTH, IPV6_LENGTH) + plan["ip_options_length"]
    transport = np.where(plan["transport"] == TCP, _tcp_bytes(plan), UDP_LENGTH)
    ip += transport * (plan["transport"] > 0)
    arp = ARP_LENGTH * (plan["arp_operation"] > 0)
    return ETHERNET_LENGTH + np.where(plan["ip_version"] > 0, ip, arp)


def _tcp_bytes(plan: Rows) -> Integers:
    established = np.where(plan["timestamps"], TIMESTAMPED_LENGTH, TCP_LENGTH)
    return np.where(plan["tcp_flags"] & SYN, plan["tcp_length"], established)


def replace_cramped(plan: Rows) -> None:
    """A packet too small for its headers sheds its timestamps; failing that, it becomes ARP."""
    plan["timestamps"] &= header_bytes(plan) <= plan["size"]
    cramped = header_bytes(plan) > plan["size"]
    size, sent = plan["size"][cramped], plan["sent"][cramped]
    small = blank_habits(len(size))
    small["size"], small["sent"] = size, sent
    small["src_mac"] = np.where(sent, Role.DEVICE_MAC, Role.ROUTER_MAC)
    small["dst_mac"] = np.where(sent, Role.ROUTER_MAC, Role.DEVICE_MAC)
    small["src_ip"] = np.where(sent, Role.DEVICE_IPV4, Role.ROUTER_IPV4)
    small["dst_ip"] = np.where(sent, Role.ROUTER_IPV4, Role.DEVICE_IPV4)
    fits = size >= ETHERNET_LENGTH + ARP_LENGTH
    small["arp_operation"] = np.where(sent, ARP_REQUEST, ARP_REPLY) * fits
    small["ethertype"] = ETHERTYPE_EXPERIMENTAL
    plan[cramped] = small


def set_lengths(plan: Rows, rows: Rows) -> None:
    """Bytes freed by a dropped option or tag become payload; any others are Ethernet's padding."""
    established = (plan["transport"] == TCP) & (plan["tcp_flags"] & SYN == 0)
    rows["tcp_length"] = _tcp_bytes(plan)
    rows["tcp_options"][established] = TIMESTAMPED * plan["timestamps"][established]

    headers = header_bytes(plan)
    room = plan["size"] - headers
    shed_options = plan["tcp_length"] > rows["tcp_length"]
    stretchy = established & (plan["size"] > SMALLEST_FRAME) & ~plan["probe"]
    stretchy &= (plan["payload_length"] > 0) | shed_options
    rows["payload_length"] = np.where(stretchy, room, plan["payload_length"].clip(0, room))
    rows["ip_length"] = headers - ETHERNET_LENGTH + rows["payload_length"]
    rows["udp_length"] = np.where(
        plan["more_fragments"], plan["datagram_length"], records.FROM_SIZE
    )
    rows["llc_length"] = np.where(plan["llc"], plan["size"] - ETHERNET_LENGTH, 0)
