"""Checking files: dividing the readings into tasks, and summing up their verdicts."""
