"""The default disguise. Start reading at `method`."""
