"""A simulated building, with faults put in on purpose, to try the three jobs on."""

from reedbed.demo._demo import Demo, demo

__all__ = ["Demo", "demo"]
