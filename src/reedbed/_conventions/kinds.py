"""The kind of quantity behind a field that is called no more than "state" or "value"."""

import re

_UNITS = {
    "temperature": "°C °F C F K Cel ℃ degC degF",
    "humidity": "%RH",
    "battery": "%EL",
    "pressure": "Pa hPa kPa mbar bar psi inHg mmHg",
    "illuminance": "lx lux",
    "power": "W kW",
    "energy": "Wh kWh MWh J",
    "voltage": "V mV",
    "current": "A mA",
    "frequency": "Hz",
    "ph": "pH",
    "latitude": "lat",
    "longitude": "lon",
}
_WORDS = {
    "temperature": "temperature temp temperatur",
    "humidity": "humidity hum rh",
    "dew point": "dewpoint dew",
    "pressure": "pressure",
    "co2": "co2",
    "voc": "voc tvoc",
    "pm2.5": "pm25",
    "pm10": "pm10",
    "illuminance": "illuminance lux",
    "moisture": "moisture",
    "power": "power",
    "energy": "energy",
    "voltage": "voltage",
    "current": "current",
    "frequency": "frequency",
    "flow": "flow",
    "ph": "ph",
    "battery": "battery batt",
    "signal": "signal rssi linkquality lqi",
}
KIND_BY_UNIT = {unit: kind for kind, units in _UNITS.items() for unit in units.split()}
KIND_BY_WORD = {word: kind for kind, words in _WORDS.items() for word in words.split()}


def kind_of(name: str, unit: str | None = None) -> str:
    """The kind that the unit shows, or else the last telling word of the name.

    Where neither does, the name itself is the kind, so that unknown series are never taken to be
    alike.

    >>> kind_of("sensor.attic_co2"), kind_of("probe-7", "°C"), kind_of("sensor.tank", "%")
    ('co2', 'temperature', 'sensor.tank (%)')
    """
    if unit in KIND_BY_UNIT:
        return KIND_BY_UNIT[unit]
    words = re.findall(r"[a-z]+\d*", re.sub(r"pm_?2[._]5", "pm25", name.lower()))
    for word in reversed(words):
        if kind := KIND_BY_WORD.get(word) or KIND_BY_WORD.get(word.rstrip("0123456789")):
            return kind
    return f"{name} ({unit})" if unit else name
