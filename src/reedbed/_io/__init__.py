"""Tables in and out, whole-or-nothing output, and stored models."""
