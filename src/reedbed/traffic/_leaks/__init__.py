"""Searching one capture for the identifiers of another."""
