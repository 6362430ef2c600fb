"""Taking every identifier out of a capture, and keeping every packet, gap and size."""
