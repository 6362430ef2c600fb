"""What label repair and the profiler share: features from a table, forests, and a small network."""
