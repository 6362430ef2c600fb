import random
from ipaddress import ip_address

import pytest

from reedbed._capture.addresses import format_address, is_local, parse_address
from reedbed.traffic._sanitizer.ciphers import Aes, Ff1
from reedbed.traffic._sanitizer.headers import Sanitizer
from reedbed.traffic._sanitizer.keys import Key
from tests.capture.files import KEY_FILE

KEY = Key.load(KEY_FILE)
DEFAULT = Sanitizer(KEY)
CRYPTO_PAN_KEY = "1522178d33a4cf80130a5b1649907d10d8988f837979652762574c2d2a842202"


def mapped(text, sanitizer=DEFAULT):
    return format_address(sanitizer.pseudonym(parse_address(text)))


@pytest.mark.parametrize(("tweak", "expected"), [(b"", 2433477484), (b"9876543210", 6124200773)])
def test_ff1_gives_the_nist_samples(tweak, expected):
    cipher = Ff1(Aes(bytes.fromhex("2b7e151628aed2a6abf7158809cf4f3c")), 10, tweak, radix=10)
    assert cipher.encrypt(123456789) == expected
    assert cipher.decrypt(expected) == 123456789


@pytest.mark.parametrize(
    ("address", "expected"),
    [
        ("128.11.68.132", "135.242.180.132"),
        ("129.118.74.4", "134.136.186.123"),
        ("141.223.7.43", "141.167.8.160"),
        ("166.107.77.190", "160.132.178.185"),
        ("192.102.249.13", "252.138.62.131"),
    ],
)
def test_keeping_prefixes_gives_the_crypto_pan_samples(address, expected):
    sanitizer = Sanitizer(Key(bytes.fromhex(CRYPTO_PAN_KEY)), keep_prefixes=True)
    assert mapped(address, sanitizer) == expected


def test_under_a_fresh_key_prefixes_never_turn_hosts_into_groups():
    sanitizer = Sanitizer(Key.fresh(), keep_prefixes=True)
    assert max(sanitizer.pseudonym(bytes([first, 1, 2, 3]))[0] for first in range(224)) < 224
    assert all(sanitizer.pseudonym(bytes([first] * 16))[0] < 255 for first in range(255))


def test_a_key_of_the_first_release_still_gives_its_mapping():
    originals = ["b0:c5:54:25:5b:0e", "192.168.7.23", "52.19.88.141", "2001:db8::7"]
    assert list(map(mapped, originals)) == [
        "94:38:7c:5a:33:23",
        "10.62.106.248",
        "85.136.119.113",
        "29d3:fbc9:547e:914d:ccab:41b8:149:b82b",
    ]
    assert KEY.clock_shift == 141_231_868_857_284_000


def kind(address):
    if len(address) == 6:
        return address[0] & 3
    ip = ip_address(address)
    broadcast = ip.version == 4 and not ip.is_multicast and address[-1] == 255
    return ip.is_multicast, ip.is_link_local, is_local(address), broadcast


@pytest.mark.parametrize(
    ("prefix", "free"),
    [
        *[("", 6), ("b0c554255b", 1), ("0a", 3), ("c0a807", 1), ("a9fe", 2), ("34", 3)],
        *[("ef01", 2), ("f1", 3), ("2001", 14), ("fe80000000000000", 8), ("fd", 15), ("ff3e", 14)],
    ],
)
def test_the_map_is_one_to_one_keeps_the_class_and_moves_every_address(prefix, free):
    rng, sanitizer = random.Random(0), Sanitizer(KEY)
    addresses = {bytes.fromhex(prefix) + rng.randbytes(free) for _ in range(400)}
    pseudonyms = {address: sanitizer.pseudonym(address) for address in addresses}
    assert len(set(pseudonyms.values())) == len(addresses)
    assert all(new != old and kind(new) == kind(old) for old, new in pseudonyms.items())


def test_neighbours_share_neither_vendor_nor_subnet():
    assert mapped("b0:c5:54:25:5b:0e")[:8] != mapped("b0:c5:54:25:5b:0f")[:8]
    assert mapped("2001:db8::1")[:9] != mapped("2001:db8::2")[:9]


@pytest.mark.parametrize(
    "address",
    [
        *("ff:ff:ff:ff:ff:ff", "00:00:00:00:00:00", "01:80:c2:00:00:0e", "01:00:5e:7f:ff:fa"),
        *("33:33:00:00:00:fb", "0.0.0.0", "255.255.255.255", "127.0.0.1", "224.0.0.251"),
        *("239.255.255.250", "::", "::1", "ff02::fb", "ff02::1:2"),
    ],
)
def test_addresses_that_name_nobody_stay(address):
    assert mapped(address) == address


def test_groups_follow_their_hosts_and_their_macs():
    host, group, group_mac = "fe80::b2c5:54ff:fe25:5b0e", "ff02::1:ff25:5b0e", "33:33:ff:25:5b:0e"
    (ending,) = {parse_address(mapped(text))[-3:] for text in (host, group, group_mac)}
    assert ending != bytes.fromhex("255b0e")
    assert mapped(group).startswith("ff02::1:ff")
    assert parse_address(mapped("239.1.2.3"))[1:] == parse_address(mapped("01:00:5e:01:02:03"))[3:]
