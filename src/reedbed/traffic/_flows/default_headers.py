"""Templates for packets that imitate no donor packet in particular.

They travel in the donor's busiest TCP connection or, if it shows none, in a plain one.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from reedbed._capture import records
from reedbed._capture.records import ACK, PSH, SYN, TCP, Records, option_layout
from reedbed._core.arrays import Mask
from reedbed.traffic._flows.groups import NOTHING, commonest, total_in
from reedbed.traffic._flows.header_model import PAUSE, HeaderModel, Role, blank_templates
from reedbed.traffic._flows.sizing import SMALLEST_FRAME, header_bytes
from reedbed.traffic._traces.trace import Trace

HTTPS_PORT = 443
TIMESTAMPED_ACK = 66  # Bytes on the wire.
USUAL_MSS, USUAL_WINDOW_SCALE = 1460, 7

_MSS, _NOP, _SCALE = records.OPTION_MSS, records.OPTION_NOP, records.OPTION_WINDOW_SCALE
_SACK, _TIMESTAMPS = records.OPTION_SACK_PERMITTED, records.OPTION_TIMESTAMPS
# The usual SYNs over IPv4, by size on the wire: their TCP header's length and its options.
HANDSHAKES = {
    58: (24, option_layout(_MSS)),
    60: (24, option_layout(_MSS)),
    62: (28, option_layout(_MSS, _NOP, _NOP, _SACK)),
    66: (32, option_layout(_MSS, _NOP, _SCALE, _NOP, _NOP, _SACK)),
    74: (40, option_layout(_MSS, _SACK, _TIMESTAMPS, _NOP, _SCALE)),
}


def default_templates(trace: Trace, model: HeaderModel) -> Records:
    """A template for each packet of `trace`, going by its size and direction."""
    examples = _busiest_connection(model.templates)
    if not len(examples):
        examples = _plain_connection(trace)
    templates = blank_templates(len(trace))
    for sent in (False, True):
        way = trace.sent == sent
        templates[way] = np.resize(examples[examples["sent"] == sent], way.sum())
    templates["size"] = trace.size
    _fill_segments(templates)
    _mark_handshakes(templates, trace)
    _copy_other_protocols(templates, trace, model.templates)
    templates["previous"], templates["opens"] = NOTHING, templates["tcp_flags"] == SYN
    templates["after_pause"] = templates["predates"] = False
    return templates


def _busiest_connection(donor: Records) -> Records:
    """The ordinary segments of the busiest TCP channel that goes both ways.

    Only TCP will do: analysers know what lengths each UDP service allows.
    """
    ordinary = (donor["transport"] == TCP) & (donor["tcp_flags"] & SYN == 0) & ~donor["closing"]
    segments = donor[ordinary & ~donor["more_fragments"] & (donor["channel"] != NOTHING)]
    channel, sent = segments["channel"], segments["sent"]
    two_way = (total_in(sent, channel) > 0) & (total_in(~sent, channel) > 0)
    return np.compress(channel == commonest(channel[two_way], NOTHING), segments)


def _plain_connection(trace: Trace) -> Records:
    """One packet each way between the device and a server some hops off."""
    pair = blank_templates(2)
    pair["sent"] = pair["from_client"] = True, False
    pair["src_mac"] = Role.DEVICE_MAC, Role.ROUTER_MAC
    pair["src_ip"] = Role.DEVICE_IPV4, Role.DEFAULT_SERVER
    pair["dst_mac"], pair["dst_ip"] = pair["src_mac"][::-1], pair["src_ip"][::-1]
    pair["ip_version"], pair["transport"], pair["service_port"] = 4, TCP, HTTPS_PORT
    pair["ttl"], pair["window"] = (64, 52), (29200, 65535)
    pair["dont_fragment"], pair["id_step"], pair["id_per_flow"] = True, 1, True
    pair["channel"] = pair["service"] = pair["family"] = 0
    pair["timestamps"] = commonest(trace.size[trace.size <= TIMESTAMPED_ACK], 0) == TIMESTAMPED_ACK
    return pair


def _fill_segments(templates: Records) -> None:
    """The smallest frames are bare acknowledgements, and the rest are full of data."""
    payload = templates["size"] - header_bytes(templates)
    bare = (templates["size"] <= SMALLEST_FRAME) | (payload <= 0)
    templates["payload_length"] = np.where(bare, 0, payload)
    templates["tcp_flags"] = np.where(bare, ACK, PSH | ACK)
    templates["probe"], templates["window_update"], templates["unacknowledged"] = False, False, 0


def _mark_handshakes(templates: Records, trace: Trace) -> None:
    """Two packets of a SYN's size, an acknowledgement and a request open a new connection."""
    steps = 4
    if len(templates) < steps:
        return

    def steps_of(column: Mask) -> Mask:
        return sliding_window_view(column, steps).T

    could_be_syn = steps_of(np.isin(trace.size, list(HANDSHAKES)) & (templates["ip_version"] == 4))
    from_client, has_data = (
        steps_of(templates["from_client"]),
        steps_of(templates["payload_length"] > 0),
    )
    syns = np.flatnonzero(
        could_be_syn[:2].all(axis=0)
        & (from_client.T == [True, False, True, True]).all(axis=1)
        & ~has_data[2]
        & has_data[3]
        & (trace.time[steps - 1 :] - trace.time[: 1 - steps] < PAUSE)
    )
    templates["tcp_flags"][syns], templates["tcp_flags"][syns + 1] = SYN, SYN | ACK
    for size, (length, options) in HANDSHAKES.items():
        syn = (templates["tcp_flags"] & SYN > 0) & (trace.size == size)
        templates["tcp_length"][syn], templates["tcp_options"][syn] = length, options
        templates["payload_length"][syn] = 0
    templates["mss"], templates["window_scale"] = USUAL_MSS, USUAL_WINDOW_SCALE


def _copy_other_protocols(templates: Records, trace: Trace, donor: Records) -> None:
    """A size that the donor mostly uses outside TCP, as for DHCP or EAPOL, keeps its protocol."""
    tokens = np.where(donor["sent"], donor["size"], -donor["size"])
    _, kind = np.unique(tokens, return_inverse=True)
    whole = ~donor["more_fragments"] & (donor["fragment_offset"] == 0)
    other = (donor["transport"] != TCP) & whole
    examples = np.flatnonzero(other & (total_in(other, kind) > total_in(~other, kind)))
    tokens_outside_tcp, first = np.unique(tokens[examples], return_index=True)
    matching = np.isin(trace.tokens, tokens_outside_tcp) & (templates["tcp_flags"] & SYN == 0)
    templates[matching] = donor[
        examples[first][np.searchsorted(tokens_outside_tcp, trace.tokens[matching])]
    ]
