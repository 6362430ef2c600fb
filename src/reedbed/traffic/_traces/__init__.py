"""A device's traffic as times, sizes and directions."""
