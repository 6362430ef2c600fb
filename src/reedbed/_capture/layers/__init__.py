"""Each protocol layer, read into a header record and written from one.

`read_*` takes a frame and the offset of its header, and returns the offset after what it
understood. `write_*` takes zeroed bytes and returns the offset after what it wrote. A writer never
sees the original frame, so nothing without a field in the record can reach the output.
"""
