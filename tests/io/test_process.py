"""Importing and using the library leaves the process as it was."""

import subprocess
import sys

import pytest

from tests.gateway.rig import Mosquitto

PROGRAM = """
import csv, gc, locale, logging, os, signal, socket, sys
from pathlib import Path
from threading import Event

# What these do when they are imported is their own affair.
import filelock, numba, numpy, polars, prometheus_client
from paho.mqtt import client, properties

def settings():
    patchable = client, client.Client, properties, properties.Properties, csv, polars.DataFrame
    return {
        "attributes": [dict(vars(holder)) for holder in patchable],
        "csv": (csv.field_size_limit(), csv.list_dialects()),
        "signals": [signal.getsignal(number) for number in signal.Signals],
        "environment": (dict(os.environ), os.getcwd(), locale.setlocale(locale.LC_ALL)),
        "logging": (logging.root.level, logging.root.handlers[:]),
        "interpreter": (gc.get_threshold(), sys.getrecursionlimit(), sys.excepthook, sys.stdin),
        "sockets": socket.getdefaulttimeout(),
        "libraries": (numpy.geterr(), numpy.get_printoptions(), polars.Config.state()),
    }

del signal.siginterrupt  # Python cannot read that setting back, so a call must fail.
before, stop = settings(), Event()

from reedbed import gateway, sensors

broker, folder = sys.argv[1], Path(sys.argv[2])
assert gateway.replay("-", broker=broker).readings == 2
assert len(sensors.check(folder / "readings.csv", output=folder / "out.parquet").verdicts) == 2
gateway.watch(broker, "#", state=folder, stop=stop, on_status=lambda now: now.online and stop.set())
print([name for name, value in settings().items() if value != before[name]])
"""


@pytest.mark.needs("mosquitto")
def test_the_library_changes_no_setting_of_the_process(tmp_path):
    table = "time,device,kind,value\n2026-01-01 00:00,a,flow,1\n2026-01-01 00:01,a,flow,2\n"
    (tmp_path / "readings.csv").write_text(table)
    with Mosquitto(tmp_path) as broker:
        command = [sys.executable, "-c", PROGRAM, broker.url, tmp_path]
        done = subprocess.run(command, input=table, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("[]\n", "")
