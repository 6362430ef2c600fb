"""Packets and files made by hand, with no help from the code under test."""

import struct
import subprocess
from ipaddress import ip_address

CAMERA, PLUG, ROUTER = "b0:c5:54:25:5b:0e", "50:c7:bf:19:c7:03", "c0:56:27:73:46:9b"
BROADCAST = "ff:ff:ff:ff:ff:ff"
CAMERA_IP, PLUG_IP, CLOUD_IP = "192.168.7.23", "192.168.7.31", "52.19.88.141"
CAMERA_IP6, CLOUD_IP6 = "2a02:8109:a340:57c4:b2c5:54ff:fe25:5b0e", "2600:1f18:4a3:6902::77aa:19c3"
START_NS = 1_700_000_000_123_456_000
UPTIME = 0x7A69_5847
TIMESTAMPS = struct.pack(">BBBBII", 1, 1, 8, 10, UPTIME, UPTIME + 9)


def mac(text):
    return bytes.fromhex(text.replace(":", ""))


def ip(text):
    return ip_address(text).packed


def ethernet(payload, kind=0x0800, src=CAMERA, dst=ROUTER):
    return mac(dst) + mac(src) + kind.to_bytes(2) + payload


def ipv4(payload, protocol=17, src=CAMERA_IP, dst=CLOUD_IP, options=b"", fragment=0):
    length = 20 + len(options)
    fixed = (0x40 | length // 4, 0, length + len(payload), 0x1234, fragment, 64, protocol, 0)
    return struct.pack(">BBHHHBBH", *fixed) + ip(src) + ip(dst) + options + payload


def ipv6(payload, protocol=17, src=CAMERA_IP6, dst=CLOUD_IP6):
    return (
        struct.pack(">IHBB", 0x600ABCDE, len(payload), protocol, 64) + ip(src) + ip(dst) + payload
    )


def udp(payload=b"", src=40000, dst=9999):
    return struct.pack(">HHHH", src, dst, 8 + len(payload), 0) + payload


def tcp(payload=b"", src=40001, dst=443, seq=1000, ack=5000, flags=0x10, options=TIMESTAMPS):
    fixed = (src, dst, seq, ack, (5 + len(options) // 4) << 12 | flags, 512, 0, 0)
    return struct.pack(">HHIIHHHH", *fixed) + options + payload


def dns_name(name):
    return b"".join(bytes([len(part)]) + part.encode() for part in name.split(".")) + b"\0"


def dhcp_request(name, client=CAMERA):
    fixed = bytes([1, 1, 6]).ljust(28, b"\0") + mac(client).ljust(208, b"\0") + b"c\x82Sc"
    options = bytes([53, 1, 3, 12, len(name)]) + name.encode() + b"\xff"
    datagram = ipv4(udp(fixed + options, 68, 67), src="0.0.0.0", dst="255.255.255.255")
    return ethernet(datagram, src=client, dst=BROADCAST)


def mdns_answer(name, address, src):
    record = dns_name(name) + struct.pack(">HHIH", 1, 1, 120, 4) + ip(address)
    message = struct.pack(">6H", 0, 0x8400, 0, 1, 0, 0) + record
    datagram = ipv4(udp(message, 5353, 5353), src=address, dst="224.0.0.251")
    return ethernet(datagram, src=src, dst="01:00:5e:00:00:fb")


def client_hello(server):
    entry = struct.pack(">HBH", len(server) + 3, 0, len(server)) + server.encode()
    extensions = struct.pack(">HH", 23, 0) + struct.pack(">HH", 0, len(entry)) + entry
    body = b"\3\3" + bytes(33) + b"\0\2\x13\1\1\0" + len(extensions).to_bytes(2) + extensions
    return b"\x16\3\1" + (len(body) + 4).to_bytes(2) + b"\1" + len(body).to_bytes(3) + body


def mqtt_connect(*fields):
    body = b"\0\4MQTT\4\xc2\0\x3c" + b"".join(len(f).to_bytes(2) + f.encode() for f in fields)
    return bytes([0x10, len(body)]) + body


def wifi(payload, control=0x0188):
    """A QoS data frame to an access point, behind a radiotap header with a timer and flags."""
    radiotap = struct.pack("<BBHIQBb", 0, 0, 18, 0x23, 123456789, 0, -40)
    header = struct.pack("<HH", control, 44) + mac(ROUTER) + mac(CAMERA) + mac(PLUG) + bytes(4)
    return radiotap + header + b"\xaa\xaa\3\0\0\0\x08\0" + payload


def home():
    """Frames that hold identifiers in all the places where tools have left them."""
    arp = struct.pack(">HHBBH", 1, 0x0800, 6, 4, 1) + mac(CAMERA) + ip(CAMERA_IP)
    inward = {"src": ROUTER, "dst": CAMERA}
    to_camera, to_camera6 = (
        {"src": CLOUD_IP, "dst": CAMERA_IP},
        {"src": CLOUD_IP6, "dst": CAMERA_IP6},
    )
    solicitation = b"\x87\0\0\0\0\0\0\0" + ip(CAMERA_IP6) + b"\1\1" + mac(ROUTER)
    routing = bytes([44, 2, 2, 1, 0, 0, 0, 0]) + ip(CAMERA_IP6)
    sack = struct.pack(">BBBBII", 1, 1, 5, 10, 1200, 1300)
    return [
        dhcp_request("nursery-cam"),
        ethernet(arp + bytes(6) + ip(PLUG_IP), 0x0806, dst=BROADCAST).ljust(60, b"\0"),
        mdns_answer("kettle-plug.local", PLUG_IP, PLUG),
        ethernet(ipv4(tcp(client_hello("cloud.example.org")), 6)),
        ethernet(ipv4(tcp(b"", 443, 40001, 5000, 1100, options=sack), 6, **to_camera), **inward),
        ethernet(ipv4(tcp(options=b""), 6)).ljust(60, b"\0"),
        ethernet(ipv4(tcp(b"GET / HTTP/1.1\r\nHost: firmware.example.org\r\n\r\n", dst=80), 6)),
        ethernet(ipv4(tcp(mqtt_connect("camera-0042", "household", "swordfish"), dst=1883), 6)),
        ethernet(ipv4(b"\3\3\0\0\0\0\0\0" + ipv4(udp()), 1, **to_camera), **inward),
        ethernet(ipv4(b"\5\1\0\0" + ip(CLOUD_IP) + ipv4(udp()), 1, **to_camera), **inward),
        ethernet(ipv6(b"\1\4\0\0\0\0\0\0" + ipv6(udp()), 58, **to_camera6), 0x86DD, **inward),
        ethernet(
            ipv6(solicitation, 58, "::", "ff02::1:ff25:5b0e"), 0x86DD, dst="33:33:ff:25:5b:0e"
        ),
        ethernet(ipv6(routing + b"\x11\0\0\1\0\0\0\7" + udp(bytes(16)), 43), 0x86DD),
        ethernet(ipv4(udp(), options=b"\7\7\x08" + ip(CLOUD_IP) + b"\0")),
        ethernet(ipv4(b"\0\0\x08\0" + ipv4(udp(), src=PLUG_IP), 47)),
        ethernet(b"\0\x0a\x81\0\0\x14\x08\0" + ipv4(udp(b"tagged")), 0x88A8),
        ethernet(b"\x11\0\x4c\x9d\0\x1e\0\x21" + ipv4(udp()), 0x8864),
        ethernet(b"\xaa\xaa\3\0\0\0\x08\0" + ipv4(udp()), 36),
        ethernet(b"\0\1\xaf\x81\1\2" + mac(CAMERA), 12, dst=BROADCAST),
        ethernet(b"model=" + CAMERA.encode(), 0x88B5),
    ]


def pcap(frames, link=1, order="<"):
    """One microsecond pcap, with a packet every 1.5 ms."""
    parts = [struct.pack(f"{order}IHHIIII", 0xA1B2C3D4, 2, 4, 0, 0, 65535, link)]
    for number, frame in enumerate(frames):
        time = divmod(START_NS // 1000 + 1500 * number, 1_000_000)
        parts.append(struct.pack(f"{order}IIII", *time, len(frame), len(frame)) + frame)
    return b"".join(parts)


def _padded(data):
    return data + bytes(-len(data) % 4)


def block(kind, body, order="<"):
    length = struct.pack(f"{order}I", len(_padded(body)) + 12)
    return struct.pack(f"{order}I", kind) + length + _padded(body) + length


def option(code, value, order="<"):
    return struct.pack(f"{order}HH", code, len(value)) + _padded(value)


def section(options=b"", order="<", version=1):
    return block(
        0x0A0D0D0A, struct.pack(f"{order}IHHq", 0x1A2B3C4D, version, 0, -1) + options, order
    )


def interface(link=1, options=b"", order="<"):
    return block(1, struct.pack(f"{order}HHI", link, 0, 0) + options, order)


def packet(frame, ticks=START_NS // 1000, number=0, options=b"", order="<"):
    fixed = struct.pack(f"{order}5I", number, *divmod(ticks, 1 << 32), len(frame), len(frame))
    return block(6, fixed + _padded(frame) + options, order)


def tshark(path, *fields):
    """The first value of each field in each packet, with all checksums verified."""
    command = ["tshark", "-n", "-r", path, "-T", "fields", "-E", "occurrence=f"]
    for setting in ("ip.defragment:FALSE", "ipv6.defragment:FALSE"):
        command += ["-o", setting]
    for protocol in ("ip", "tcp", "udp"):
        command += ["-o", f"{protocol}.check_checksum:TRUE"]
    command += [word for field in fields for word in ("-e", field)]
    listing = subprocess.run(command, capture_output=True, check=True, text=True).stdout
    return [dict(zip(fields, line.split("\t"), strict=True)) for line in listing.splitlines()]
