"""From a message to its verdict: `intake`, `ticks`, `judge` and `outputs`, driven by `loop`."""
