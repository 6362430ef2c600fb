"""Damage captures at random and sanitise them. Run with NUMBA_BOUNDSCHECK=1."""

import random
import sys
import tracemalloc
from pathlib import Path

from reedbed import InputError, traffic
from reedbed.traffic._leaks.search import collect_identifiers
from tests.capture import handmade
from tests.capture.files import KEY_FILE, read_packets
from tests.capture.test_wrapped import WRAPPED

EXTREMES = (
    b"\0\0\0\0",
    b"\xff\xff\xff\xff",
    b"\xff\xff\xff\x7f",
    b"\x7f\xff\xff\xff",
    b"\0\0\0\x80",
)
MOST_MEMORY = 64 << 20


def damaged(data, rng):
    data = bytearray(data)
    for _ in range(rng.randint(1, 4)):
        at = rng.randrange(len(data))
        patch = rng.choice([rng.randbytes(1), rng.randbytes(1), rng.choice(EXTREMES)])
        data[at : at + len(patch)] = patch
    return bytes(data[: rng.randrange(len(data) + 1)] if rng.random() < 0.3 else data)


def captures(rng, rounds):
    """Damaged containers, and then intact containers of damaged frames."""
    datagram = handmade.ipv4(handmade.tcp(b"data"), 6)
    frames_by_link = {
        1: [*handmade.home(), *WRAPPED[1]],
        0: [b"\2\0\0\0" + datagram],
        101: [datagram, handmade.ipv6(handmade.udp())],
        105: [handmade.wifi(datagram)[18:]],
        113: [b"\0\4\0\1\0\6" + handmade.mac(handmade.CAMERA) + b"\0\0\x08\0" + datagram],
        127: [handmade.wifi(datagram), handmade.wifi(datagram, control=0x8388), *WRAPPED[127]],
        276: [b"\x08\0\0\0\0\0\0\2\0\1\4\6" + handmade.mac(handmade.CAMERA) + b"\0\0" + datagram],
    }
    frames = handmade.home()[3:6]
    clock = handmade.option(9, b"\x09") + handmade.option(14, bytes(8))
    blocks = [handmade.section(), handmade.interface(1, clock), *map(handmade.packet, frames)]
    simple = handmade.block(3, len(frames[0]).to_bytes(4, "little") + frames[0])
    for _ in range(rounds):
        yield damaged(rng.choice([handmade.pcap(frames), b"".join([*blocks, simple])]), rng)
    for link, intact in frames_by_link.items():
        yield handmade.pcap([damaged(rng.choice(intact), rng) for _ in range(10 * rounds)], link)


def main(folder, seed, rounds):
    source, output = folder / "damaged", folder / "clean.pcapng"
    accepted = refused = 0
    for data in captures(random.Random(seed), rounds):
        source.write_bytes(data)
        try:
            traffic.sanitize(source, output=output, key=KEY_FILE, force=True, jobs=1)
        except InputError:
            refused += 1
            continue
        assert read_packets(output)["size"].tolist() == read_packets(source)["size"].tolist()
        collect_identifiers(source)
        accepted += 1
        assert tracemalloc.get_traced_memory()[1] < MOST_MEMORY
        if accepted == rounds // 4:  # By now, compiling is over.
            tracemalloc.start()
        elif accepted == rounds // 3:
            tracemalloc.stop()
    print(accepted, refused)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]))
