"""The operator's word on the readings.

`table` reads and checks the notes, and `matching` finds the readings that each speaks of. `marks`
puts that into effect, before and after the method judges. `alarms` remembers what a `good` note
overruled, and lets its like pass.
"""
