"""From a message to its verdict: `intake`, `screener` and `outputs`, driven by `loop`."""
