import stat
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import polars as pl
import pytest

from reedbed import InputError, traffic
from reedbed._capture import reader as reading
from reedbed._capture.addresses import is_identifier
from reedbed._capture.detection import find_captures
from reedbed._capture.reader import CaptureReader
from reedbed._capture.records import NO_TIME, Packets
from reedbed._capture.writer import capture_writer, claim_capture
from reedbed.traffic._leaks.search import collect_identifiers, search_capture
from reedbed.traffic._sanitizer.headers import UNSET_CLOCK_BEFORE, Sanitizer
from reedbed.traffic._sanitizer.keys import Key
from tests.capture import handmade
from tests.capture.files import KEY_FILE, read_packets

KEY = Key.load(KEY_FILE)
KEPT = ["size", "ip_version", "ip_length", "protocol", "src_port", "dst_port", "ttl", "tcp_flags"]
CHECKSUMS = [f"{layer}.checksum.status" for layer in ("ip", "tcp", "udp", "icmp", "icmpv6")]
WRONG = "0"


@pytest.fixture
def home(tmp_path):
    (tmp_path / "home.pcap").write_bytes(handmade.pcap(handmade.home()))
    return tmp_path / "home.pcap"


def sanitized(source, name="clean.pcap", **options):
    return traffic.sanitize(
        source, output=source.with_name(name), **{"key": KEY_FILE, **options}
    ).output


def assert_same_but_for_identifiers(source, output):
    before, after = read_packets(source), read_packets(output)
    assert after.rows[KEPT].tolist() == before.rows[KEPT].tolist(), source
    timed, unset = before["time"] != NO_TIME, before["time"] < UNSET_CLOCK_BEFORE
    for era in (timed & unset, timed & ~unset):
        assert np.array_equal(np.diff(after["time"][era]), np.diff(before["time"][era])), source
    assert not set(filter(is_identifier, before.addresses)) & set(after.addresses), source
    assert len(after.addresses) == len(before.addresses), source
    assert not after["ts_value"].any(), source


def test_no_identifier_is_left_in_any_byte(home):
    secrets = [handmade.mac(mac) for mac in (handmade.CAMERA, handmade.PLUG, handmade.ROUTER)]
    secrets += [handmade.ip(ip) for ip in (handmade.CAMERA_IP, handmade.PLUG_IP, handmade.CLOUD_IP)]
    secrets += [
        handmade.ip(handmade.CAMERA_IP6)[:6],
        handmade.ip(handmade.CLOUD_IP6)[:6],
        b"\x25\x5b\x0e",
    ]
    secrets += [b"nursery", b"kettle", b"example", b"swordfish", handmade.CAMERA.encode()]
    secrets += [
        handmade.UPTIME.to_bytes(4),
        b"\x0a\xbc\xde",
        b"\x4c\x9d",
    ]  # Flow label; PPPoE session.
    before, after = home.read_bytes(), sanitized(home).read_bytes()
    assert [secret for secret in secrets if secret in before] == secrets
    assert [secret for secret in secrets if secret in after] == []


def test_packets_gaps_lengths_and_address_classes_are_kept(home):
    clean = sanitized(home)
    assert_same_but_for_identifiers(home, clean)
    before, after = (traffic.packets(path).table for path in (home, clean))
    assert (after["dst_mac"] == handmade.BROADCAST).equals(before["dst_mac"] == handmade.BROADCAST)
    assert not any(handmade.mac(mac)[0] & 1 for mac in after["src_mac"])


def test_counters_move_but_still_agree_between_the_two_ends(home):
    sent, answer = read_packets(sanitized(home)).rows[3:5]
    assert sent["seq"] != 1000
    assert sent["ack"] == answer["seq"] != 5000
    assert [answer["ack"], *answer["sack_edges"][:2]] == [sent["seq"] + n for n in (100, 200, 300)]


def test_the_clock_moves_unless_it_is_kept(home):
    assert read_packets(sanitized(home))["time"][0] == handmade.START_NS + KEY.clock_shift
    assert KEY.clock_shift >= 365 * 86400 * 10**9
    assert (
        read_packets(sanitized(home, "kept.pcap", keep_time=True))["time"][0] == handmade.START_NS
    )


