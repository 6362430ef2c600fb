"""Discovery, as its messages and in Home Assistant itself. The readings are invented."""

import os
import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.gateway.rig import Peer, faulty, free_port, site, wait_until

pytestmark = pytest.mark.needs("mosquitto")

AWKWARD = ["a/b", "a_b", "#+", "{{ 1 / 0 }}", "温度"]


def test_awkward_names_are_announced_apart_and_again_at_each_birth(watching, broker, peer):
    with Peer(broker, ["homeassistant/+/+/+/config"], name="discovery") as discovery:
        with watching("#", home_assistant=True) as statuses:
            for name in AWKWARD:
                peer.send("site/all", {"device": name, "kind": name, "value": 1})
            configs = discovery.documents("homeassistant/", count=10)
            before = len(discovery.heard)
            peer.send("homeassistant/status", "online")
            discovery.documents("homeassistant/", count=before + 10)
        topics = {topic for topic, *_ in discovery.heard}
    assert all(re.fullmatch(r"homeassistant/\w+/reedbed/[a-z0-9_]+/config", one) for one in topics)
    assert len(topics) == len({config["unique_id"] for config in configs}) == 10
    assert {config["name"] for config in configs} == {"problem", *AWKWARD}
    assert (statuses[-1].series, statuses[-1].counts.unreadable) == (5, 0)


@contextmanager
def home_assistant(broker, folder):
    python = os.environ.get("REEDBED_HOME_ASSISTANT_PYTHON")
    if not python:
        pytest.skip(
            "needs REEDBED_HOME_ASSISTANT_PYTHON, a Python with homeassistant and paho-mqtt"
        )
    folder.mkdir()
    (folder / "configuration.yaml").touch()
    script = Path(__file__).with_name("home_assistant.py")
    command = [python, "-I", script, folder, str(broker.port), str(free_port())]
    with subprocess.Popen(command, stderr=sys.__stderr__) as process:
        try:
            yield
        finally:
            process.kill()


def test_home_assistant_shows_what_is_screened(watching, broker, peer, tmp_path):
    def shows(entity, state):
        wait_until(lambda: states.payloads(f"ha/{entity}/state")[-1:] == [state.encode()])

    copy, problem = (
        "sensor/reedbed_hall_hall_0_temperature",
        "binary_sensor/reedbed_hall_hall_0_problem",
    )
    readings = faulty(site(240), range(200, 220))
    with (
        Peer(broker, ["ha/#"], name="states") as states,
        watching("#", home_assistant=True, max_series=5) as statuses,
    ):
        with home_assistant(broker, tmp_path / "first"):
            peer.send("site/old", {"ts": 1e9, "device": "{{ 1/0 }}", "kind": "#", "value": 7.5})
            shows("sensor/reedbed_1_0", "7.5")
            for first, last, state in ((0, 800, "off"), (800, 880, "on"), (880, 960, "off")):
                peer.send_readings(readings[first:last])
                shows(copy, "unavailable" if state == "on" else str(readings[last - 4]["value"]))
                shows(problem, state)
            peer.send("site/new", {"time": readings[-1]["time"], "flow": 1})
            shows("sensor/reedbed_site_new_flow", "1.0")
            shows("sensor/reedbed_1_0", "removed")
        # The broker forgets the announcement, so only a new one can reach the next Home Assistant.
        with Peer(broker, ["homeassistant/sensor/#"], name="discovery") as discovery:
            discovery.documents("homeassistant/", count=5)
        for topic, *_ in discovery.heard:
            peer.send(topic, "", retain=True)
        peer.flush()
        states.heard.clear()
        with home_assistant(broker, tmp_path / "second"):
            shows(copy, str(readings[-4]["value"]))
    assert (statuses[-1].counts.readings, statuses[-1].counts.unreadable) == (962, 0)
