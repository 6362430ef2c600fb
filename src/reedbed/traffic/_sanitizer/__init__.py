"""Taking every identifier out of a capture, and keeping every packet, gap and size.

`copy` runs one file through `headers`, which maps addresses with `pseudonyms` and shifts clocks and
counters. Every secret comes from one key.
"""
