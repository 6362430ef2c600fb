"""A list of packets with sources and destinations, as Wireshark exports it, is a trace."""

import polars as pl
import pytest

from reedbed import InputError, traffic
from reedbed.files import Dialect
from reedbed.traffic._traces.table import trace_table
from tests.traffic.traces.handmade import HOUR, speaker

DEVICE = "192.0.2.5"
TRACE = trace_table(speaker(seconds=3 * HOUR))


def packet_list(device=DEVICE):
    sent, peer = pl.col("direction") == 1, pl.format("198.51.100.{}", pl.col("size") % 3)
    return TRACE.select(
        Time="time",
        Source=pl.when(sent).then(pl.lit(device)).otherwise(peer),
        Destination=pl.when(sent).then(peer).otherwise(pl.lit(device)),
        Length="size",
    )


def learnt(source, **options):
    return traffic.persona(source, **options).summary()


@pytest.mark.parametrize(
    "headings", ["Time Source Destination Length", "frame.time_epoch ip.src ip.dst frame.len"]
)
def test_it_gives_the_persona_of_its_trace(tmp_path, headings):
    table = packet_list()
    table.columns = headings.split()
    table.write_csv(tmp_path / "packets.csv", quote_style="always")
    assert learnt(tmp_path / "packets.csv") == learnt(TRACE)


def test_one_of_several_devices_must_be_named():
    both = pl.concat([packet_list(), packet_list("192.0.2.6")])
    with pytest.raises(InputError, match=r"several devices.*192\.0\.2\.5"):
        learnt(both)
    assert learnt(both, device=DEVICE) == learnt(TRACE, device=DEVICE)


def test_digits_with_a_time_format_are_no_seconds():
    seconds = pl.col("time").round().cast(pl.Int64) % (3 * HOUR) + 1_199_145_600  # In 2008.
    digits = TRACE.with_columns(pl.from_epoch(seconds).dt.to_string("%y%j%H%M"))
    minutes = TRACE.with_columns(seconds // 60 * 60)
    assert learnt(digits, dialect=Dialect(time_format="%y%j%H%M")) == learnt(minutes)