@pytest.mark.parametrize("unset", [0, 315_532_800, 946_684_800], ids=["1970", "1980", "2000"])
def test_an_unset_clock_does_not_give_the_shift_away(tmp_path, unset):
    seconds = [unset, unset + 7, 1_700_000_000, 1_700_000_003]
    packets = [handmade.packet(handmade.home()[3], second * 10**6) for second in seconds]
    source = tmp_path / "boot.pcapng"
    source.write_bytes(b"".join([handmade.section(), handmade.interface(1), *packets]))
    result = traffic.sanitize(source, output=tmp_path / "clean.pcap", key=KEY_FILE)
    shifts = read_packets(result.output)["time"] - read_packets(source)["time"]
    assert 0 < shifts[0] == shifts[1] != shifts[2] == shifts[3] == KEY.clock_shift
    assert "2 packets dated by an unset clock" in result.notes[0]
    assert not traffic.sanitize(source, output=tmp_path / "kept.pcap", keep_time=True).notes


@pytest.mark.parametrize("name", ["clean.pcap", "clean.pcap.gz"])
def test_mixed_links_are_written_as_pcapng_under_any_name(tmp_path, monkeypatch, name):
    monkeypatch.setattr(reading, "CHUNK_PACKETS", 2)  # So that some are written before it shows.
    blocks = [handmade.section(), handmade.interface(1), *map(handmade.packet, handmade.home())]
    blocks += [handmade.interface(101), handmade.packet(handmade.ipv4(handmade.udp()), number=1)]
    source = tmp_path / "mixed.pcapng"
    source.write_bytes(b"".join(blocks))
    result = traffic.sanitize(source, output=tmp_path / name, jobs=2)
    assert_same_but_for_identifiers(source, result.output)
    assert result.packets == len(handmade.home()) + 1
    assert "is pcapng, despite its name" in result.notes[0]
    assert {path.name for path in tmp_path.iterdir()} == {source.name, name}


def test_wifi_addresses_go_and_unknown_frames_are_blanked_and_counted(tmp_path):
    frames = [handmade.wifi(b"", control) for control in (0x0188, 0x0388, 0x0080, 0x00B4, 0x000C)]
    source = tmp_path / "air.pcapng"
    blocks = [
        handmade.section(),
        handmade.interface(127),
        handmade.interface(195),
        *map(handmade.packet, frames),
    ]
    source.write_bytes(
        b"".join(blocks) + handmade.packet(handmade.mac(handmade.CAMERA) * 3, number=1)
    )
    result = traffic.sanitize(source, output=tmp_path / "clean.pcapng")
    clean = result.output.read_bytes()
    assert not any(
        handmade.mac(mac) in clean for mac in (handmade.CAMERA, handmade.PLUG, handmade.ROUTER)
    )
    assert result.summary()["removed"]["undecoded_frames"] == 1
    assert read_packets(result.output)["size"].tolist() == [*map(len, frames), 18]


def test_metadata_goes_and_nanoseconds_stay(reedbed, tmp_path):
    source, output = tmp_path / "in.pcapng", tmp_path / "out.pcapng"
    parts = [
        handmade.section(handmade.option(2, b"secret laptop")),
        handmade.interface(1, handmade.option(9, b"\x09") + handmade.option(2, b"secret0")),
        handmade.block(4, b"secret.example"),
        handmade.block(10, b"KSLT\x06\0\0\0secret"),
        handmade.packet(
            handmade.home()[3], handmade.START_NS + 7, options=handmade.option(1, b"secret note")
        ),
    ]
    source.write_bytes(b"".join(parts))
    printed = reedbed("traffic", "sanitize", source, "-o", output, "--keep-time").stdout
    assert b"secret" not in output.read_bytes()
    assert read_packets(output)["time"].tolist() == [handmade.START_NS + 7]
    removed = ["file description", "interface description", "name record", "secrets block"]
    for words in (*removed, "packet annotation", "types stay recognisable"):
        assert words in " ".join(printed.split())


