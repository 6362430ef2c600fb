"""Make a device's traffic look like another model's.

`methods` picks between `default` and the `published` methods, each of which gives a new trace.
`outputs` writes it as a table or, through `capture_output`, as a capture.
"""
