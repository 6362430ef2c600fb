"""Simulated data, for the demo, the studies, the tests and the benchmarks."""
