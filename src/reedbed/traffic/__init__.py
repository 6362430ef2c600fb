"""Make a packet capture safe to publish: see who is in it, sanitise it, disguise it, audit it."""

lazy from reedbed.traffic._audit import Audit, audit
lazy from reedbed.traffic._checks.findings import Check, Measure
lazy from reedbed.traffic._devices import Inventory, devices
lazy from reedbed.traffic._disguise import Disguise, DisguisedDevice, disguise
lazy from reedbed.traffic._disguises.default.persona import Persona
lazy from reedbed.traffic._disguises.personas import RecognisableError
lazy from reedbed.traffic._features import Features, features
lazy from reedbed.traffic._packets import PacketTable, packets
lazy from reedbed.traffic._persona import Casting, persona
lazy from reedbed.traffic._release import Release, release
lazy from reedbed.traffic._sanitize import Sanitized, sanitize
lazy from reedbed.traffic._traces.trace import Trace

__all__ = [
    "Audit",
    "Casting",
    "Check",
    "Disguise",
    "DisguisedDevice",
    "Features",
    "Inventory",
    "Measure",
    "PacketTable",
    "Persona",
    "RecognisableError",
    "Release",
    "Sanitized",
    "Trace",
    "audit",
    "devices",
    "disguise",
    "features",
    "packets",
    "persona",
    "release",
    "sanitize",
]
