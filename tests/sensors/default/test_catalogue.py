import math

import pytest

from reedbed.sensors._default.catalogue import Quantity, look_up
from reedbed.sensors._default.state import Nature


@pytest.mark.parametrize(
    ("nature", "names"),
    [
        (
            Nature.FREE,
            ["Zone Temp Set Point", "Regen", "fan_cmd", "ValvePosition", "rain_mm", "battery"],
        ),
        (Nature.ANGLE, ["wind_direction", "WDIR", "Windrichtung", "heading (°)"]),
        (Nature.BURSTY, ["power", "Load (kW)", "wind speed", "flow_rate", "PM2.5", "lux"]),
        (Nature.CONTINUOUS, ["temperature", "drain level", "grain", "window", "kanál 7", ""]),
    ],
)
def test_names_give_natures(nature, names):
    assert {name: look_up(name).nature for name in names} == dict.fromkeys(names, nature)


@pytest.mark.parametrize("name", ["humidity", "RH (%)", "relHumidity", "Luftfeuchtigkeit"])
def test_relative_humidity_has_a_range(name):
    assert (look_up(name).lowest, look_up(name).highest) == (0, 103)


@pytest.mark.parametrize(
    "name", ["absolute humidity", "humidity ratio", "humidity_offset", "Ph A", "wheel speed RH"]
)
def test_what_only_sounds_like_a_quantity_has_no_range(name):
    assert look_up(name).highest == math.inf


@pytest.mark.parametrize("name", ["control room temp", "WS temperature", "bearing temperature"])
def test_a_word_for_the_place_does_not_change_the_quantity(name):
    assert look_up(name) == look_up("temperature")


def test_an_unknown_name_adds_nothing():
    assert look_up("Messstelle 4") == Quantity()
