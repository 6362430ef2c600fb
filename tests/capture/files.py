"""Whole captures in and out of memory, through the code under test."""

from pathlib import Path

from reedbed._capture.reader import CaptureReader
from reedbed._capture.records import Packets
from reedbed._capture.writer import capture_writer, claim_capture

KEY_FILE = Path(__file__).parents[1] / "stored/0.1.0/secret.key"


def read_packets(path):
    return Packets.join(list(CaptureReader(path)))


def write_packets(path, packets):
    with capture_writer(claim_capture(path, force=True)) as writer:
        writer.write(packets)
    return path