def test_a_key_file_is_made_once_kept_private_and_repeats_the_mapping(home):
    key = home.with_name("lab.key")
    first, second = (sanitized(home, name, key=key).read_bytes() for name in ("1.pcap", "2.pcap"))
    assert first == second
    assert stat.S_IMODE(key.stat().st_mode) == 0o600
    fresh = {sanitized(home, name, key=None).read_bytes() for name in ("3.pcap", "4.pcap")}
    assert len(fresh | {first}) == 3


def test_a_file_that_is_no_key_is_refused_and_no_key_is_overwritten(home):
    with pytest.raises(InputError, match="not a key"):
        sanitized(home, key=home)
    with pytest.raises(InputError, match="share a name"):
        sanitized(home, key=home.with_name("a.csv"), mapping=home.with_name("a.csv"))
    with pytest.raises(InputError, match="replace an input"):
        sanitized(home, home.name, force=True)


def test_the_mapping_and_masked_ports(home):
    table = home.with_name("mapping.csv")
    after = traffic.packets(sanitized(home, mapping=table, mask_ports=True)).table
    mapping = dict(pl.read_csv(table).rows())
    assert after.select("src_mac", "dst_ip").row(3) == (
        mapping[handmade.CAMERA],
        mapping[handmade.CLOUD_IP],
    )
    assert after["dst_port"][3] == after["src_port"][4] != 443
    assert stat.S_IMODE(table.stat().st_mode) == 0o600


def test_the_output_depends_on_neither_threads_nor_chunks_nor_process(home, monkeypatch):
    whole = sanitized(home, "1.pcapng", jobs=1).read_bytes()
    monkeypatch.setattr(reading, "CHUNK_PACKETS", 3)
    assert sanitized(home, "2.pcapng", jobs=3).read_bytes() == whole
    copy = home.with_name("copy")
    copy.write_bytes(home.read_bytes())
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        result = traffic.sanitize([home, copy], output=home.parent / "out", key=KEY_FILE, jobs=pool)
    assert result.files[1].read_bytes() == whole


def test_a_folder_is_sanitised_under_one_key_whole_or_not_at_all(reedbed, tmp_path):
    (tmp_path / "lab/day2").mkdir(parents=True)
    for name in ("a.pcap", "day2/a.pcap", "day2/b"):
        (tmp_path / "lab" / name).write_bytes(handmade.pcap(handmade.home()))
    reedbed("traffic", "sanitize", tmp_path / "lab", "-o", tmp_path / "clean")
    outputs = [tmp_path / "clean" / name for name in ("0001.pcap", "0002.pcap", "0003.pcapng")]
    assert find_captures(tmp_path / "clean") == outputs
    assert len({tuple(read_packets(output).addresses) for output in outputs}) == 1

    again = reedbed("traffic", "sanitize", tmp_path / "lab", "-o", tmp_path / "clean", status=2)
    assert "--force" in again.stderr
    (tmp_path / "lab/z.pcap").write_bytes(handmade.pcap([]) + b"\xff" * 16)
    reedbed("traffic", "sanitize", tmp_path / "lab", "-o", tmp_path / "other", status=2)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["clean", "lab"]


def test_files_are_numbered_unless_their_names_are_kept(tmp_path):
    (tmp_path / "lab/nursery").mkdir(parents=True)
    sources = [tmp_path / "lab" / name for name in ("lock.v2.pcap", "nursery/camera")]
    for source in sources:
        source.write_bytes(handmade.pcap(handmade.home()))
    result = traffic.sanitize(sources, output=tmp_path / "a", mapping=tmp_path / "map.csv")
    assert [path.name for path in result.files] == ["0001.pcap", "0002.pcapng"]
    assert f"{sources[1]},{result.files[1]}" in (tmp_path / "map.csv").read_text()
    kept = traffic.sanitize(sources, output=tmp_path / "b", keep_names=True).files
    assert kept == (tmp_path / "b/lock.v2.pcap", tmp_path / "b/nursery/camera.pcapng")


