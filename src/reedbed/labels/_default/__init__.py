"""The default repair. Start reading at `method`."""
