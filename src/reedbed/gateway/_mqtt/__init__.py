"""The broker: connecting, subscribing, and the topics in use."""