@pytest.mark.parametrize("kept", [handmade.ip(handmade.PLUG_IP), handmade.mac(handmade.ROUTER)])
def test_a_faulty_mapping_is_caught_before_the_file_is_kept(reedbed, home, monkeypatch, kept):
    apply = Sanitizer.apply

    def forgetful(sanitizer, packets):
        pairs = zip(packets.addresses, apply(sanitizer, packets).addresses, strict=True)
        return Packets(packets.rows, [old if old == kept else new for old, new in pairs])

    monkeypatch.setattr(Sanitizer, "apply", forgetful)
    printed = reedbed("traffic", "sanitize", home, "-o", home.with_name("clean.pcap"), status=1)
    assert "held 1 identifier" in printed.stderr
    assert list(home.parent.iterdir()) == [home]


def test_a_packet_whose_numbers_spell_a_mac_is_blanked_and_the_rest_are_kept(home):
    spelling = handmade.ethernet(
        handmade.ipv4(handmade.mac(handmade.PLUG) + bytes(2))
    )  # As ports and length.
    home.write_bytes(handmade.pcap([handmade.home()[2], spelling, handmade.home()[3]]))
    clean = sanitized(home)
    assert handmade.mac(handmade.PLUG) not in clean.read_bytes()
    assert (read_packets(clean)["stored"] > 0).tolist() == [True, False, True]


def test_a_pseudonym_may_be_another_hosts_old_address(home):
    other = Sanitizer(KEY).pseudonym(handmade.ip(handmade.CAMERA_IP))
    home.write_bytes(handmade.pcap([handmade.ipv4(handmade.udp(), dst=other)], 101))
    assert other in read_packets(sanitized(home)).addresses


def test_an_empty_capture_keeps_its_link_type(home):
    home.write_bytes(handmade.pcap([], 113))
    capture = CaptureReader(sanitized(home))
    assert (list(capture), capture.link) == ([], 113)


def test_fragments_of_one_datagram_still_share_an_id(data, tmp_path):
    for name in ("ip4-fragments.pcap", "ip6-fragments.pcap"):
        source = data / "capture-formats" / name
        traffic.sanitize(source, output=tmp_path / name, key=KEY_FILE)
        before, after = read_packets(source), read_packets(tmp_path / name)
        pairs = set(zip(before["ip_id"].tolist(), after["ip_id"].tolist(), strict=True))
        assert len(pairs) == len(set(before.rows[["ip_id", "src_ip"]].tolist()))
        assert np.array_equal(before["fragment_offset"], after["fragment_offset"])


@pytest.fixture(scope="module")
def samples(data, tmp_path_factory):
    """Each format sample and one real run of each device, with its sanitised copy."""
    folder = tmp_path_factory.mktemp("samples")
    sources = find_captures([data / "capture-formats", data / "captures/sentinel/*/*-A-1-STA*"])
    outputs = traffic.sanitize(sources, output=folder, key=KEY_FILE).files
    return list(zip(sources, outputs, strict=True))


@pytest.mark.compiled
def test_real_captures_lose_their_identifiers_and_nothing_else(samples):
    for source, output in samples:
        assert_same_but_for_identifiers(source, output)
        assert search_capture(output, collect_identifiers(source)) == [], source


def complaints(path):
    seen = handmade.tshark(path, "_ws.malformed", *CHECKSUMS)
    return [
        (number, field)
        for number, packet in enumerate(seen, start=1)
        for field, value in packet.items()
        if (value == WRONG if field in CHECKSUMS else value)
    ]


@pytest.mark.needs("tshark")
def test_tshark_has_no_complaint(home):
    assert complaints(home)  # The hand-made packets have no checksums.
    assert complaints(sanitized(home)) == []


@pytest.mark.needs("tshark")
@pytest.mark.compiled
def test_tshark_has_no_complaint_about_real_captures(samples, tmp_path):
    with capture_writer(claim_capture(tmp_path / "all.pcapng")) as writer:
        for _, output in samples:
            writer.write(read_packets(output))
    assert complaints(tmp_path / "all.pcapng") == []
