"""What a column's heading or a payload's key says about the values under it."""

import re
import unicodedata

CLOCK_NAMES = ["zeit", "uhrzeit", "heure", "hora", "tid", "时间"]
_ROLES = {
    "time": "time timestamp datetime date/time lastchanged lastupdated ts createdat epoch unixtime "
    "date zeitstempel datum fecha horodatage lastseen measuredat receivedat "
    + " ".join(CLOCK_NAMES),
    "value": "value reading val wert messwert valor valeur valore waarde värde verdi wartość "
    "значение 数值 值 値 state",
    "device": "device deviceid devicename entityid entity sensorid node nodeid mote moteid station "
    "stationid stn deveui mac host meter meterid sensor sensorname series tag gerät "
    "dispositivo appareil 设备",
    "kind": "kind field metric quantity parameter variable measurement measure sensortype type "
    "channel sensor größe messgröße",
    "area": "area room zone site location building raum bereich",
    "unit": "unit unitofmeasurement units",
}
ROLE_NAMES = {role: names.split() for role, names in _ROLES.items()}
"""The usual names for each role, best first. A name goes to the first role that wants it."""

AMBIGUOUS_NAMES = frozenset(
    {
        *("date", "datum", "fecha", *CLOCK_NAMES),  # May be half of a time.
        *("createdat", "lastchanged", "lastupdated"),  # May never change.
        *("mac", "host", "series", "tag", "channel"),  # May be shared by several sensors.
        "meter",  # May be a meter's reading.
    }
)
"""A table's other rows show whether these have their role. A lone message cannot."""

_IDENTIFIER = re.compile(
    r"(message|msg|device|sensor|node|mote|meter|packet|client|gateway|station|user)id|uuid|mac"
    r"|serialnumber|address|fport|fcnt|seq|sequence|version|fw|firmware|model|name|device"
)
_IDENTIFIER_ENDING = re.compile(r"(?i:(^|[\W_])(id|row|serial|ver|version)\W*$)|[a-z]I[Dd]$|#$")
_LABELS = "anomaly", "changepoint", "class", "fault", "flag", "label"
_COORDINATES = "lat", "latitude", "lon", "lng", "longitude"
_NO_SENSORS = frozenset({*_LABELS, *_COORDINATES, *ROLE_NAMES["time"]})
_HOUSEKEEPING = re.compile(
    # The radio and the firmware.
    r"channel|endpoint|port|qos|linkquality|lqi|.*rssi|snr|wifi.*|signal(strength|quality)?"
    r"|uptime.*|elapsed|.*heap.*|(boot|restart|reset|poweroutage)count|unit|location"
    # Events, and summaries that stand still until their period is over.
    r"|action.*|update.*|.*yesterday.*"
    # Settings.
    r"|color.*|(rgbw{0,2}|hs|xy)color|.+(calibration|precision|timeout|setpoint)"
)
_SETTING = re.compile(
    r"^(min|max|target|default|supported) "
    r"| (limit|threshold|sensitivity|interval|delay|mode|startup|target)$"
)
WORD_BREAK = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])")


def folded(name: str) -> str:
    """Without case, spaces, punctuation or a comment mark: "# Device ID" and "device_id" agree."""
    text = unicodedata.normalize("NFKC", name).casefold()
    return re.sub(r"^(#|%\s|//)|[\s_\-.:]", "", text) or text


def without_unit(name: str) -> str:
    return re.sub(r"(?<=.)[(\[].*", "", name)


def is_identifier(name: str) -> bool:
    """Whether numbers under this name tell things apart, rather than measure them.

    >>> [is_identifier(name) for name in ("Probe ID", "nodeId", "Serial Number", "humid")]
    [True, True, True, False]
    """
    return bool(_IDENTIFIER_ENDING.search(name) or _IDENTIFIER.fullmatch(folded(name)))


def may_be_sensor(name: str) -> bool:
    """False for identifiers, times, coordinates and labels of the truth."""
    return not (folded(name) in _NO_SENSORS or is_identifier(name))


def is_housekeeping(name: str) -> bool:
    """Whether this is a device's setting or diagnostic.

    Devices send these unasked, so the gateway leaves them out. In a table, someone chose them.

    >>> [is_housekeeping(name) for name in ("max_temperature", "WiFi Signal", "mineral_oil")]
    [True, True, False]
    """
    words = WORD_BREAK.sub(" ", name).lower()
    return bool(_HOUSEKEEPING.fullmatch(folded(name)) or _SETTING.search(words))
