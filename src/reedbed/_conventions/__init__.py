"""What files and MQTT payloads have in common, so that a reading means the same in either.

`names` has the headings and keys that give a role or an identifier, `values` the words for missing
and for on and off, `times` the spellings of a time, and `kinds` the quantities. All is plain
Python: the table reader applies it to whole columns with polars, and the gateway to one
message at a time.
"""
