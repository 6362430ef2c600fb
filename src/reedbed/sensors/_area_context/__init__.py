"""The published method: judge each device by the context that its whole area is in."""
