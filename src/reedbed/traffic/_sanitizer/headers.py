"""What sanitising does to header records. All else goes because the builder never writes it."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from reedbed._capture.addresses import MAC_BYTES, is_identifier
from reedbed._capture.records import ACK, NANOSECONDS, NO_TIME, RST, TCP, UDP, Packets, Records
from reedbed._core.arrays import Integers
from reedbed._core.kernels import kernel
from reedbed.traffic._sanitizer.ciphers import BLOCK_BYTES, Aes, CryptoPan
from reedbed.traffic._sanitizer.keys import Key
from reedbed.traffic._sanitizer.pseudonyms import Pseudonyms

REMEMBERED_ADDRESSES = 1 << 16
PORTS = 1 << 16
SEQUENCE, IP_ID = 0, 1  # Each host's two shifts.
SHIFT_BYTES = 8
# July 2000. A clock that was never set counts from the start of 1970, 1980 or 2000.
UNSET_CLOCK_BEFORE = 962_409_600 * NANOSECONDS


class Sanitizer:
    """Gives the same pseudonyms for the same key and options, in any order and on any thread.

    With `split_clock`, times from an unset clock move by a shift of their own.
    """

    def __init__(
        self,
        key: Key,
        keep_time: bool = False,
        keep_prefixes: bool = False,
        mask_ports: bool = False,
        split_clock: bool = False,
    ) -> None:
        self._settings = (key, keep_time, keep_prefixes, mask_ports, split_clock)
        self._key = key
        self._clock_shift = self._unset_shift = 0 if keep_time else key.clock_shift
        if split_clock and not keep_time:
            self._unset_shift = key.unset_clock_shift
        self._in_class = Pseudonyms(key)
        self._with_prefix = CryptoPan(key.secret) if keep_prefixes else None
        self._ports = _shuffled_ports(key) if mask_ports else np.arange(PORTS, dtype=np.uint16)
        self._replacement = lru_cache(REMEMBERED_ADDRESSES)(self._new_replacement)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._settings

    def pseudonym(self, address: bytes) -> bytes:
        return self._replacement(address)[0]

    def count_shifted_apart(self, times: Integers) -> int:
        """How many of these do not move by the usual shift."""
        if self._unset_shift == self._clock_shift:
            return 0
        return int(np.count_nonzero((times != NO_TIME) & (times < UNSET_CLOCK_BEFORE)))

    def apply(self, packets: Packets) -> Packets:
        """Overwrite the rows of `packets`, and give them back with the new addresses."""
        pseudonyms, shifts = zip(*map(self._replacement, packets.addresses), strict=True)
        shift_table = np.frombuffer(b"".join(shifts), "<u4").reshape(len(shifts), -1)
        _sanitize_records(
            packets.rows, self._clock_shift, self._unset_shift, shift_table, self._ports
        )
        return Packets(packets.rows, pseudonyms)

    def _new_replacement(self, address: bytes) -> tuple[bytes, bytes]:
        shifts = self._key.derive(b"shifts" + address)[:SHIFT_BYTES]
        if self._with_prefix and len(address) != MAC_BYTES and is_identifier(address):
            return self._with_prefix(address), shifts
        return address and self._in_class(address), shifts


def _shuffled_ports(key: Key) -> NDArray[np.uint16]:
    counters = np.arange(PORTS, dtype="<u2").repeat(BLOCK_BYTES // 2)
    drawn = Aes(key.derive(b"ports")).encrypt(counters.tobytes())
    return np.argsort(np.frombuffer(drawn, "<u8")[::2], kind="stable").astype(np.uint16)


@kernel
def _sanitize_records(
    rows: Records,
    clock_shift: int,
    unset_shift: int,
    shifts: NDArray[np.uint32],
    ports: NDArray[np.uint16],
) -> None:
    """Counters move by a secret amount for each host, so they match no other recording.

    A zero that stands for "none" stays: shifted, it would show the amount.
    """
    for row in rows:
        if row.time != NO_TIME:
            row.time += unset_shift if row.time < UNSET_CLOCK_BEFORE else clock_shift
        if row.ip_id:
            row.ip_id += int(shifts[row.src_ip, IP_ID])
        row.flow_label = 0  # Often a hash of the real addresses.
        if row.transport in (TCP, UDP):
            row.src_port, row.dst_port = ports[row.src_port], ports[row.dst_port]
        if row.transport == TCP:
            peer_shift = int(shifts[row.dst_ip, SEQUENCE])
            if row.seq or not row.tcp_flags & RST:
                row.seq += int(shifts[row.src_ip, SEQUENCE])
            row.ack = row.ack + peer_shift if row.tcp_flags & ACK else 0
            row.ts_value = row.ts_echo = 0
            for edge in range(2 * row.sack_blocks):
                row.sack_edges[edge] = (int(row.sack_edges[edge]) + peer_shift) & 0xFFFFFFFF
