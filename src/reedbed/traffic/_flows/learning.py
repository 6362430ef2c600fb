"""Learn a `HeaderModel` from a donor's decoded packets."""

from typing import Any

import numpy as np

from reedbed._capture.records import NANOSECONDS, OPTION_TIMESTAMPS, TCP, UDP, Packets, Records
from reedbed._core.arrays import Integers, Mask
from reedbed.traffic._flows.address_roles import assign_roles
from reedbed.traffic._flows.donor_flows import follow_flows
from reedbed.traffic._flows.groups import NOTHING, group_by, previous_in, total_in
from reedbed.traffic._flows.header_model import (
    COPIED_FIELDS,
    ID_RANDOM,
    ID_RESTART,
    ID_ZERO,
    STACK,
    USUAL_STACK,
    HeaderModel,
    blank_templates,
)
from reedbed.traffic._flows.sizing import TIMESTAMPED_LENGTH

LARGEST_ID_STEP = 4096  # Beyond it, an IP ID is taken to be random.
LARGEST_RESTARTED_ID = 16
LARGEST_PORT_STEP = 64
PORT_BAND = 4096  # Client ports are remembered only as a range, rounded outwards to this.
FEWEST_TICKS = 10  # In a flow, for its clock's rate to show.
CLOCK_RATES = np.array([1, 2, 10, 100, 128, 200, 250, 300, 1000, 1024, 1_000_000])  # In Hz.


def learn_headers(packets: Packets, sent: Mask) -> HeaderModel:
    """Describe each of a device's packets, given in time order, without identifying anyone.

    No address, client port, sequence number, IP ID or timestamp is kept.
    """
    templates = blank_templates(len(packets))
    for name in COPIED_FIELDS:
        templates[name] = packets[name]
    templates["sent"] = sent
    templates["llc"] = packets["llc_length"] > 0
    templates["labelled"] = packets["flow_label"] > 0
    templates["timestamps"] = _has_timestamps(packets)
    split = packets["more_fragments"] & (packets["transport"] == UDP)
    templates["datagram_length"][split] = packets["udp_length"][split]
    roles = assign_roles(packets, sent, templates)

    flow = np.full(len(packets), NOTHING)
    flowing = np.flatnonzero(np.isin(packets["transport"], (TCP, UDP)))
    described = templates[flowing]
    flow[flowing] = follow_flows(packets.rows[flowing], described)
    described["previous"] = np.append(flowing, NOTHING)[described["previous"]]
    templates[flowing] = described

    _learn_ip_ids(packets.rows, flow, templates)
    stacks = [
        _learn_stack(packets.rows[side], templates[side], flow[side]) for side in (~sent, sent)
    ]
    return HeaderModel(templates, roles, np.array(stacks, STACK))


def _has_timestamps(packets: Packets) -> Mask:
    """Where the snap length cut the options off, a header of that length suggests them."""
    layout = packets["tcp_options"]
    found = (layout == 0) & (packets["tcp_length"] == TIMESTAMPED_LENGTH)
    for shift in range(0, 60, 4):
        found |= layout >> shift & 15 == OPTION_TIMESTAMPS
    return np.asarray(found)


def _learn_ip_ids(rows: Records, flow: Integers, templates: Records) -> None:
    """Each host counts either through all its packets or in each flow, whichever fits better."""
    templates["id_step"] = ID_ZERO
    counted = np.flatnonzero(rows["ip_id"])
    ids, host = rows["ip_id"][counted].astype(np.int64), rows["src_ip"][counted].astype(np.int64)

    def steps(counter: Integers) -> Integers:
        previous = previous_in(counter)
        step = (ids - ids[previous]) & 0xFFFF
        return np.where(previous == NOTHING, LARGEST_ID_STEP, step.clip(max=LARGEST_ID_STEP))

    in_host, in_flow = steps(host), steps(group_by(host, flow[counted]))
    per_flow = total_in(np.sign(in_host - in_flow), host) > 0
    per_flow &= flow[counted] != NOTHING
    step = np.where(per_flow, in_flow, in_host)
    jump = np.where(ids <= LARGEST_RESTARTED_ID, ID_RESTART, ID_RANDOM)
    templates["id_step"][counted] = np.where(step < LARGEST_ID_STEP, step, jump)
    templates["id_per_flow"][counted] = per_flow


def _learn_stack(rows: Records, templates: Records, flow: Integers) -> tuple[Any, ...]:
    """From the packets that go one way."""
    clock_hz, *ports = USUAL_STACK
    chosen = (
        templates["from_client"]
        & (templates["previous"] == NOTHING)
        & (templates["client_port"] == 0)
    )
    if (chosen_by_tcp := chosen & (rows["transport"] == TCP)).any():
        chosen = chosen_by_tcp
    if len(used := rows["src_port"][chosen].astype(np.int64)):
        ascending = np.isin(np.diff(used), range(1, LARGEST_PORT_STEP))
        lowest, highest = used.min() & -PORT_BAND, used.max() | PORT_BAND - 1
        ports = [lowest, highest, 2 * int(ascending.sum()) > len(ascending)]
    stamped = rows["ts_value"] > 0
    return _clock_rate(rows[stamped], flow[stamped]) or clock_hz, *ports


def _clock_rate(rows: Records, flow: Integers) -> float | None:
    """The nearest usual rate, since a clock's exact skew identifies the unit."""
    first = np.unique(flow, return_index=True)[1]
    last = len(flow) - 1 - np.unique(flow[::-1], return_index=True)[1]
    seconds = (rows["time"][last] - rows["time"][first]) / NANOSECONDS
    ticks = rows["ts_value"][last] - rows["ts_value"][first]
    usable = (seconds > 0) & (ticks >= FEWEST_TICKS)
    if not usable.any():
        return None
    rate = np.median(ticks[usable] / seconds[usable])
    return float(CLOCK_RATES[np.abs(np.log(CLOCK_RATES / rate)).argmin()])
